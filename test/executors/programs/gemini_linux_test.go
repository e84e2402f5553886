//go:build full

package programs

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/internal/scripted"
)

var gemini = program{
	name: "gemini", model: "gemini-3.5-flash-lite", modelID: "gemini-3.5-flash-lite",
	signIn: func(r *rig) {
		server := httptest.NewServer(http.HandlerFunc(r.serveGemini))
		r.t.Cleanup(server.Close)
		r.Setenv("GEMINI_API_KEY", "geminis-own-key")
		r.Setenv("GOOGLE_GEMINI_BASE_URL", server.URL)
		r.Write(filepath.Join(r.Home, ".gemini", "settings.json"),
			`{"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}}}`)
	},
	run: qwen.run, read: qwen.read, write: qwen.write,
	limit: scripted.Reply{Status: http.StatusTooManyRequests, Text: "You have exhausted your daily quota on this model."},
}

// serveGemini gives the rig's replies in the form of Gemini's API, which Skein itself does not speak.
func (r *rig) serveGemini(w http.ResponseWriter, call *http.Request) {
	body, _ := io.ReadAll(call.Body)
	request := &scripted.Request{Body: body, Model: call.URL.Path}
	for _, name := range gjson.GetBytes(body, "tools.0.functionDeclarations.#.name").Array() {
		request.Tools = append(request.Tools, scripted.Tool{Name: name.Str})
	}
	for _, name := range gjson.GetBytes(body, "contents.#.parts.#.functionCall.name|@flatten").Array() {
		request.Messages = append(request.Messages, scripted.Message{Calls: []scripted.Call{{Name: name.Str}}})
	}
	reply := r.answer(request)
	switch {
	case reply.Hang:
		<-call.Context().Done()
		return
	case reply.Status != 0:
		quota := object{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []object{{"quotaId": "RequestsPerDay"}}}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"code": reply.Status, "message": reply.Text, "details": []object{quota}}})
		return
	}
	part := object{"text": reply.Text}
	for _, made := range reply.Calls {
		part = object{"functionCall": object{"name": made.Name, "args": json.RawMessage(made.Arguments)}}
	}
	event, _ := json.Marshal(object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
	})
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
}
