package turns

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/calls"
)

// runShell runs a command that the person typed, with no request to the model, which learns of it at the next turn.
func (r *response) runShell(p Prompt) error {
	arguments, prepared, problem := r.prepareShell(p.Text)
	call := r.recorder.StartCommandCall(rules.ToolShell, arguments)
	if problem != nil {
		r.recorder.EndCommandCall(p.asTyped(), toolMessage(call.Id, call.Name, calls.Failure(problem.Error())))
		return r.ctx.Err()
	}
	result, err := r.shellResult(call, prepared)
	if err == nil {
		r.recorder.EndCommandCall(p.asTyped(), result)
	}
	return err
}

// prepareShell runs the command outside the sandbox, as the person's own shell would, unless the settings forbid that.
func (r *response) prepareShell(line string) (argumentsJSON string, prepared *tools.Call, err error) {
	all := tools.Builtin(false)
	shell := all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Definition().Name == rules.ToolShell })]
	for _, outside := range []bool{true, false} {
		argumentsJSON = fmt.Sprintf(`{"command":%s,"outside_sandbox":%t}`, plaintext.Quote(line), outside)
		prepared, err = shell.Prepare(r.toolEnv(), argumentsJSON)
		if err != nil || r.env.Policy.Decide(prepared.Action).Verdict != rules.Deny {
			break
		}
	}
	return argumentsJSON, prepared, err
}

func (r *response) shellResult(call *agentv1.ToolCall, prepared *tools.Call) (*agentv1.Message, error) {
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
