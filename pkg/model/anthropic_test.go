package model

import (
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const thinkingTurn = `event: message_start
data: {"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":900,"cache_creation_input_tokens":90,"output_tokens":1}}}

event: ping
data: {"type":"ping"}

data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln"}}

data: {"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}

data: {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Looking."}}

data: {"type":"content_block_start","index":2,"content_block":{"type":"redacted_thinking","data":"opaque"}}

data: {"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"t1","name":"f","input":{}}}

data: {"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{\"a\":"}}

data: {"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":" 1}"}}

data: {"type":"content_block_start","index":4,"content_block":{"type":"tool_use","id":"t2","name":"g","input":{}}}

data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":30}}

data: {"type":"message_stop"}

`

func serveAnthropic(t *testing.T, responses ...http.HandlerFunc) *endpoint {
	e := serve(t, responses...)
	e.config.Protocol, e.config.BaseUrl = configv1.Protocol_PROTOCOL_ANTHROPIC, e.URL
	return e
}

func wholeMessage(stopReason string) http.HandlerFunc {
	return respond(200, `{"type":"message","content":[{"type":"text","text":"ok"}],"stop_reason":"`+stopReason+`"}`)
}

func TestAnthropicKeepsThinkingAndMarksTheCache(t *testing.T) {
	e := serveAnthropic(t, respond(200, thinkingTurn))
	e.config.Price = &configv1.Price{Input: 4, CachedInput: 1, CacheWrite: 5, Output: 20}
	turn := e.answer(t, Request{})
	equal(t, "text and reasoning", turn.Text+turn.Reasoning, "Looking.hm")
	u := turn.Usage
	equal(t, "usage", [3]int64{u.InputTokens, u.CachedTokens, u.OutputTokens}, [3]int64{1000, 900, 30})
	equal(t, "cost in millionths", math.Round(u.Cost*1e6), 10*4+900*1+90*5+30*20)

	messages := append(after(turn), &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: "and"})
	e.answer(t, Request{System: "rules", Tools: []Tool{{Name: "f", Description: "d"}}, Messages: messages, Effort: "high"})
	equal(t, "body", strings.ReplaceAll(e.sent(1, "@this").Raw, wire.CacheMark, " CACHED}"),
		`{"tools":[{"name":"f","description":"d","input_schema":{"type":"object","properties":{}},"eager_input_streaming":true CACHED}],`+
			`"system":[{"type":"text","text":"rules" CACHED}],"messages":[{"role":"user","content":[{"type":"text","text":"hello" CACHED}]},`+
			`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"c2ln"},{"type":"text","text":"Looking."},{"type":"redacted_thinking","data":"opaque"},`+
			`{"type":"tool_use","id":"t1","name":"f","input":{"a":1}},{"type":"tool_use","id":"t2","name":"g","input":{}}]},`+
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","content":"done"},{"type":"tool_result","tool_use_id":"t2","content":"done"},{"type":"text","text":"and" CACHED}]}],`+
			`"max_tokens":32000,"model":"m","output_config":{"effort":"high"},"stream":true,"thinking":{"display":"summarized","type":"adaptive"}}`)
	equal(t, "path", e.requests[0].URL.Path, "/v1/messages")
	equal(t, "key", e.requests[0].Header.Get("X-Api-Key"), testKey)

	e.answer(t, Request{System: "rules", Tools: []Tool{{Name: "f"}}, Messages: append(append(messages, messages[1:]...), messages[1:]...)})
	equal(t, "cache marks in a long conversation", strings.Count(e.sent(2, "@this").Raw, "cache_control"), 4)
}

