package model

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestPassingFaultsAreRetried(t *testing.T) {
	partial := delta(`"content":"half"`)
	for name, fail := range map[string]http.HandlerFunc{
		"429":                         complain(429, "slow down"),
		"429 about tokens":            complain(429, "prompt is too long for this minute's budget"),
		"llama.cpp's shared context":  stream(`{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`),
		"503":                         respond(503, "<html>busy</html>"),
		"an empty 200":                respond(200, ""),
		"an end marker alone":         stream(done),
		"a stream that just ends":     stream(partial),
		"half an event":               respond(200, events(partial)+`data: {"choi`),
		"a cut connection":            respond(200, events(partial, finish("stop")), "Content-Length", "9999"),
		"an error in the stream":      stream(partial, `{"error":{"code":502,"message":"upstream died"}}`, done),
		"an error in a choice":        stream(partial, `{"choices":[{"error":{"message":"oops"},"finish_reason":"error"}]}`, done),
		"an error field":              respond(200, events(partial)+"error: {\"code\":500,\"message\":\"oops\"}\n\n"+events(done)),
		"an error event":              respond(200, events(partial)+"event: error\n"+events(`{"message":"oops"}`, done)),
		"an error line":               respond(200, events(partial)+"upstream connect error\n\n"+events(done)),
		"an error line as data":       stream(partial, "upstream connect error", done),
		"an error without data":       respond(200, events(partial)+`{"error":{"message":"oops"}}`+"\n"+events(done)),
		"an error of another shape":   stream(partial, `{"code":"InternalError","message":"oops"}`, done),
		"a detail":                    stream(partial, `{"detail":"oops"}`, done),
		"an error beside no choices":  stream(partial, `{"choices":null,"base_resp":{"status_code":1000,"status_msg":"oops"}}`, done),
		"an object of no known shape": stream(partial, `{"oops":true}`, done),
		"an empty error event":        respond(200, events(partial)+"event: error\n\n"+events(done)),
		"a network error as a reason": stream(partial, finish("network_error"), done),
		"a timeout as a reason":       stream(partial, finish("timeout"), done),
		"a cancelled reply":           stream(partial, finish("cancelled"), done),
		"a chunk without its start":   stream(partial, `ices":[{"delta":{"content":"NOT"}}]}`, partial, finish("stop"), done),
		"a chunk without its field":   respond(200, events(partial)+"ta: "+partial+"\n\n"+events(finish("stop"), done)),
		"a damaged first chunk":       respond(200, "ta: "+partial+"\n\n"+events(partial, finish("stop"), done)),
		"bytes that are not text":     stream(delta(`"content":"N`+"\xff"+`T"`), finish("stop"), done),
		"content of the wrong type":   stream(partial, delta(`"content":7`), finish("stop"), done),
		"a 500 that quotes a prompt":  complain(500, `could not render "Insufficient balance, try again in 50m0s"`),
		"a 429 that quotes a prompt":  complain(429, `too many requests like "Insufficient balance"`),
		"Gemini's rate limit":         respond(429, `[{"error":{"code":429,"message":"You exceeded your current quota, please check your plan and billing details.","status":"RESOURCE_EXHAUSTED"}}]`),
		"an error as a 200's body":    respond(200, `{"error":{"code":429,"message":"slow down"}}`),
		"402 with Retry-After":        respond(402, "{}", "Retry-After", "0.01"),
		"a quota that may be passing": respond(429, `{"error":{"code":"insufficient_quota"}}`),
		"DashScope's quota":           respond(429, `{"error":{"code":"insufficient_quota","message":"see https://help.aliyun.com/x"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, fail, fail, sayOK())
			var shown string
			admitted, waits := 0, 0
			turn := e.answer(t, Request{
				Admit: func(context.Context) error { admitted++; return nil },
				Observe: func(a Activity) {
					if shown += a.TextDelta; a.Discard {
						shown = ""
					}
					if a.Waiting {
						waits++
					}
				},
			})
			equal(t, "text", turn.Text, "ok")
			equal(t, "text shown", shown, "ok")
			equal(t, "tries admitted", admitted, 3)
			equal(t, "waits were shown", waits >= 2, true)
		})
	}
}

func TestOutages(t *testing.T) {
	for name, tc := range map[string]struct {
		response http.HandlerFunc
		kind     OutageKind
		says     string
		requests int
	}{
		"a bad key":           {complain(401, "Incorrect API key: "+testKey), BadKey, "401", 1},
		"a bad key as a 400":  {respond(400, `[{"error":{"code":400,"message":"API key not valid"}}]`), BadKey, "API key not valid", 1},
		"no access":           {complain(403, "no"), BadKey, "403", 1},
		"no credit":           {complain(402, "pay"), NoCredit, "402", 1},
		"no credit as a 400":  {complain(400, "Your credit balance is too low"), NoCredit, "credit", 1},
		"no credit in a 200":  {stream(`{"error":{"code":402,"message":"pay"}}`), NoCredit, "402", 1},
		"OpenAI's quota":      {respond(429, `{"error":{"code":"insufficient_quota","message":"see https://platform.openai.com/docs"}}`), NoCredit, "429", 1},
		"Gemini's credit":     {respond(429, `[{"error":{"code":429,"message":"Your prepayment credits are depleted.","status":"RESOURCE_EXHAUSTED"}}]`), NoCredit, "429", 1},
		"Gemini's cap":        {complain(429, "Your project has exceeded its monthly spending cap."), NoCredit, "429", 1},
		"xAI's credit":        {respond(429, `{"code":"Some resource has been exhausted","error":"Your team 7 has either used all available credits or reached its monthly spending limit."}`), NoCredit, "429", 1},
		"Kimi's credit":       {respond(429, `{"error":{"type":"exceeded_current_quota_error","message":"suspended"}}`), NoCredit, "429", 1},
		"credit, by LiteLLM":  {complain(400, `litellm.BadRequestError: AnthropicException - {"error":{"message":"Your credit balance is too low"}}. Model Group=m`), NoCredit, "400", 1},
		"a quota that stays":  {respond(429, `{"error":{"code":"insufficient_quota"}}`), NoCredit, "credit", minTries},
		"a distant reset":     {complain(400, "You have reached your API usage limits. You will regain access on 2199-01-02 at 00:00 UTC."), NoCredit, "resets at 2199", 1},
		"an unknown model":    {complain(404, "no such thing"), UnknownModel, "404", 1},
		"a model id as a 400": {complain(400, "m is not a valid model ID"), UnknownModel, "model's id", 1},
		"no tool calling":     {complain(400, "m does not support tools"), NoTools, "trained for tools", 1},
		"a web page":          {respond(200, "<!doctype html>\n<p>Welcome"), BadAddress, "web page", 1},
		"down":                {complain(503, "busy"), Down, "503", minTries},
		"throttled for good":  {complain(429, "slow down"), Throttled, "429", minTries},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, tc.response)
			_, err := e.ask(t, Request{})
			equal(t, "kind", as[*Outage](t, err).Kind, tc.kind)
			equal(t, "requests", e.count(), tc.requests)
			if !strings.Contains(err.Error(), tc.says) || strings.Contains(err.Error(), testKey) {
				t.Errorf("message %q should have %q, and no key", err, tc.says)
			}
		})
	}
}

func TestUnusableSettingsAreOutagesWithoutSecrets(t *testing.T) {
	e := serve(t, sayOK())
	closed := httptest.NewServer(nil)
	closed.Close()
	elsewhere := serve(t, respond(307, "", "Location", e.URL+"/v1/chat/completions"))
	for _, tc := range []struct {
		url, key string
		kind     OutageKind
	}{
		{closed.URL + "/v1?key=" + testKey, "", Down},
		{strings.TrimPrefix(e.URL, "http://"), testKey, BadAddress},
		{strings.Replace(e.URL, "http:", "https:", 1), testKey, BadAddress},
		{elsewhere.URL, testKey, BadAddress},
		{elsewhere.URL, testKey + "\nmore", BadKey},
	} {
		e.config.BaseUrl, e.config.ApiKey = tc.url, tc.key
		_, err := e.ask(t, Request{})
		if as[*Outage](t, err).Kind != tc.kind || strings.Contains(err.Error(), testKey) {
			t.Errorf("%s: %v; want kind %d, and no key", tc.url, err, tc.kind)
		}
	}
	equal(t, "requests that got through", e.count(), 0)
}

func TestRejections(t *testing.T) {
	for name, tc := range map[string]struct {
		response http.HandlerFunc
		overflow bool
	}{
		"a plain 400":                  {complain(400, "bad request"), false},
		"a 400 that quotes the prompt": {complain(400, "bad input: "+strings.Repeat("x", 2000)+" fix the rate limit"), false},
		"a 400 that quotes code":       {complain(400, `bad input near "throw new Error('Insufficient balance')"`), false},
		"a 400 that quotes bare words": {complain(400, "Invalid content in message 2: invalid model, API key not valid, rate limit"), false},
		"a 400 that quotes an error":   {complain(400, `bad input {"error":{"code":"context_length_exceeded","type":"billing_error"}}`), false},
		"a 400 with the input beside":  {respond(400, `{"error":{"message":"bad input","input":"insufficient_quota; prompt is too long"}}`), false},
		"an overflow behind a gateway": {respond(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long: 9 > 8\"}}"}}}`), true},
		"moderation":                   {complain(403, "input was flagged by moderation"), false},
		"a content filter":             {stream(delta(`"content":"par"`), finish("content_filter"), done), false},
		"a refusal":                    {stream(delta(`"refusal":"no"`), finish("stop"), done), false},
		"OpenAI's code":                {respond(400, `{"error":{"code":"context_length_exceeded"}}`), true},
		"vLLM":                         {respond(400, `{"object":"error","message":"This model's maximum context length is 4096 tokens."}`), true},
		"DashScope":                    {complain(400, "Range of input length should be [1, 30720]"), true},
		"llama.cpp, as 500":            {respond(500, `{"error":{"type":"exceed_context_size_error"}}`), true},
		"Anthropic":                    {complain(400, "prompt is too long: 210000 tokens > 200000 maximum"), true},
		"Ollama":                       {respond(500, `{"error":"no user query found in messages"}`), true},
		"413":                          {respond(413, "<html>"), true},
		"inside a stream":              {stream(`{"error":{"message":"Your input exceeds the context window"}}`), true},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, tc.response)
			_, err := e.ask(t, Request{})
			equal(t, "overflow", as[*Rejection](t, err).Overflow, tc.overflow)
			equal(t, "requests", e.count(), 1)
		})
	}
}

