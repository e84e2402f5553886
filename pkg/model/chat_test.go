package model

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestRequestShape(t *testing.T) {
	e := serve(t, sayOK())
	e.config.BaseUrl += "/chat/completions/?api-version=1"
	e.config.Headers = map[string]string{"x-team": "blue"}
	e.config.MaxOutputTokens = 99
	e.config.ExtraBodyJson = `{"temperature": 0.5, "reasoning_effort": "low", "model": "other"}`
	e.answer(t, Request{
		System: "be <brief>", Effort: "high", Tools: []Tool{{Name: "t", Parameters: []byte(`{"type": "object", "b": 1, "a": 2}`)}},
		Messages: []*agentv1.Message{user("hi"), {Role: agentv1.Role_ROLE_NOTE, Text: "note"}},
	})
	equal(t, "body", e.sent(0, "@this").Raw, `{"tools":[{"type":"function","function":{"name":"t","parameters":{"type":"object","b":1,"a":2,"properties":{}}}}],`+
		`"messages":[{"role":"system","content":"be <brief>"},{"role":"user","content":"hi"},{"role":"user","content":"<system-reminder>\nnote\n</system-reminder>"}],`+
		`"max_tokens":99,"model":"m","reasoning_effort":"high","stream":true,"stream_options":{"include_usage":true},"temperature":0.5}`)
	equal(t, "address", e.requests[0].RequestURI, "/v1/chat/completions?api-version=1")
	equal(t, "key", e.requests[0].Header.Get("Authorization"), "Bearer "+testKey)
	equal(t, "header", e.requests[0].Header.Get("X-Team"), "blue")
}

func TestToolCallsAreAssembled(t *testing.T) {
	first, second := `"function":{"name":"f","arguments":"{\"a\":"}`, `"function":{"name":"g","arguments":"{\"b\":"}`
	one, two := `"function":{"arguments":"1}"}`, `"function":{"arguments":"2}"}`
	// An id of * is one that the client made up.
	type made struct{ ID, Name, Arguments string }
	f, g := made{"x", "f", `{"a":1}`}, made{"y", "g", `{"b":2}`}
	both, alone, unnamed := []made{f, g}, []made{f}, made{"*", g.Name, g.Arguments}
	for name, tc := range map[string]struct {
		chunks []string
		want   []made
	}{
		"interleaved by index": {[]string{call(`"index":0,"id":"x",` + first), call(`"index":1,"id":"y",` + second), call(`"index":0,` + one), call(`"index":1,` + two)}, both},
		"no index":             {[]string{call(`"id":"x",` + first), call(one), call(`"id":"y",` + second), call(two)}, both},
		"interleaved by id":    {[]string{call(`"id":"x",` + first), call(`"id":"y",` + second), call(`"id":"x",` + one), call(`"id":"y",` + two)}, both},
		"all at index 0":       {[]string{call(`"index":0,"id":"x",` + first), call(`"index":0,` + one), call(`"index":0,"id":"y",` + second), call(`"index":0,` + two)}, both},
		"empty id and name later": {
			[]string{call(`"index":0,"id":"x",` + first), call(`"index":0,"id":"","function":{"name":"","arguments":"1}"}`)}, alone,
		},
		"id and name repeated": {
			[]string{call(`"index":0,"id":"x",` + first), call(`"index":0,"id":"x","function":{"name":"f","arguments":"1}"}`)}, alone,
		},
		"no ids at index 0": {[]string{call(`"index":0,` + first), call(`"index":0,` + one), call(`"index":0,` + second), call(`"index":0,` + two)}, []made{{"*", f.Name, f.Arguments}, unnamed}},
		"one id for two calls": {
			[]string{call(`"index":0,"id":"x",` + first), call(`"index":0,` + one), call(`"index":1,"id":"x",` + second), call(`"index":1,` + two)}, []made{f, unnamed},
		},
		"arguments as an object":  {[]string{call(`"id":"x","function":{"name":"f","arguments":{"z":1,"a":2}}`)}, []made{{"x", "f", `{"z":1,"a":2}`}}},
		"arguments encoded twice": {[]string{call(`"id":"x","function":{"name":"f","arguments":"\"{\\\"a\\\":1}\""}`)}, alone},
		"no arguments":            {[]string{call(`"id":"x","function":{"name":"f"}`)}, []made{{"x", "f", "{}"}}},
		"finish reason on every chunk": {
			[]string{finish("stop"), call(`"index":0,"id":"x",` + first), finish("stop"), call(`"index":0,` + one)}, alone,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, stream(append(tc.chunks, finish("stop"), done)...))
			turn := e.answer(t, Request{})
			var calls []made
			for _, c := range turn.ToolCalls {
				id := c.Id
				if strings.HasPrefix(id, "call_") {
					id = "*"
				}
				calls = append(calls, made{id, c.Name, c.ArgumentsJson})
			}
			equal(t, "calls", calls, tc.want)

			again := e.answer(t, Request{Messages: after(turn)})
			equal(t, "arguments sent back", e.sent(1, "messages.1.tool_calls.0.function.arguments").Str, turn.ToolCalls[0].ArgumentsJson)
			if again.ToolCalls[0].Id == turn.ToolCalls[0].Id {
				t.Errorf("two turns share the call id %q", turn.ToolCalls[0].Id)
			}
		})
	}
}