func TestATranscriptMovesBetweenProviders(t *testing.T) {
	claude := serveAnthropic(t, respond(200, thinkingTurn))
	other := serve(t, stream(delta(`"reasoning_content":"hm"`), call(`"id":"functions.f:0","function":{"name":"f","arguments":"{bad"}`), finish("tool_calls")))
	other.config.Id = "other"

	other.answer(t, Request{Messages: after(claude.answer(t, Request{}))})
	equal(t, "sent to the other", other.sent(0, "messages.1").Raw, `{"role":"assistant","content":"Looking.","tool_calls":[`+
		`{"id":"t1","type":"function","function":{"name":"f","arguments":"{\"a\": 1}"}},{"id":"t2","type":"function","function":{"name":"g","arguments":"{}"}}]}`)

	claude.answer(t, Request{Messages: after(other.answer(t, Request{}))})
	equal(t, "sent to Anthropic", claude.sent(1, "messages.1.content").Raw, `[{"type":"tool_use","id":"functions_46_f_58_0","name":"f","input":{}}]`)
	equal(t, "its result", claude.sent(1, "messages.2.content.0.tool_use_id").Str, "functions_46_f_58_0")
}

func TestAnthropicAdaptsToAnOlderModel(t *testing.T) {
	e := serveAnthropic(t,
		complain(400, "max_tokens: 32000 > 8192, which is the maximum allowed"),
		complain(400, "adaptive thinking is not supported on this model"),
		complain(400, "This model does not support the effort parameter."),
		wholeMessage("end_turn"))
	for range 2 {
		equal(t, "text", e.answer(t, Request{Effort: "high"}).Text, "ok")
	}
	equal(t, "options", e.sent(4, "[max_tokens,thinking,output_config]").Raw, `[8192,{"budget_tokens":6144,"display":"summarized","type":"enabled"}]`)
}

func TestThinkingThatNoLongerPassesIsDroppedForOneAgent(t *testing.T) {
	e := serveAnthropic(t, respond(200, thinkingTurn), complain(400, "Invalid `signature` in `thinking` block"), wholeMessage("end_turn"))
	messages := after(e.answer(t, Request{}))
	e.answer(t, Request{Messages: messages})
	e.answer(t, Request{Messages: messages})
	equal(t, "retry", e.sent(2, "messages.1.content.0.type").Str, "text")
	equal(t, "another agent", e.sent(3, "messages.1.content.0.type").Str, "thinking")
}

func TestAnthropicEndings(t *testing.T) {
	started, _, _ := strings.Cut(thinkingTurn, `data: {"type":"message_delta"`)
	e := serveAnthropic(t,
		respond(200, started),
		respond(200, started+"event: error\n"+events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)),
		complain(529, "Overloaded"), wholeMessage("max_tokens"), wholeMessage("refusal"))
	equal(t, "cut off", e.answer(t, Request{}).IsError, true)
	equal(t, "requests", e.count(), 4)
	_, err := e.ask(t, Request{})
	equal(t, "a refusal is an overflow", as[*Rejection](t, err).Overflow, false)
}

const (
	messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":5000,"output_tokens":1}}}`
	messageEnd   = `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":9}}`
	messageStop  = `{"type":"message_stop"}`
)

func opens(kind string) string {
	return `{"type":"content_block_start","index":0,"content_block":{"type":"` + kind + `"}}`
}

// afterOpening sends events at once, and leaves the rest to another handler.
func afterOpening(opening string, rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, opening)
		rest(w, r)
	}
}

func TestPingsAreProgressOnlyInsideSilentWork(t *testing.T) {
	ping, closes := "event: ping\n"+events(`{"type":"ping"}`), `{"type":"content_block_stop","index":0}`
	for _, kind := range []string{"thinking", "tool_use"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			e := serveAnthropic(t, afterOpening(events(messageStart, opens(kind)), drip(ping, 300, events(messageEnd, messageStop))))
			e.answer(t, Request{Stall: time.Second})
			equal(t, "requests", e.count(), 1)
		})
	}
	for name, opening := range map[string]string{
		"before any block": events(messageStart), "in text": events(messageStart, opens("text")), "after thinking": events(messageStart, opens("thinking"), closes),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := serveAnthropic(t, afterOpening(opening, drip(ping, 1<<30, ""))).ask(t, Request{Stall: 100 * time.Millisecond})
			equal(t, "stalled", strings.Contains(as[*Rejection](t, err).Reason, "stalled"), true)
		})
	}
}

