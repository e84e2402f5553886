package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Reply is what the model does with a request.
type Reply struct {
	Text      string
	Reasoning string
	Calls     []Call
	// Usage defaults to 100 tokens in and 10 out.
	Usage *Usage

	// Status, if it is an error, is sent with Text as the error's message.
	Status int
	Header map[string]string
	// Raw, if set, is the whole body.
	Raw string

	// The reply waits for Delay, then for Hold to be closed. With Hang it never comes.
	Delay time.Duration
	Hold  <-chan struct{}
	Hang  bool
}

// Call is a tool call. The server makes up a missing ID.
type Call struct {
	ID        string
	Name      string
	Arguments string
}

// Usage is the tokens that a reply reports.
type Usage struct{ Input, Cached, Output int64 }

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Use calls one tool. See NewCall.
func Use(tool string, arguments any) Reply { return Reply{Calls: []Call{NewCall(tool, arguments)}} }

// Structured gives a structured answer. See NewCall.
func Structured(answer any) Reply { return Use("structured_output", answer) }

// Fail answers with an HTTP error.
func Fail(status int) Reply { return Reply{Status: status} }

// NewCall takes a string as JSON text, and encodes any other arguments. It panics on what JSON cannot hold.
func NewCall(tool string, arguments any) Call {
	text, ok := arguments.(string)
	if !ok {
		text = string(encode(arguments))
	}
	return Call{Name: tool, Arguments: text}
}

type object = map[string]any

type wireCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("scripted: %w", err))
	}
	return encoded
}

// body renders the reply. serial makes call ids unique.
func (r Reply) body(serial int64) (contentType string, body []byte) {
	switch {
	case r.Raw != "":
		return "text/event-stream", []byte(r.Raw)
	case r.Status >= http.StatusBadRequest:
		return "application/json", encode(object{"error": object{"message": cmp.Or(r.Text, http.StatusText(r.Status))}})
	}

	delta, finish := object{"role": "assistant", "content": r.Text}, "stop"
	if r.Reasoning != "" {
		delta["reasoning_content"] = r.Reasoning
	}
	if len(r.Calls) > 0 {
		calls := make([]wireCall, len(r.Calls))
		for i, call := range r.Calls {
			calls[i] = wireCall{Index: i, ID: cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", serial, i))}
			calls[i].Function.Name, calls[i].Function.Arguments = call.Name, call.Arguments
		}
		delta["tool_calls"], finish = calls, "tool_calls"
	}
	usage := cmp.Or(r.Usage, &Usage{Input: 100, Output: 10})
	return "text/event-stream", fmt.Appendf(nil, `data: {"choices":[{"index":0,"delta":%s}]}

data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}]}

data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}

data: [DONE]

`, encode(delta), finish, usage.Input, usage.Output, usage.Cached)
}