func TestBodiesThatMeanOK(t *testing.T) {
	ok, stop := delta(`"content":"ok"`), finish("stop")
	for name, body := range map[string]string{
		"comments and blank lines": ": PROCESSING\n\n\n\n: keep-alive\n" + events(ok, "", "ping", stop, done),
		"CRLF":                     strings.ReplaceAll(events(ok, stop, done), "\n", "\r\n"),
		"no blank lines or spaces": "data:" + ok + "\ndata:" + stop + "\ndata:[DONE]",
		"an event on two lines":    "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"ok\"}}]}\n\n" + events(stop),
		"no end marker":            events(ok, stop),
		"whole, with no reason":    `{"choices":[{"message":{"content":"ok"}}]}`,
		"a null error":             events(`{"error":null,"choices":[{"delta":{"content":"ok","tool_calls":null},"finish_reason":null}]}`, stop, done),
		"content in parts":         events(delta(`"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"ok"}]`), stop),
		"reasoning in the text":    events(delta(`"content":"<think>hm</think>\n\nok"`), stop),
		"not streamed":             "\n \n{\n \"choices\": [{\"message\": {\"content\": \"ok\"}, \"finish_reason\": \"stop\"}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, respond(http.StatusOK, body))
			equal(t, "text", e.answer(t, Request{}).Text, "ok")
			equal(t, "requests", e.count(), 1)
		})
	}
}

func TestTextWithNoStopReasonIsAnAnswerOnlyFromAServerThatNeverGivesOne(t *testing.T) {
	half := stream(delta(`"content":"half"`), done)
	gateway := serve(t, half, sayOK(), half, half, half, sayOK())
	for range 2 {
		equal(t, "from a gateway whose upstream died", gateway.answer(t, Request{}).Text, "ok")
	}
	claude := serveAnthropic(t, stream(messageStart, opens("text"), `{"type":"content_block_delta","delta":{"text":"half"}}`, messageStop),
		wholeMessage("end_turn"))
	equal(t, "on the Messages API", claude.answer(t, Request{}).Text, "ok")

	terse := serve(t, stream(delta(`"content":"ok"`), done))
	for range 3 {
		equal(t, "from a server that gives none", terse.answer(t, Request{}).Text, "ok")
	}
	equal(t, "its requests", terse.count(), 4)
}

func TestBehindAGatewayOnlyTheRefusedTurnLosesItsReasoning(t *testing.T) {
	var messages []*agentv1.Message
	for _, signature := range []string{"first", "second", "third"} {
		kept := `{"reasoning_details":[{"type":"reasoning.text","signature":"` + signature + `"}]}`
		messages = append(messages, after(&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, Model: "m", Text: "so", ProviderJson: kept})...)
	}
	refuse := complain(400, "messages.3.content.0: Invalid `signature` in `thinking` block")
	e := serve(t, refuse, refuse, sayOK())
	e.answer(t, Request{Messages: append(messages, user("and"))})
	const signatures = "messages.#.reasoning_details.0.signature"
	equal(t, "the retry", e.sent(1, signatures).Raw, `["first","third"]`)
	equal(t, "when that did not help", e.sent(2, signatures).Raw, `[]`)
}

