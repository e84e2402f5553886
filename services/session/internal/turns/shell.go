package turns

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/calls"
)

// runShell runs a command that the person typed, with no request to the model, which learns of it at the next turn.
func (r *response) runShell(p Prompt) error {
	call := r.recorder.StartCommandCall(rules.ToolShell, `{"command":`+plaintext.Quote(p.Text)+`}`)
	result, err := r.shellResult(call)
	if err == nil {
		r.recorder.EndCommandCall(p.asTyped(), result)
	}
	return err
}

func (r *response) shellResult(call *agentv1.ToolCall) (*agentv1.Message, error) {
	all := tools.Builtin(false)
	shell := all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Definition().Name == rules.ToolShell })]
	// An approved command runs outside the sandbox, and typing one approves it.
	arguments := call.ArgumentsJson
	if snapshot := r.env.Snapshot; !snapshot.Member && snapshot.GetSandbox().GetMode() == rules.SandboxAuto {
		arguments = strings.TrimSuffix(arguments, "}") + `,"outside_sandbox":true}`
	}
	prepared, err := shell.Prepare(r.toolEnv(), arguments)
	if err != nil {
		return toolMessage(call.Id, call.Name, calls.Failure(err.Error())), r.ctx.Err()
	}
	// Typing a command approves it, but a server's member may not approve everything, and is asked as usual.
	authorize := r.recorder.AuthorizeTyped
	if r.env.Snapshot.Member {
		authorize = r.recorder.Authorize
	}
	grant, err := authorize(r.ctx, call, prepared.Action)
	if err != nil {
		return nil, err
	}
	if grant.Refusal != nil {
		return refusedMessage(call, "command", grant.Refusal), nil
	}
	if err := r.recorder.Commit(r.ctx, grant.Writes); err != nil {
		return nil, err
	}
	result, err := prepared.Run(tools.WithCallID(r.ctx, call.Id))
	return toolMessage(call.Id, call.Name, result), cmp.Or(err, r.ctx.Err())
}