func TestAMalformedCallIsTheModelsSlip(t *testing.T) {
	for name, response := range map[string]http.HandlerFunc{
		"Groq":              respond(400, `{"error":{"message":"Failed","type":"invalid_request_error","code":"tool_use_failed","failed_generation":"rate limit"}}`),
		"Groq, in a stream": respond(200, events(delta(`"reasoning":"hm"`))+"event: error\n"+events(`{"error":{"code":"tool_use_failed","status_code":400}}`)),
		"Ollama":            complain(500, `error parsing tool call: raw='{"content":"throw new Error('Insufficient balance')"}]', err=invalid character`),
		"llama.cpp":         complain(500, "Failed to parse tool call arguments as JSON: parse error"),
		"Gemini":            stream(finish("function_call_filter: MALFORMED_FUNCTION_CALL"), done),
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, response)
			_, err := e.ask(t, Request{RequireTool: true})
			equal(t, "malformed", as[*Rejection](t, err).Malformed, true)
			equal(t, "requests", e.count(), 1)
		})
	}
}

func TestEndlessRepliesEndAtTheCap(t *testing.T) {
	long := strings.Repeat("x", 256<<10)
	for name, tc := range map[string]struct {
		serve        func(*testing.T, ...http.HandlerFunc) *endpoint
		first, again string
	}{
		"reasoning_details": {serve, "ping", delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"` + long + `"}]`)},
		"empty details":     {serve, "ping", delta(`"reasoning_details":[` + strings.Repeat("{},", 1000) + `{}]`)},
		"a signature": {
			serveAnthropic, `{"type":"content_block_start","content_block":{"type":"thinking"}}`,
			`{"type":"content_block_delta","delta":{"signature":"` + long + `"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := tc.serve(t, func(w http.ResponseWriter, _ *http.Request) {
				_, err := io.WriteString(w, events(tc.first))
				for again := events(tc.again); err == nil; {
					_, err = io.WriteString(w, again)
				}
			})
			_, err := e.ask(t, Request{})
			equal(t, "names the cap", strings.Contains(as[*Rejection](t, err).Reason, "over 64 MiB"), true)
		})
	}
}