func TestTruncationIsMarked(t *testing.T) {
	e := serve(t,
		stream(delta(`"reasoning":"on and on"`), finish("length"), finish("stop"), done),
		stream(call(`"id":"x","function":{"name":"f","arguments":"{}"}`), finish("tool_calls"), `{"usage":{"prompt_tokens":5,"completion_tokens":8}}`, done))
	e.config.MaxOutputTokens = 8
	equal(t, "reasoning alone is cut off", e.answer(t, Request{}).IsError, true)
	equal(t, "a call at the limit is cut off", e.answer(t, Request{}).IsError, true)
}

func TestInvalidArgumentsAreKeptButNotResent(t *testing.T) {
	e := serve(t, stream(call(`"id":"x","function":{"name":"f","arguments":"{\"a\":"}`), finish("tool_calls")))
	turn := e.answer(t, Request{})
	equal(t, "kept", turn.ToolCalls[0].ArgumentsJson, `{"a":`)
	e.answer(t, Request{Messages: after(turn)})
	equal(t, "resent", e.sent(1, "messages.1.tool_calls.0.function.arguments").Str, "{}")
}

func TestWhatProvidersNeedBackGoesToThemAlone(t *testing.T) {
	f := call(`"index":0,"id":"x","function":{"name":"f","arguments":"{}"}`)
	const signature = `{"google":{"thought_signature":"c2ln"}}`
	for name, tc := range map[string]struct {
		chunks     []string
		path, want string
	}{
		"reasoning_content":            {[]string{delta(`"reasoning_content":"h","reasoning":"h"`), delta(`"reasoning_content":"m"`), f}, "reasoning_content", `"hm"`},
		"reasoning":                    {[]string{delta(`"reasoning":"hm"`), f}, "reasoning", `"hm"`},
		"a signature in its own delta": {[]string{f, call(`"extra_content":` + signature)}, "tool_calls.0.extra_content", signature},
		"a signature before its call":  {[]string{call(`"extra_content":` + signature), f}, "tool_calls.0.extra_content", signature},
		"a signature beside its call":  {[]string{f, delta(`"extra_content":` + signature)}, "tool_calls.0.extra_content", signature},
		"reasoning_details": {[]string{
			delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"h"}]`),
			delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"m","signature":"s"},{"type":"reasoning.encrypted","data":"d"}]`), f,
		}, "reasoning_details", `[{"index":0,"signature":"s","text":"hm","type":"reasoning.text"},{"data":"d","type":"reasoning.encrypted"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, stream(append(tc.chunks, finish("tool_calls"))...))
			turn := e.answer(t, Request{})
			equal(t, "text", turn.Text, "")
			equal(t, "calls", len(turn.ToolCalls), 1)
			e.answer(t, Request{Messages: after(turn)})
			equal(t, "sent back", e.sent(1, "messages.1."+tc.path).Raw, tc.want)
			e.config.Id = "another"
			e.answer(t, Request{Messages: after(turn)})
			equal(t, "sent to another model", e.sent(2, "messages.1."+tc.path).Raw, "")
		})
	}
}

func TestRejectedFieldsAreChangedAndRemembered(t *testing.T) {
	thought := after(&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, Model: "m", Reasoning: "hm", Text: "so"})
	foreign := after(&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, Model: "other", Text: "so"})
	for name, tc := range map[string]struct {
		request             Request
		complaint           string
		path, before, after string
	}{
		"stream_options":      {Request{}, "Unknown parameter: 'stream_options'", "stream_options", `{"include_usage":true}`, ""},
		"tool_choice":         {Request{RequireTool: true}, "Thinking mode does not support this tool_choice", "tool_choice", `"required"`, ""},
		"effort":              {Request{Effort: "low"}, "Unsupported parameter: 'reasoning_effort'", "reasoning_effort", `"low"`, ""},
		"the highest effort":  {Request{Effort: "max"}, "'reasoning_effort' does not support 'max'", "reasoning_effort", `"max"`, `"xhigh"`},
		"max_tokens":          {Request{}, "Use 'max_completion_tokens' instead", "max_completion_tokens", "", "50"},
		"unwanted reasoning":  {Request{Messages: thought}, "property 'reasoning_content' is unsupported", "messages.1.reasoning_content", `"hm"`, ""},
		"reasoning is needed": {Request{Messages: foreign}, "The reasoning_content must be passed back", "messages.1.reasoning_content", "", `""`},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, complain(400, tc.complaint), sayOK())
			e.config.MaxOutputTokens = 50
			e.answer(t, tc.request)
			e.answer(t, tc.request)
			equal(t, "requests", e.count(), 3)
			equal(t, "first", e.sent(0, tc.path).Raw, tc.before)
			equal(t, "retry", e.sent(1, tc.path).Raw, tc.after)
			equal(t, "next agent", e.sent(2, tc.path).Raw, tc.after)
		})
	}
}

func TestAChangeThatDidNotHelpIsForgotten(t *testing.T) {
	echo := complain(400, `bad role in {"stream_options": ...}`)
	e := serve(t, echo, echo, sayOK())
	_, err := e.ask(t, Request{})
	equal(t, "overflow", as[*Rejection](t, err).Overflow, false)
	e.answer(t, Request{})
	equal(t, "stream_options is sent again", e.sent(2, "stream_options").Exists(), true)
}

func TestUsage(t *testing.T) {
	usage := func(output int) string {
		return fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":600}}}`, output)
	}
	text := delta(`"content":"12345678"`)
	e := serve(t,
		stream(text, usage(1), usage(20), finish("stop"), `{"choices":[],"usage":null}`, done),
		stream(text, finish("stop"), done),
		stream(text, usage(5)), stream(text, finish("stop"), usage(20), done))
	e.config.Price = &configv1.Price{Input: 2, CachedInput: 0.5, Output: 10}

	got := e.answer(t, Request{}).Usage
	equal(t, "cumulative", [3]int64{got.InputTokens, got.CachedTokens, got.OutputTokens}, [3]int64{1000, 600, 20})
	equal(t, "cost in millionths", math.Round(got.Cost*1e6), 400*2+600*0.5+20*10)
	equal(t, "estimated", got.Estimated, false)

	got = e.answer(t, Request{}).Usage
	equal(t, "estimate", got.Estimated && got.InputTokens > 0 && got.OutputTokens == 2, true)

	got = e.answer(t, Request{}).Usage
	equal(t, "output with a dropped try", got.OutputTokens, 25)
}

