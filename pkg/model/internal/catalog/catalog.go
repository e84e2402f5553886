// Package catalog knows the prices and context windows of well-known models. Its table is
// constant data, so it costs nothing until it is searched.
package catalog

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model/internal/wire"
)

//go:generate go run ./generate charm.land/catwalk@v0.52.86

// Entry is one model at one provider. Prices are in US dollars for a million tokens, and all 0 if unknown.
type Entry struct {
	provider, id string

	ContextWindow                          int64
	Input, CachedInput, CacheWrite, Output float64
}

// providers have prices of their own, and are known by their domains.
var providers = [...]struct{ domain, name string }{
	{"openrouter.ai", "openrouter"}, {"api.deepseek.com", "deepseek"}, {"api.moonshot.ai", "moonshot"}, {"api.z.ai", "zai"},
	{"api.minimax.io", "minimax"}, {"api.groq.com", "groq"}, {"api.cerebras.ai", "cerebras"}, {"api.fireworks.ai", "fireworks"},
	{"dashscope-intl.aliyuncs.com", "alibaba-singapore"}, {"dashscope-us.aliyuncs.com", "alibaba-united-states"},
}

// makers have models that nobody else can run, so these cost about the same through any cloud or gateway.
// An open model has no price of its own: on a local server it is free, and has whatever window it was started with.
var makers = [...]string{"anthropic", "openai", "gemini", "xai"}

// Find looks a model up by its id and its endpoint.
func Find(base url.URL, modelID string) (Entry, bool) {
	id := strings.ToLower(modelID)
	for _, provider := range providers {
		if wire.On(base, provider.domain) {
			if entry, found := find(provider.name, id); found {
				return entry, true
			}
		}
	}
	if !wire.ContainsAny(id, "claude", "gpt", "gemini", "grok", "o1", "o3", "o4") {
		return Entry{}, false
	}
	// From GPT-5.6 on, OpenAI's bare version is an alias of its Sol model.
	for _, name := range []string{id, MakersID(id), MakersID(id) + "-sol"} {
		for _, maker := range makers {
			if entry, found := find(maker, name); found {
				return entry, true
			}
		}
	}
	return Entry{}, false
}

func find(provider, id string) (Entry, bool) {
	i, found := slices.BinarySearchFunc(entries[:], id, func(e Entry, id string) int {
		return cmp.Or(strings.Compare(e.provider, provider), strings.Compare(e.id, id))
	})
	if !found {
		return Entry{}, false
	}
	return entries[i], true
}

var decorationPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/)?(([a-z-]+\.)?(anthropic|openai)\.)?|([-@](\d{8}|\d{4}-\d\d-\d\d|latest|default))?(-v\d(:\d)?)?$`)
})

// MakersID removes what clouds and gateways add to an id, and any date: us.anthropic.claude-haiku-4-5-20251001-v1:0 is claude-haiku-4-5.
func MakersID(id string) string {
	id = decorationPattern().ReplaceAllString(id, "")
	if strings.HasPrefix(id, "claude") {
		return strings.ReplaceAll(id, ".", "-")
	}
	return id
}
