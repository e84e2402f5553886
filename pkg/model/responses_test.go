package model

import (
	"net/http"
	"strings"
	"testing"
	"time"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	reasoningItem = `{"type":"reasoning","id":"rs_1","encrypted_content":"sealed","summary":[{"type":"summary_text","text":"hm"}]}`
	callItem      = `{"type":"function_call","id":"fc_1","call_id":"c1","name":"f","arguments":"{\"a\":1}"}`
)

func messageItem(text string) string {
	return `{"type":"message","id":"msg_1","content":[{"type":"output_text","text":"` + text + `"}]}`
}

func phased(phase, text string) string {
	return strings.Replace(messageItem(text), "{", `{"phase":"`+phase+`",`, 1)
}

func completed(items ...string) string {
	return events(`{"type":"response.completed","response":{"status":"completed","output":[` + strings.Join(items, ",") +
		`],"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":60},"output_tokens":10}}}`)
}

func textDelta(text string) string {
	return events(`{"type":"response.output_text.delta","output_index":0,"delta":"` + text + `"}`)
}

func respondOK() http.HandlerFunc { return respond(200, textDelta("ok")+completed(messageItem("ok"))) }

func serveResponses(t *testing.T, responses ...http.HandlerFunc) *endpoint {
	e := serve(t, responses...)
	e.config.Protocol = configv1.Protocol_PROTOCOL_RESPONSES
	return e
}

func TestResponsesCarryEncryptedReasoningAndStoreNothing(t *testing.T) {
	e := serveResponses(t, respond(200, completed(reasoningItem, phased("commentary", "Looking."), callItem)))
	e.config.ExtraBodyJson = `{"max_completion_tokens":50,"verbosity":"low"}`
	turn := e.answer(t, Request{})
	equal(t, "text and reasoning", turn.Text+turn.Reasoning, "Looking.hm")
	equal(t, "usage", turn.Usage, &agentv1.Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 10})

	e.answer(t, Request{System: "rules", Tools: []Tool{{Name: "f"}}, Messages: after(turn), Effort: "high"})
	equal(t, "body", e.sent(1, "@this").Raw,
		`{"tools":[{"type":"function","name":"f","parameters":{"type":"object","properties":{}},"strict":false}],"instructions":"rules",`+
			`"input":[{"type":"message","role":"user","content":"hello"},`+reasoningItem+`,`+
			`{"type":"message","role":"assistant","content":"Looking.","phase":"commentary"},`+
			`{"type":"function_call","call_id":"c1","name":"f","arguments":"{\"a\":1}"},{"type":"function_call_output","call_id":"c1","output":"done"}],`+
			`"include":["reasoning.encrypted_content"],"max_output_tokens":50,"model":"m","reasoning":{"effort":"high","summary":"auto"},`+
			`"store":false,"stream":true,"text":{"verbosity":"low"}}`)
	equal(t, "path", e.requests[0].URL.Path, "/v1/responses")

	e.config.Id = "another"
	e.answer(t, Request{Messages: after(turn)})
	equal(t, "sent to another model", e.sent(2, "input.#.type").Raw, `["message","message","function_call","function_call_output"]`)
}

func TestResponsesThatMeanOK(t *testing.T) {
	for name, body := range map[string]string{
		"a lost delta":          textDelta("o") + completed(messageItem("ok")),
		"deltas alone":          textDelta("o") + textDelta("k") + completed(),
		"finished items alone":  events(`{"type":"response.output_item.done","item":`+messageItem("ok")+`}`) + completed(),
		"a remark and a result": completed(phased("commentary", "Let me see."), phased("final_answer", "ok")),
		"a new kind of event":   events(`{"type":"response.novelty"}`, `{"type":"keepalive"}`) + completed(messageItem("ok")),
		"not streamed":          `{"object":"response","status":"completed","error":null,"output":[` + messageItem("ok") + `]}`,
	} {
		equal(t, name, serveResponses(t, respond(200, body)).answer(t, Request{}).Text, "ok")
	}
}

