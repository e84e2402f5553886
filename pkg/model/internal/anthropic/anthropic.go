// Package anthropic speaks the Messages API: Anthropic's own, and that of the clouds that host Claude.
package anthropic

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
)

const (
	// The API requires an output limit. A model that allows less says so, and is asked again.
	defaultMaxTokens  = 32000
	minThinkingBudget = 1024
	maxSearches       = 5
)

// Protocol implements wire.Protocol. Its fields are the model's quirks.
type Protocol struct {
	host    host
	dialect schema.Dialect
	// thinksUnasked is for the models that think by default, and in silence unless a summary is requested.
	thinksUnasked bool
	thinking      thinkingMode
	effort        wire.RefusedEfforts
	maxTokens     int64

	noSummary    bool
	noEagerInput bool
	noToolChoice bool
}

// thinkingMode is how effort is turned into thinking, from the newest models to the oldest.
type thinkingMode int

const (
	adaptiveThinking thinkingMode = iota
	budgetedThinking
	noThinking
)

var thinksUnaskedPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`claude-(fable|mythos|[a-z]+-([5-9]|\d\d)\b)`)
})

// New starts from what is known of a host and a model. The rest is learned from errors.
func New(base url.URL, modelID string) Protocol {
	id := strings.ToLower(modelID)
	p := Protocol{host: hostOf(base), thinksUnasked: thinksUnaskedPattern().MatchString(id)}
	if strings.Contains(id, "kimi") {
		p.dialect = schema.Typed
	}
	return p
}

// CanSearch reports whether the model has Anthropic's web search, which Bedrock lacks.
func CanSearch(base url.URL, modelID string) bool {
	host := hostOf(base)
	return strings.Contains(strings.ToLower(modelID), "claude") && host != bedrockInvoke && host != bedrockMessages
}

func (Protocol) Traits() wire.Traits {
	return wire.Traits{Name: "the Messages API", CachesAtMarks: true}
}

// Effort counts a thinking budget as the effort that it was derived from.
func (p Protocol) Effort(call wire.Call) string {
	if kind := p.thinkingOption(call)["type"]; kind == "enabled" || kind == "disabled" {
		return call.Effort
	}
	return p.effortOption(call)
}

func (p Protocol) effortOption(call wire.Call) string {
	switch call.Effort {
	case wire.NoReasoning:
		return ""
	case "minimal":
		return p.effort.Nearest("low")
	}
	return p.effort.Nearest(call.Effort)
}

func (p Protocol) outputLimit(call wire.Call) int64 {
	return cmp.Or(p.maxTokens, call.Model.GetMaxOutputTokens(), defaultMaxTokens)
}

var budgets = map[string]int64{"minimal": 1024, "low": 2048, "medium": 6144, "high": 12288, "xhigh": 20480, "max": 24576}

func (p Protocol) thinkingOption(call wire.Call) (option map[string]any) {
	budget, pinned := budgets[call.Effort], call.DefaultEffort && call.Model.GetThinkingBudget() > 0
	if pinned {
		budget = call.Model.GetThinkingBudget()
	}
	budget = min(budget, p.outputLimit(call)*3/4)
	switch {
	case p.thinking == noThinking, call.Effort == "" && !pinned && !p.thinksUnasked:
		return nil
	case p.effort.Nearest(call.Effort) == wire.NoReasoning:
		return map[string]any{"type": "disabled"}
	case call.Effort == wire.NoReasoning:
		return nil
	case p.thinking == adaptiveThinking:
		option = map[string]any{"type": "adaptive"}
	case budget >= minThinkingBudget:
		option = map[string]any{"type": "enabled", "budget_tokens": budget}
	default:
		return nil
	}
	if !p.noSummary {
		option["display"] = "summarized"
	}
	return option
}

func (p Protocol) Options(call wire.Call) map[string]any {
	options := p.host.options(call.Model.GetId())
	options["max_tokens"] = p.outputLimit(call)
	if effort := p.effortOption(call); effort != "" {
		options["output_config"] = map[string]string{"effort": effort}
	}
	if thinking := p.thinkingOption(call); thinking != nil {
		options["thinking"] = thinking
	}
	if p.forcesTool(call) {
		options["tool_choice"] = map[string]string{"type": "any"}
	}
	if call.Search != nil {
		options["tools"] = []any{searchTool(call.Search)}
	}
	return call.AddExtra(options, "thinking", "output_config")
}

// forcesTool is false while the model thinks, as the API refuses the two together.
func (p Protocol) forcesTool(call wire.Call) bool {
	thinking := p.thinkingOption(call)
	return call.RequireTool && !p.noToolChoice && (thinking == nil || thinking["type"] == "disabled")
}

// searchTool takes one of the two lists, as the API refuses both.
func searchTool(search *wire.Search) map[string]any {
	tool := map[string]any{"type": "web_search_20250305", "name": "web_search", "max_uses": maxSearches}
	if len(search.AllowedDomains) > 0 {
		tool["allowed_domains"] = search.AllowedDomains
	} else if len(search.BlockedDomains) > 0 {
		tool["blocked_domains"] = search.BlockedDomains
	}
	return tool
}

var outputLimitPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`max_tokens: \d+ (?:>|\\u003e) (\d+)|max_tokens[^\[]*\[1, (\d+)\]|exceeds the model limit of (\d+)`)
})

func (p Protocol) Adapt(f *wire.Fault, call wire.Call) (wire.Protocol, bool) {
	limit, thinks, lasting := outputLimitPattern().FindStringSubmatch(f.Body()), p.thinkingOption(call) != nil, true
	switch {
	case limit != nil:
		p.maxTokens, _ = strconv.ParseInt(limit[1]+limit[2]+limit[3], 10, 64) // if out of range, rejected again
	case !p.noEagerInput && f.Mentions("eager_input_streaming"):
		p.noEagerInput = true
	case thinks && !p.noSummary && f.Mentions("display"):
		p.noSummary = true
	case p.dialect < schema.Plain && f.AboutSchemas():
		p.dialect++
	case p.forcesTool(call):
		// Whatever the words, the reminder alone may do.
		p.noToolChoice = true
	case thinks && call.Effort == wire.NoReasoning && f.Mentions("thinking"):
		p.effort = p.effort.With(wire.NoReasoning)
	case thinks && f.Mentions("redacted_thinking", "thinking block"):
		// A turn that began without thinking has to end without.
		p.thinking, lasting = noThinking, false
	case thinks && f.Mentions("thinking", "adaptive"):
		p.thinking++
	case p.effortOption(call) != "" && f.Mentions("effort", "output_config"):
		p.effort = p.effort.With(p.effortOption(call))
	}
	return p, lasting
}
