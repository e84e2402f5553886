package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Reply is what the model does with a request.
type Reply struct {
	Text      string
	Reasoning string
	Calls     []Call
	// Sources are the addresses that the provider's web search found, if the request has Search.
	Sources []string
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

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("scripted: %w", err))
	}
	return encoded
}

// body renders the reply to a request. serial makes call ids unique.
func (r Reply) body(p protocol, request *Request, serial int64) (contentType string, body []byte) {
	switch {
	case r.Raw != "":
		return "text/event-stream", []byte(r.Raw)
	case r.Status >= http.StatusBadRequest:
		return "application/json", encode(object{"error": object{"message": cmp.Or(r.Text, http.StatusText(r.Status))}})
	}
	r.Calls, r.Usage = slices.Clone(r.Calls), cmp.Or(r.Usage, &Usage{Input: 100, Output: 10})
	for i := range r.Calls {
		r.Calls[i].ID = cmp.Or(r.Calls[i].ID, fmt.Sprintf("call_%d_%d", serial, i))
	}
	return "text/event-stream", p.render(r, request)
}

// events is a stream in which each event is named after its type.
type events []byte

func (e *events) add(kind string, members object) {
	members["type"] = kind
	*e = fmt.Appendf(*e, "event: %s\ndata: %s\n\n", kind, encode(members))
}

// seal stands for the signature or the encrypted form of a model's reasoning.
func seal(reasoning string) string { return "sealed:" + reasoning }

func (r Reply) sources() []object {
	sources := make([]object, len(r.Sources))
	for i, address := range r.Sources {
		sources[i] = object{"url": address}
	}
	return sources
}
