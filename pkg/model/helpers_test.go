package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const testKey = "sk-very-secret"

// endpoint gives its responses in order, repeats the last, and records what it was sent.
type endpoint struct {
	*httptest.Server
	config *configv1.Model
	pool   *Pool

	mu       sync.Mutex
	bodies   []gjson.Result
	requests []*http.Request
}

func serve(t *testing.T, responses ...http.HandlerFunc) *endpoint {
	t.Helper()
	e := &endpoint{pool: NewPool()}
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !gjson.ValidBytes(body) {
			t.Errorf("the request is not JSON: %s", body)
		}
		e.mu.Lock()
		e.bodies, e.requests = append(e.bodies, gjson.ParseBytes(body)), append(e.requests, r)
		respond := responses[min(len(e.bodies), len(responses))-1]
		e.mu.Unlock()
		respond(w, r)
	}))
	t.Cleanup(e.Close)
	t.Cleanup(e.pool.Close)
	e.pool.Patience = Patience{Backoff: time.Millisecond, Reset: time.Hour}
	e.config = &configv1.Model{Id: "m", BaseUrl: e.URL + "/v1", ApiKey: testKey}
	return e
}

func (e *endpoint) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.bodies)
}

// sent reads a field of the nth request, counted from 0.
func (e *endpoint) sent(n int, path string) gjson.Result {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bodies[n].Get(path)
}

// ask uses a new client each time, as a resumed agent would.
func (e *endpoint) ask(t *testing.T, r Request) (Turn, error) {
	if r.Messages == nil {
		r.Messages = []*agentv1.Message{user("hello")}
	}
	return e.pool.Client(e.config).Begin().Ask(t.Context(), &r)
}

func (e *endpoint) answer(t *testing.T, r Request) *agentv1.Message {
	t.Helper()
	turn, err := e.ask(t, r)
	if err != nil {
		t.Fatal(err)
	}
	return turn.Message
}

func user(text string) *agentv1.Message {
	return &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: text}
}

// after is a conversation in which each of the turn's calls has been answered.
func after(turn *agentv1.Message) []*agentv1.Message {
	messages := []*agentv1.Message{user("hello"), turn}
	for _, call := range turn.ToolCalls {
		messages = append(messages, &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, ToolCallId: call.Id, Text: "done"})
	}
	return messages
}

func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func stream(data ...string) http.HandlerFunc { return respond(http.StatusOK, events(data...)) }

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

func call(fields string) string { return delta(`"tool_calls":[{` + fields + `}]`) }

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func complain(status int, message string) http.HandlerFunc {
	return respond(status, `{"error":{"message":`+string(wire.Marshal(message))+`}}`)
}

const done = "[DONE]"

func sayOK() http.HandlerFunc { return stream(delta(`"content":"ok"`), finish("stop"), done) }

func as[T error](t *testing.T, err error) T {
	t.Helper()
	typed, ok := errors.AsType[T](err)
	if !ok {
		t.Fatalf("error = %v, want a %T", err, typed)
	}
	return typed
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateErrors()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