func TestAnAnnouncedWaitHoldsTheWholeEndpoint(t *testing.T) {
	for name, response := range map[string]http.HandlerFunc{
		"seconds":          respond(429, "", "Retry-After", "1800"),
		"a date":           respond(503, "", "Retry-After", time.Now().Add(30*time.Minute).UTC().Format(http.TimeFormat)),
		"Google's details": respond(429, `[{"error":{"code":429,"details":[{"retryDelay": "1800s"}]}}]`),
		"in the message":   complain(429, "Please try again in 30m0.5s."),
		"in words":         complain(429, "Please retry after 1800 seconds."),
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, response)
			for range 2 {
				halt := make(chan struct{})
				_, err := e.ask(t, Request{Halt: halt, Observe: func(a Activity) {
					if a.Waiting && strings.Contains(a.Text, "waiting until") {
						close(halt)
					}
				}})
				equal(t, "error", err, ErrHalted)
			}
			equal(t, "requests", e.count(), 1)
		})
	}
}

// drip sends an event every few milliseconds, n times, and then the rest.
func drip(event string, n int, rest string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < n && r.Context().Err() == nil; i++ {
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
			time.Sleep(5 * time.Millisecond)
		}
		_, _ = io.WriteString(w, rest)
	}
}

func TestKeepAlivesAreNotProgress(t *testing.T) {
	e := serve(t, drip(": alive\n\n"+events(delta(`"content":""`)), 1<<30, ""))
	_, err := e.ask(t, Request{Stall: 100 * time.Millisecond})
	if reason := as[*Rejection](t, err).Reason; !strings.Contains(reason, "stalled 3 times") {
		t.Errorf("reason = %q", reason)
	}
}

func TestReasoningAndArgumentsAreProgress(t *testing.T) {
	for _, event := range []string{delta(`"reasoning_content":"hm"`), call(`"index":0,"function":{"arguments":" "}`)} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			e := serve(t, drip(events(event), 300, events(finish("stop"), done)))
			e.answer(t, Request{Stall: time.Second})
			equal(t, "requests", e.count(), 1)
		})
	}
}

func TestAStreamLeftOpenAfterItsEndIsAnAnswer(t *testing.T) {
	e := serve(t, drip(events(delta(`"content":"ok"`), done), 1<<30, ""))
	equal(t, "text", e.answer(t, Request{}).Text, "ok")
}

func TestAdmitStopsARetry(t *testing.T) {
	e := serve(t, complain(500, "oops"))
	spent := errors.New("spent")
	_, err := e.ask(t, Request{Admit: func(context.Context) error {
		if e.count() == 2 {
			return spent
		}
		return nil
	}})
	equal(t, "error", err, spent)
}