func TestInputThatSeemsCutIsReportedOnce(t *testing.T) {
	e := serve(t, stream(delta(`"content":"ok"`), finish("stop"), `{"usage":{"prompt_tokens":4096,"completion_tokens":1}}`))
	for i, tc := range []struct {
		words int
		warns bool
	}{{4000, false}, {20000, true}, {20000, false}} {
		turn, err := e.ask(t, Request{Messages: []*agentv1.Message{user(strings.Repeat("word ", tc.words))}})
		if err != nil || strings.Contains(turn.Warning, "4096 input tokens") != tc.warns {
			t.Errorf("request %d: warning %q, error %v", i, turn.Warning, err)
		}
	}
}

func TestClaudeBehindAGatewayIsToldWhatToCache(t *testing.T) {
	e := serve(t, stream(call(`"id":"x","function":{"name":"f","arguments":"{}"}`), finish("tool_calls")),
		sayOK(), complain(400, "Unknown parameter: cache_control"), sayOK())
	e.config.Id = "anthropic/claude-sonnet-5"
	messages := after(e.answer(t, Request{}))
	e.answer(t, Request{System: "rules", Messages: append(messages, messages[1:]...)})
	var marked []int
	for i, m := range e.sent(1, "messages").Array() {
		if m.Get("content.0.cache_control.type").Str == "ephemeral" {
			marked = append(marked, i)
		}
	}
	equal(t, "marked: the instructions and the last two results", marked, []int{0, 3, 5})

	e.answer(t, Request{System: "rules"})
	equal(t, "once refused", e.sent(3, "messages.#.content").Raw, `["rules","hello"]`)
}

