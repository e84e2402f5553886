package agent

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/proc"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// replacedHost lost its work after the start of a command was recorded.
type replacedHost struct{ *bench }

func (replacedHost) MayStart(context.Context) error { return ErrHalted }

func TestAReplacedHostStartsNoRecordedCommand(t *testing.T) {
	b, trace := newBench(t), filepath.Join(t.TempDir(), "ran")
	run := func(ctx context.Context) (tools.Result, error) {
		process, err := proc.Start(ctx, proc.Spec{Argv: []string{"/bin/sh", "-c", `: >"$0"`, trace}})
		if err == nil {
			process.Wait()
		}
		return tools.Result{}, err
	}
	b.spec.Tools = append(b.spec.Tools, tools.Typed("writer", "", `{"type":"object"}`, func(*tools.Env, struct{}) (*tools.Call, error) {
		return &tools.Call{Action: &agentv1.Action{Tool: "writer", Kind: agentv1.ActionKind_ACTION_KIND_COMMAND}, Run: run}, nil
	}))
	b.On("task", use("writer"), scripted.Say("done"))

	if _, err := Run(t.Context(), b.spec, b.messages, replacedHost{b}); !errors.Is(err, ErrHalted) {
		t.Errorf("the agent ended with %v; want it halted", err)
	}
	equal(t, "whether the command ran", fspath.Exists(trace), false)
}