func TestATryIsBilledFromItsStart(t *testing.T) {
	e := serveAnthropic(t, complain(529, "Overloaded"), stream(messageStart), stream(messageStart, opens("tool_use"), messageEnd, messageStop))
	var spent []int64
	turn := e.answer(t, Request{Spent: func(usage *agentv1.Usage) { spent = append(spent, usage.GetInputTokens()) }})
	equal(t, "each try", spent, []int64{0, 5000, 5000})
	equal(t, "the turn", turn.Usage.InputTokens, 10000)
}

func TestADamagedMessageIsNoAnswer(t *testing.T) {
	for _, damage := range []string{
		`{"type":"content_block_delta","index":7,"delta":{"text":"NOT"}}`, `{"type":"content_blo","delta":{"text":"NOT"}}`,
		`{"message":"Internal server error"}`, `{"type":"error","message":"oops"}`, `lta":{"text":"NOT"}}`,
	} {
		e := serveAnthropic(t, stream(messageStart, opens("text"), damage, messageEnd, messageStop), wholeMessage("end_turn"))
		equal(t, damage, e.answer(t, Request{}).Text, "ok")
	}
}

func TestOnlyRefusedThinkingIsDropped(t *testing.T) {
	thought := func(signature string) []*agentv1.Message {
		return after(&agentv1.Message{
			Role: agentv1.Role_ROLE_ASSISTANT, Model: "m", Text: "so", ProviderJson: `{"blocks":[{"type":"thinking","thinking":"","signature":"` + signature + `"}]}`,
		})
	}
	refuse := func(path string) http.HandlerFunc {
		return complain(400, path+": Invalid `signature` in `thinking` block")
	}
	e := serveAnthropic(t, refuse("messages.1.content.0"), refuse("messages.3.content.0"), wholeMessage("end_turn"))
	conversation := e.pool.Client(e.config).Begin()
	request := &Request{Effort: "high", Messages: append(slices.Concat(thought("old"), thought("older"), thought("good")), user("and"))}
	for range 2 {
		if _, err := conversation.Ask(t.Context(), request); err != nil {
			t.Fatal(err)
		}
		request.Messages = append(append(request.Messages, thought("new")[1]), user("more"))
	}
	const signatures = "messages.#.content.#.signature|@flatten"
	equal(t, "the retry", e.sent(2, signatures).Raw, `["good"]`)
	equal(t, "the next turn", e.sent(3, signatures).Raw, `["good","new"]`)
	equal(t, "thinking stays on", e.sent(3, "thinking.type").Str, "adaptive")
}

func TestSummariesAreAskedOfModelsThatThinkUnasked(t *testing.T) {
	for id, want := range map[string]string{
		"claude-opus-5": "summarized", "us.anthropic.claude-fable-5-1": "summarized", "claude-sonnet-4-6": "", "claude-3-7-sonnet-20250219": "",
	} {
		e := serveAnthropic(t, wholeMessage("end_turn"))
		e.config.Id = id
		e.answer(t, Request{})
		equal(t, id, e.sent(0, "thinking.display").Str, want)
	}
}

func TestAServerThatCopiesAnOlderAPI(t *testing.T) {
	e := serveAnthropic(t, complain(400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
		complain(400, "thinking.adaptive.display: Extra inputs are not permitted"), wholeMessage("end_turn"))
	turn, err := e.ask(t, Request{Effort: "low", Tools: []Tool{{Name: "f"}}})
	equal(t, "error", err, nil)
	equal(t, "warning", turn.Warning, "")
	equal(t, "options", e.sent(2, "[tools.0.eager_input_streaming,thinking]").Raw, `[{"type":"adaptive"}]`)
}