func TestCallsThatGeminiDidNotMakeGetAPlaceholder(t *testing.T) {
	const placeholder = `[{"google":{"thought_signature":"skip_thought_signature_validator"}}]`
	foreign := after(&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, Model: "other", ToolCalls: []*agentv1.ToolCall{
		{Id: "a", Name: "f", ProviderJson: `{"theirs":1}`}, {Id: "b", Name: "f"},
	}})
	known := serve(t, sayOK())
	known.config.Id = "gemini-3.5-flash"
	known.answer(t, Request{Messages: foreign})
	equal(t, "by the model's name", known.sent(0, "messages.1.tool_calls.#.extra_content").Raw, placeholder)

	renamed := serve(t, complain(400, "Function call is missing a thought_signature in functionCall parts."), sayOK())
	renamed.answer(t, Request{Messages: foreign})
	equal(t, "by the error", renamed.sent(1, "messages.1.tool_calls.#.extra_content").Raw, placeholder)
}

func TestSchemasAreFittedOnceRefused(t *testing.T) {
	e := serve(t, complain(400, "tools.function.parameters is not a valid moonshot flavored json schema"), sayOK())
	request := Request{Tools: []Tool{{Name: "t", Parameters: []byte(`{"type":"object","properties":{"args":{}}}`)}}}
	e.answer(t, request)
	e.config.Id = "kimi-k3"
	e.answer(t, request)
	for n, want := range []bool{false, true, true} {
		equal(t, "args has a type", e.sent(n, "tools.0.function.parameters.properties.args.type").Exists(), want)
	}
}

func TestALowerLimitOnToolsIsLearned(t *testing.T) {
	e := serve(t, complain(400, "Invalid 'tools': array too long. Expected an array with maximum length 2, but got an array with length 3 instead."))
	equal(t, "at first", e.pool.Client(e.config).MaxTools(), 128)
	_, err := e.ask(t, Request{Tools: []Tool{{Name: "a"}, {Name: "b"}, {Name: "c"}}})
	equal(t, "too many", as[*Rejection](t, err).TooManyTools, true)
	equal(t, "afterwards", e.pool.Client(e.config).MaxTools(), 2)
}

func TestAnEffortIsNeverChangedInSilence(t *testing.T) {
	e := serve(t, complain(400, "Unsupported value: 'reasoning_effort' does not support 'xhigh'"), sayOK(), sayOK(), sayOK(),
		complain(400, "Unsupported value: 'reasoning_effort' does not support 'low'"), sayOK())
	client := e.pool.Client(e.config)
	warning := func(client *Client, effort string) string {
		turn, err := client.Begin().Ask(t.Context(), &Request{Effort: effort, Messages: []*agentv1.Message{user("hello")}})
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimPrefix(turn.Warning, client.String())
	}
	const lowered = ` does not take the effort "xhigh", so it ran with "high"`
	equal(t, "lowered", warning(client, "xhigh"), lowered)
	equal(t, "in the same run", warning(client, "xhigh"), "")
	equal(t, "in another run", warning(e.pool.Client(e.config), "xhigh"), lowered)
	equal(t, "dropped", warning(client, "low"), ` does not take the effort "low", so it ran with its own default`)
	equal(t, "another effort still goes", warning(client, "medium")+e.sent(6, "reasoning_effort").Str, "medium")
}

func TestTheSettingsEffortIsADefault(t *testing.T) {
	e := serve(t, sayOK())
	e.config.Effort = "low"
	e.answer(t, Request{})
	e.answer(t, Request{Effort: "high"})
	equal(t, "efforts", []string{e.sent(0, "reasoning_effort").Str, e.sent(1, "reasoning_effort").Str}, []string{"low", "high"})
}

func TestAReportedCostWins(t *testing.T) {
	for member, want := range map[string]float64{
		`"cost":0.25`: 0.25, `"cost":0`: 0, `"cost_in_usd_ticks":5000000000`: 0.5, `"cost":null`: 2,
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}`: 5.25,
	} {
		e := serve(t, stream(delta(`"content":"ok"`), finish("stop"), `{"usage":{"prompt_tokens":1000000,`+member+`}}`))
		e.config.Price = &configv1.Price{Input: 2}
		equal(t, member, e.answer(t, Request{}).Usage.Cost, want)
	}
}