func TestResponsesThatAreNoAnswer(t *testing.T) {
	for name, rest := range map[string]string{
		"no end":           "",
		"a gateway's end":  events(done),
		"an error event":   events(`{"type":"error","code":"server_error","message":"oops"}`) + completed(),
		"a failure":        events(`{"type":"response.failed","response":{"status":"failed","error":{"code":"rate_limit_exceeded"}}}`),
		"a damaged chunk":  events(`{"type":"response.output_text.delta","del`) + completed(),
		"an untyped error": events(`{"detail":"oops"}`) + completed(),
	} {
		turn := serveResponses(t, respond(200, textDelta("half")+rest), respondOK()).answer(t, Request{})
		equal(t, name, turn.Text, "ok")
		equal(t, name+" is billed", turn.Usage.OutputTokens, 11)
	}
}

func TestResponsesEndings(t *testing.T) {
	incomplete := func(reason string) http.HandlerFunc {
		return stream(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"},"output":[` + reasoningItem + `]}}`)
	}
	e := serveResponses(t, incomplete("max_output_tokens"), incomplete("content_filter"),
		respond(200, completed(`{"type":"message","content":[{"type":"refusal","refusal":"no"}]}`)),
		stream(`{"type":"error","error":{"type":"invalid_request_error","code":"context_length_exceeded"}}`))
	cut := e.answer(t, Request{})
	equal(t, "cut off", cut.IsError, true)
	for _, overflow := range []bool{false, false, true} {
		_, err := e.ask(t, Request{Messages: after(cut)})
		equal(t, "overflow", as[*Rejection](t, err).Overflow, overflow)
	}
	equal(t, "reasoning leads to something", e.sent(1, "input.#.type").Raw, `["message","reasoning","message"]`)
}

func TestAnErrorChangesTheProtocol(t *testing.T) {
	for status, message := range map[int]string{
		400: "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses.",
		404: "This model is only supported in v1/responses and not in v1/chat/completions.",
	} {
		e := serve(t, complain(status, message), respondOK())
		for range 2 {
			equal(t, "text", e.answer(t, Request{Effort: "high"}).Text, "ok")
		}
		equal(t, "the next agent's path", e.requests[2].URL.Path, "/v1/responses")
		equal(t, "its effort", e.sent(2, "reasoning.effort").Str, "high")
	}
	e := serveResponses(t, complain(400, "The requested model 'm' is not supported with the Responses API."), sayOK())
	equal(t, "back to chat", e.answer(t, Request{}).Text, "ok")
}

func TestResponsesAdapt(t *testing.T) {
	e := serveResponses(t, respond(200, completed(reasoningItem, strings.NewReplacer("rs_1", "rs_12", "sealed", "good").Replace(reasoningItem), callItem)),
		complain(400, "Your organization must be verified to generate reasoning summaries."),
		complain(400, "The encrypted content for item rs_1 could not be verified."), respondOK())
	turn, err := e.ask(t, Request{Effort: "high", Messages: after(e.answer(t, Request{}))})
	equal(t, "error", err, nil)
	equal(t, "warning", turn.Warning, "")
	equal(t, "sent", e.sent(3, "[input.#.encrypted_content,reasoning,include]").Raw, `[["good"],{"effort":"high"},["reasoning.encrypted_content"]]`)
}

func TestKeepAlivesDuringReasoningAreProgress(t *testing.T) {
	t.Parallel()
	opening := events(`{"type":"response.output_item.added","item":{"type":"reasoning"}}`)
	e := serveResponses(t, afterOpening(opening, drip(events(`{"type":"keepalive"}`), 300, completed(messageItem("ok")))))
	e.answer(t, Request{Stall: time.Second})
	equal(t, "requests", e.count(), 1)
}

func TestReasoningMayBeSilentForLongerThanTheStallLimit(t *testing.T) {
	t.Parallel()
	opening := events(`{"type":"response.output_item.added","item":{"type":"reasoning"}}`)
	const comment = ": nothing\n"
	e := serveResponses(t, afterOpening(opening, drip(comment, 300, completed(messageItem("ok")))))
	e.answer(t, Request{Stall: time.Second})
	equal(t, "requests", e.count(), 1)

	_, err := serveResponses(t, afterOpening(opening, drip(comment, 1<<30, ""))).ask(t, Request{Stall: 30 * time.Millisecond})
	equal(t, "for ever is a stall", strings.Contains(as[*Rejection](t, err).Reason, "stalled"), true)
}

func TestACostThatAResponseReportsWins(t *testing.T) {
	e := serveResponses(t, respond(200, strings.Replace(completed(messageItem("ok")), `"usage":{`, `"usage":{"cost_in_usd_ticks":5e9,`, 1)))
	equal(t, "cost", e.answer(t, Request{}).Usage.Cost, 0.5)
}
