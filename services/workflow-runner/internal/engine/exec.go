package engine

import (
	"cmp"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// execValue is what the script's exec() gives.
type execValue struct {
	ExitCode int    `json:"exitCode"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	TimedOut bool   `json:"timedOut,omitempty"`
}

func (v execValue) encode() string {
	encoded, _ := json.Marshal(v) // numbers and strings always encode
	return string(encoded)
}

func (a *Attempt) runExec(c *call) {
	a.mu.Lock()
	if a.setup.DryRun {
		a.makeUp(c, execValue{}.encode())
		a.mu.Unlock()
		return
	}
	a.mu.Unlock()

	action, run := tools.Exec(a.kit.Env(a.setup.Snapshot.GetWorkspace()), c.script.GetExec())
	grant, err := a.authorize(a.ctx, c.view, action)
	if err != nil {
		return
	}
	// The record starts with its write, so that an open record which wrote is always a command that was cut off.
	a.mu.Lock()
	a.start(c)
	if refusal := grant.Refusal; refusal != nil {
		a.keepRefusal(c, refusal)
		telemetry.ToolRefused(a.ctx, "exec", "")
		a.throw(c, "the command was refused: "+refusal.GetReason())
	} else if grant.Writes {
		a.wrote(c)
	}
	a.mu.Unlock()
	if grant.Refusal != nil || grant.Writes && a.journal.Sync(a.ctx) != nil {
		return
	}

	ctx, span := telemetry.StartTool(a.ctx, "exec", "")
	result, err := run(ctx)
	span.End(err != nil || result.ExitCode != 0, a.ctx.Err())

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.ctx.Err() != nil && err != nil:
	case err != nil:
		a.throw(c, err.Error())
	default:
		if grant.Writes {
			a.wrote(c)
		}
		a.journal.Message(c.record.GetId(), &agentv1.Message{
			Role: agentv1.Role_ROLE_TOOL, ToolName: "exec", Time: timestamppb.Now(), IsError: result.ExitCode != 0,
			Text: cmp.Or(result.Stdout+result.Stderr, "(no output)"),
		})
		a.finish(c, execValue{result.ExitCode, result.Stdout, result.Stderr, result.TimedOut}.encode())
	}
}

func (a *Attempt) throw(c *call, cause string) {
	a.failAs(c, cause, &scriptv1.Settlement{Rejection: "exec(): " + plaintext.Valid(cause)})
}

// failCutOff answers for a command whose end was never recorded. There is no model to judge whether it may run again.
func (a *Attempt) failCutOff(c *call) {
	a.throw(c, fmt.Sprintf("%q was cut off, so its outcome is unknown; to run it again, resume with --fresh %q", c.view.GetPrompt(), c.view.GetLabel()))
}
