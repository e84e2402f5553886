package agent

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// bench is an agent's surroundings: a scripted model, and a host that keeps a diary.
type bench struct {
	*scriptedtest.Model
	t         *testing.T
	spec      Spec
	authorize func(context.Context, *agentv1.Action) (Grant, error)
	observe   func(Activity)

	mu       sync.Mutex
	messages []*agentv1.Message
	diary    []string
}

func newBench(t *testing.T) *bench {
	b := &bench{Model: scriptedtest.New(t), t: t}
	pool := model.NewPool()
	pool.Patience.Backoff = time.Millisecond
	t.Cleanup(pool.Close)
	b.spec = Spec{Model: pool.Client(b.Config().Models[0]), Env: &tools.Env{}}
	b.tool("read", func(context.Context) (tools.Result, error) { return tools.Result{Text: "contents"}, nil })
	b.tool("write", func(context.Context) (tools.Result, error) { return tools.Result{Text: "written"}, nil })
	b.say("task")
	return b
}

// tool adds a tool. Those whose names start with "write" write, and the others are concurrent.
func (b *bench) tool(name string, run func(context.Context) (tools.Result, error)) {
	b.spec.Tools = append(b.spec.Tools, tools.Typed(name, name, `{"type":"object"}`, func(*tools.Env, struct{}) (*tools.Call, error) {
		return &tools.Call{
			Action: &agentv1.Action{Tool: name}, Concurrent: !strings.HasPrefix(name, "write"),
			Run: func(ctx context.Context) (tools.Result, error) {
				b.record("run:" + name)
				return run(ctx)
			},
		}, nil
	}))
}

func (b *bench) schema(text string) {
	var err error
	if b.spec.Schema, err = CompileSchema(text); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) say(text string) {
	b.messages = append(b.messages, &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: text})
}

func (b *bench) try() (Outcome, error) { return Run(b.t.Context(), b.spec, b.messages, b) }

func (b *bench) run() Outcome {
	b.t.Helper()
	outcome, err := b.try()
	if err != nil {
		b.t.Fatal(err)
	}
	return outcome
}

func (b *bench) record(event string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.diary = append(b.diary, event)
}

func (b *bench) story() string { return strings.Join(b.diary, " ") }

func (b *bench) last() *scripted.Request {
	requests := b.Requests("")
	return requests[len(requests)-1]
}

func (b *bench) Append(m *agentv1.Message) {
	b.messages = append(b.messages, m)
	b.record(strings.ToLower(strings.TrimPrefix(m.Role.String(), "ROLE_")))
}

func (b *bench) Commit(_ context.Context, sync bool) error {
	b.record(map[bool]string{false: "COMMIT", true: "SYNC"}[sync])
	return nil
}

func (b *bench) Admit(context.Context) error {
	b.record("ask")
	return nil
}

func (b *bench) Authorize(ctx context.Context, _ *agentv1.ToolCall, action *agentv1.Action) (Grant, error) {
	if b.authorize != nil {
		return b.authorize(ctx, action)
	}
	return Grant{Writes: strings.HasPrefix(action.Tool, "write")}, nil
}

func (b *bench) Observe(activity Activity) {
	if b.observe != nil {
		b.observe(activity)
	}
}

// use calls tools, with no arguments, in one turn.
func use(names ...string) (reply scripted.Reply) {
	for _, name := range names {
		reply.Calls = append(reply.Calls, scripted.NewCall(name, "{}"))
	}
	return reply
}

func cutOff(delta string) scripted.Reply {
	return scripted.Reply{Raw: `data: {"choices":[{"delta":` + delta + `,"finish_reason":"length"}]}`}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}
