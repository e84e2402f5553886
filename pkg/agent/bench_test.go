package agent

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// idleHost serves agents that call no tool.
type idleHost struct{ Host }

func (idleHost) Append(*agentv1.Message)     {}
func (idleHost) Admit(context.Context) error { return nil }
func (idleHost) Observe(Activity)            {}

// BenchmarkOneTurnAgent includes the server's side of the loopback exchange.
func BenchmarkOneTurnAgent(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"ok"}}]}

data: {"choices":[{"delta":{},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":2000,"completion_tokens":1}}

data: [DONE]

`)
	}))
	defer server.Close()
	snapshot := &configv1.Snapshot{
		Workspace: b.TempDir(), Limits: &configv1.Limits{AgentMaxMinutes: 60, StallSeconds: 180},
		Models: &configv1.Models{DefaultModel: "m", Models: []*configv1.Model{{Id: "m", BaseUrl: server.URL}}},
	}
	kit := NewKit(snapshot, model.NewPool(), rules.New(snapshot))
	defer kit.Close()
	history := []*agentv1.Message{{Role: agentv1.Role_ROLE_USER, Text: "task"}}
	b.ReportAllocs()
	for b.Loop() {
		spec, _, err := kit.Subagent(b.Context(), &scriptv1.Agent{})
		if err != nil {
			b.Fatal(err)
		}
		if outcome, err := Run(b.Context(), spec, history, idleHost{}); err != nil || outcome.Text != "ok" {
			b.Fatal(outcome, err)
		}
	}
}
