package recorder

import (
	"context"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// KeepJobs shows in the session what the sandbox blocks after the turn or the subagent has ended.
// The model hears of it at its next turn.
func (r *Recorder) KeepJobs(watch agent.JobWatch) {
	session := r.session
	session.WatchJobs(func(ctx context.Context) {
		watch(ctx, func(note *agentv1.Message) {
			id := uuid.NewString()
			summary := "Background command " + plaintext.Quote(note.Refusal.GetAction().GetSummary()) + " was blocked"
			text := launch.TaskNotification("command", id, "refused", summary, launch.Element("result", note.Text))
			session.Update(func(c *state.Change) {
				for _, event := range blockedJob(id, note) {
					c.Emit(event)
				}
				c.Notify(store.Notice{TaskID: id, Summary: summary, Text: text, Quiet: true})
			})
		})
	})
}

// blockedJob shows a refused call of its own, since the one that started the command has ended well.
func blockedJob(id string, note *agentv1.Message) []sessionevent.Payload {
	action := note.Refusal.GetAction()
	call := &agentv1.ToolCall{Id: id, Name: action.GetTool(), ArgumentsJson: "{}"}
	return []sessionevent.Payload{
		calls.Started(call),
		calls.Decided(call, action, sessionevent.CallPending),
		calls.Ended(&agentv1.Message{ToolCallId: id, ToolName: call.Name, Text: note.Text, Refusal: note.Refusal}),
	}
}
