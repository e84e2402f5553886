// Package chat speaks OpenAI's chat completions, as the many servers that offer it do.
package chat

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
)

// Protocol implements wire.Protocol. Its fields are the model's quirks.
type Protocol struct {
	azure bool
	// marksCache is for Claude behind a gateway, which caches nothing unless it is told where.
	marksCache bool
	// signsCalls is for Gemini, which refuses an earlier call that has no thought signature.
	signsCalls bool
	dialect    schema.Dialect
	reasoning  reasoningReplay
	effort     wire.RefusedEfforts
	// offSwitch is how reasoning is turned off, if not by an effort of none.
	offSwitch struct{ member, value string }

	noStreamOptions     bool
	noToolChoice        bool
	maxCompletionTokens bool
}

type reasoningReplay int

const (
	replayAsReceived reasoningReplay = iota
	replayAlways
	replayNever
)

// New starts from what is known of a host and a model. The rest is learned from errors.
func New(base url.URL, modelID string) Protocol {
	id := strings.ToLower(modelID)
	p := Protocol{
		azure:      wire.OnAzure(base),
		marksCache: strings.Contains(id, "claude") && !wire.On(base, "anthropic.com"),
		signsCalls: strings.Contains(id, "gemini") && !wire.On(base, "openrouter.ai"),
	}
	if wire.ContainsAny(id, "kimi", "moonshot") || wire.On(base, "moonshot.ai", "moonshot.cn", "kimi.com") {
		p.dialect = schema.Typed
	}
	switch {
	case wire.On(base, "deepseek.com"):
		p.offSwitch.member, p.offSwitch.value = "thinking", `{"type":"disabled"}`
	case wire.On(base, "aliyuncs.com"):
		p.offSwitch.member, p.offSwitch.value = "enable_thinking", "false"
	}
	return p
}

// Traits gives OpenAI's limit on tools, which most other providers have copied.
func (p Protocol) Traits() wire.Traits {
	return wire.Traits{Name: "chat completions", MaxTools: 128, CachesAtMarks: p.marksCache}
}

func (Protocol) Address(base url.URL, _ string) url.URL {
	return wire.OpenAIAddress(base, "/chat/completions")
}

func (p Protocol) Authorize(header http.Header, key wire.Key) {
	wire.AuthorizeOpenAI(header, key, p.azure)
}

func (p Protocol) Effort(call wire.Call) string { return p.effort.Nearest(call.Effort) }

func (p Protocol) Options(call wire.Call) map[string]any {
	options := map[string]any{"model": call.Model.GetId(), "stream": true}
	if !p.noStreamOptions {
		options["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	switch effort := p.Effort(call); {
	case effort == wire.NoReasoning && p.offSwitch.member != "":
		options[p.offSwitch.member] = json.RawMessage(p.offSwitch.value)
	case effort != "":
		options["reasoning_effort"] = effort
	}
	if call.RequireTool && !p.noToolChoice {
		options["tool_choice"] = "required"
	}
	if limit := call.Model.GetMaxOutputTokens(); limit > 0 && p.maxCompletionTokens {
		options["max_completion_tokens"] = limit
	} else if limit > 0 {
		options["max_tokens"] = limit
	}
	return call.AddExtra(options, "reasoning_effort")
}

// WantsResponses reports whether an error asks for the Responses API instead.
func WantsResponses(f *wire.Fault) bool {
	return f.Says("v1/responses", "responses api", "responses endpoint", "chatcompletion operation does not work")
}

func (p Protocol) Adapt(f *wire.Fault, call wire.Call) (wire.Protocol, bool) {
	aboutEffort := f.Mentions("effort", "does not support thinking", "think value", "reasoning is mandatory", "enable_thinking")
	switch {
	case !p.noStreamOptions && f.Mentions("stream_options", "include_usage"):
		p.noStreamOptions = true
	case p.dialect < schema.Plain && f.AboutSchemas():
		p.dialect++
	case p.marksCache && f.Mentions("cache_control"):
		p.marksCache = false
	case !p.signsCalls && f.Mentions("thought_signature", "thought signature"):
		p.signsCalls = true
	case p.signsCalls && f.Mentions("extra_content"):
		p.signsCalls = false
	case !p.maxCompletionTokens && f.Mentions("max_completion_tokens"):
		p.maxCompletionTokens = true
	case call.RequireTool && !p.noToolChoice:
		// Whatever the words, the reminder alone may do.
		p.noToolChoice = true
	case p.Effort(call) != "" && aboutEffort:
		p.effort = p.effort.With(p.Effort(call))
	case f.Mentions("reasoning_content") && f.Mentions("missing", "passed back", "sent back", "required"):
		p.reasoning = replayAlways
	case f.Mentions("reasoning_content", "reasoning_details", "'reasoning'", `"reasoning\"`, ".reasoning"):
		p.reasoning = replayNever
	case p.marksCache && f.Says("content") && f.Says("string"):
		// The marks need content in parts.
		p.marksCache = false
	}
	return p, true
}

var turnPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`messages\.(\d{1,6})\.content\.`) })

// Refused is the signed reasoning of the turn that an error points at, or all so far if it points at none.
func (Protocol) Refused(f *wire.Fault, messages []wire.Encoded) (keys []string) {
	badSignature := f.Mentions("signature") && f.Mentions("thinking", "thought") && !f.Mentions("missing")
	if !badSignature && !f.Mentions("encrypted content", "encrypted_content") {
		return nil
	}
	turns := slices.DeleteFunc(slices.Clone(messages), func(m wire.Encoded) bool { return !m.ByModel() })
	// The error counts the messages that the gateway sent to Claude, in which the user and the model alternate.
	if found := turnPattern().FindStringSubmatch(f.Body()); found != nil {
		n, _ := strconv.Atoi(found[1])
		if n%2 == 1 && n/2 < len(turns) && gjson.GetBytes(turns[n/2].JSON.Bytes(), "reasoning_details").Exists() {
			turns = turns[n/2 : n/2+1]
		}
	}
	for _, turn := range turns {
		keys = append(keys, turn.Message.ProviderJson)
		for _, call := range turn.Message.ToolCalls {
			keys = append(keys, call.ProviderJson)
		}
	}
	return keys
}
