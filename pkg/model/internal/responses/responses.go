// Package responses speaks OpenAI's Responses API. Nothing is stored at the provider:
// each request carries the whole conversation, with the model's reasoning in encrypted form.
package responses

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
)

// Protocol implements wire.Protocol. Its fields are the model's quirks.
type Protocol struct {
	azure   bool
	dialect schema.Dialect
	effort  wire.RefusedEfforts
	// reasonsUnasked is for the models that reason by default, and in silence unless a summary is requested.
	reasonsUnasked bool

	noSummary    bool
	noEncrypted  bool
	noToolChoice bool
}

var reasoningModelPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|/)(gpt-[5-9]|o\d|codex)`) })

// New starts from what is known of a host and a model. The rest is learned from errors.
func New(base url.URL, modelID string) Protocol {
	id := strings.ToLower(modelID)
	return Protocol{
		azure:          wire.OnAzure(base),
		reasonsUnasked: reasoningModelPattern().MatchString(id),
		noEncrypted:    strings.HasPrefix(id, "gpt-4") || strings.HasPrefix(id, "gpt-3"),
	}
}

// IsNative reports whether a host is OpenAI's or Azure's, where this protocol is the usual one.
func IsNative(base url.URL) bool { return wire.On(base, "api.openai.com") || wire.OnAzure(base) }

// IsOpenAIs reports whether an id is that of a model which only OpenAI and Azure run, and so has their web search.
func IsOpenAIs(modelID string) bool {
	id := strings.ToLower(modelID)
	return reasoningModelPattern().MatchString(id) || strings.Contains(id, "gpt-4")
}

// WantsChat reports whether an error says that the model, or the region, has only chat completions.
func WantsChat(f *wire.Fault) bool {
	unsupported := f.Says("not supported", "unsupported", "not support", "not enabled")
	return unsupported &&
		f.Says("with the responses api", "by responses api", "for responses api", "requested operation", "chat/completions")
}

func (Protocol) Traits() wire.Traits { return wire.Traits{Name: "the Responses API", MaxTools: 128} }

func (Protocol) Address(base url.URL, _ string) url.URL {
	return wire.OpenAIAddress(wire.WithoutDeployment(base), "/responses")
}

func (p Protocol) Authorize(header http.Header, key wire.Key) {
	wire.AuthorizeOpenAI(header, key, p.azure)
}

func (p Protocol) Effort(call wire.Call) string { return p.effort.Nearest(call.Effort) }

func (p Protocol) Options(call wire.Call) map[string]any {
	options := map[string]any{"model": call.Model.GetId(), "stream": true, "store": false}
	call.Extra = fromChat(call.Extra)
	if reasoning := p.reasoningOption(call); len(reasoning) > 0 {
		options["reasoning"] = reasoning
	}
	if !p.noEncrypted {
		options["include"] = json.RawMessage(`["reasoning.encrypted_content"]`)
	}
	if (call.RequireTool || call.Search != nil) && !p.noToolChoice {
		options["tool_choice"] = "required"
	}
	if limit := call.Model.GetMaxOutputTokens(); limit > 0 {
		options["max_output_tokens"] = limit
	}
	if call.Search != nil {
		tool := map[string]any{"type": "web_search"}
		if domains := call.Search.AllowedDomains; len(domains) > 0 {
			tool["filters"] = map[string]any{"allowed_domains": domains}
		}
		options["tools"], options["include"] = []any{tool}, []string{"web_search_call.action.sources"}
	}
	return call.AddExtra(options, "reasoning")
}

func (p Protocol) reasoningOption(call wire.Call) map[string]string {
	option, effort := map[string]string{}, p.Effort(call)
	if effort != "" {
		option["effort"] = effort
	}
	if reasons := effort != wire.NoReasoning && (effort != "" || p.reasonsUnasked); reasons && !p.noSummary {
		option["summary"] = "auto"
	}
	return option
}

// fromChat renames the settings' members that were written for chat completions.
func fromChat(extra map[string]json.RawMessage) map[string]json.RawMessage {
	renamed := maps.Clone(extra)
	for from, to := range map[string]struct{ name, inside string }{
		"max_completion_tokens": {"max_output_tokens", ""}, "reasoning_effort": {"reasoning", "effort"}, "verbosity": {"text", "verbosity"},
	} {
		value := extra[from]
		delete(renamed, from)
		switch {
		case value == nil || extra[to.name] != nil:
		case to.inside == "":
			renamed[to.name] = value
		default:
			renamed[to.name] = wire.Marshal(map[string]any{to.inside: value})
		}
	}
	return renamed
}

func (p Protocol) Adapt(f *wire.Fault, call wire.Call) (wire.Protocol, bool) {
	reasoning := p.reasoningOption(call)
	switch {
	case reasoning["summary"] != "" && f.Mentions("reasoning.summary", "reasoning summaries"):
		// An organization has to be verified to get them.
		p.noSummary = true
	case !p.noEncrypted && f.Mentions("encrypted content", "encrypted_content", "'include'", `"include"`):
		p.noEncrypted = true
	case p.dialect < schema.Plain && f.AboutSchemas():
		p.dialect++
	case (call.RequireTool || call.Search != nil && f.Mentions("tool_choice")) && !p.noToolChoice:
		// Whatever the words, the reminder alone may do.
		p.noToolChoice = true
	case reasoning["effort"] != "" && f.Mentions("effort", "reasoning", "thinking"):
		p.effort = p.effort.With(p.Effort(call))
	case reasoning["summary"] != "" && f.Mentions("reasoning"):
		p.noSummary = true
	}
	return p, true
}
