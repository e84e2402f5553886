package model

import (
	"math"
	"net/http"
	"strings"
	"testing"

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
	equal(t, "body", strings.ReplaceAll(e.sent(1, "@this").Raw, cacheMark, " CACHED}"),
		`{"tools":[{"description":"d","input_schema":{"type":"object","properties":{}},"name":"f" CACHED}],`+
			`"system":[{"type":"text","text":"rules" CACHED}],"messages":[{"role":"user","content":[{"type":"text","text":"hello" CACHED}]},`+
			`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"c2ln"},{"type":"text","text":"Looking."},{"type":"redacted_thinking","data":"opaque"},`+
			`{"type":"tool_use","id":"t1","name":"f","input":{"a":1}},{"type":"tool_use","id":"t2","name":"g","input":{}}]},`+
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","content":"done"},{"type":"tool_result","tool_use_id":"t2","content":"done"},{"type":"text","text":"and" CACHED}]}],`+
			`"max_tokens":32000,"model":"m","output_config":{"effort":"high"},"stream":true,"thinking":{"type":"adaptive"}}`)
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
	equal(t, "options", e.sent(4, "[max_tokens,thinking,output_config]").Raw, `[8192,{"budget_tokens":6144,"type":"enabled"}]`)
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
