package recorder

import (
	"context"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// Say shows the answer to one of the session's own commands. The model does not see it.
func (r *Recorder) Say(markdown string) {
	r.Emit(sessionevent.AgentText{MessageID: uuid.NewString(), Text: markdown})
}

// ReplaceHistory makes a summary all that the model sees of the conversation so far.
func (r *Recorder) ReplaceHistory(summary *agentv1.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.received(summary.Usage)
	r.Add(store.Batch{Rewrite: true, Messages: []*agentv1.Message{summary}})
}

// AuthorizeTyped is Authorize for a call that the person typed, and so has approved. What the policy denies stays refused.
func (r *Recorder) AuthorizeTyped(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	decision := r.Policy.Decide(action)
	if decision.Verdict != rules.Ask {
		return r.Authorize(ctx, call, action)
	}
	r.session.Update(func(c *state.Change) { c.Audit(ctx, audit.Approval(action, approval.Once.Word(""), "")) })
	r.Emit(calls.Decided(call, action, sessionevent.CallInProgress))
	return agent.Grant{Writes: decision.Writes}, nil
}

// StartCommandCall shows a call that the person's command makes in place of the model.
func (r *Recorder) StartCommandCall(tool, argumentsJSON string) *agentv1.ToolCall {
	call := &agentv1.ToolCall{Id: sessionevent.CommandCallPrefix + uuid.NewString(), Name: tool, ArgumentsJson: argumentsJSON}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, call)
	r.Emit(calls.Started(call))
	return call
}

// EndCommandCall shows that call's result, and tells the model of it in a user's message.
// A made-up turn of the model's would lack the signatures that some providers demand.
func (r *Recorder) EndCommandCall(typed string, result *agentv1.Message) {
	told := Message(agentv1.Role_ROLE_USER, "The user ran the command "+typed+"\n"+launch.Element("result", result.Text))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(result.ToolCallId)
	r.Add(store.Batch{Messages: []*agentv1.Message{told}}, calls.Ended(result))
}
