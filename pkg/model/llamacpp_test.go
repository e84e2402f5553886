package model

import (
	"errors"
	"io"
	"net/http"
	"testing"
)

func TestLlamaCppMustShowTheModelItsTools(t *testing.T) {
	answer := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Server", "llama.cpp")
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{\"content\":\"made up\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}
	template := func(prompt string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/apply-template" {
				t.Errorf("asked %s", r.URL.Path)
			}
			_, _ = io.WriteString(w, `{"prompt": "`+prompt+`"}`)
		}
	}
	withTools := Request{Tools: []Tool{{Name: "read_file", Parameters: []byte(`{"type": "object"}`)}}}

	dropping := serve(t, answer, answer, template("user: Hello"))
	dropping.answer(t, Request{})
	_, err := dropping.ask(t, withTools)
	if outage, ok := errors.AsType[*Outage](err); !ok || outage.Kind != NoTools {
		t.Errorf("with a template that drops tools: %v", err)
	}

	showing := serve(t, answer, template("tools: probe_tool user: Hello"), answer)
	showing.answer(t, withTools)
	showing.answer(t, withTools)
	if showing.count() != 3 {
		t.Errorf("%d requests, want two answers and one look at the template", showing.count())
	}
}
