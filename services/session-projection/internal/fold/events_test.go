package fold_test

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session-projection/internal/fold"
)

type event = *sessionv1.Event

func update(u *sessionv1.Update) event {
	return &sessionv1.Event{Type: "session_update", Data: &sessionv1.EventData{Update: u}}
}

// list is an ordinary snapshot. A todo reads "id[:status][<dependency,...]".
func list(planID string, todos ...string) event {
	u := &sessionv1.Update{SessionUpdate: "plan", Meta: &sessionv1.Meta{QwenTodoPlan: &sessionv1.PlanRef{Id: planID}}}
	for _, todo := range todos {
		head, edges, _ := strings.Cut(todo, "<")
		id, status, given := strings.Cut(head, ":")
		if !given {
			status = "pending"
		}
		ref := &sessionv1.TodoRef{Id: id, BlockedBy: strings.FieldsFunc(edges, func(r rune) bool { return r == ',' })}
		u.Entries = append(u.Entries, &sessionv1.PlanEntry{Content: "Do " + id, Status: status, Meta: &sessionv1.PlanEntryMeta{QwenTodo: ref}})
	}
	return update(u)
}

func marked(planID, approval string, todos ...string) event {
	e := list(planID, todos...)
	e.Data.Update.Meta.QwenSessionWorkflow, e.Data.Update.Meta.PlanApproval = true, approval
	return e
}

func plan(planID string, todos ...string) event { return marked(planID, "approved", todos...) }

func approved(planID string) event {
	return &sessionv1.Event{Type: "plan_approved", Data: &sessionv1.EventData{Revision: &sessionv1.Revision{PlanId: planID}}}
}

func rejected() event   { return sessionevent.New(sessionevent.PlanRejected{}) }
func turnStarts() event { return sessionevent.New(sessionevent.TurnStarted{}) }
func turnEnds() event   { return sessionevent.New(sessionevent.TurnEnded{}) }

func refused(id string) event {
	e := callBecomes(id, "failed", "")
	e.Data.Update.Meta.Refused = true
	return e
}

func endingAt(end float64, task event) event {
	task.Data.Task.EndTime = &end
	return task
}

func userMessage() event { return update(&sessionv1.Update{SessionUpdate: "user_message_chunk"}) }

func call(id, todoID string) event {
	return update(&sessionv1.Update{SessionUpdate: "tool_call", ToolCallId: id, Title: id, Status: "pending", Meta: &sessionv1.Meta{ToolName: "agent", TodoId: todoID}})
}

func callBecomes(id, status, taskID string) event {
	return update(&sessionv1.Update{
		SessionUpdate: "tool_call_update", ToolCallId: id, Status: status, Meta: &sessionv1.Meta{ToolName: "agent", TaskId: taskID},
		ToolContent: []*sessionv1.ToolContent{{Content: &sessionv1.ContentBlock{Text: "the call " + status}}},
	})
}

// task is the task of a call, whose id is the call's after "t".
func task(callID, status string, start float64) event {
	t := &sessionv1.Task{Kind: "agent", Id: "t" + callID, ToolUseId: &callID, Description: callID, Status: status, StartTime: start, Prompt: "long"}
	if status == "failed" {
		t.Error = proto.String(callID + " broke")
	}
	return &sessionv1.Event{Type: "task_changed", Data: &sessionv1.EventData{Task: t}}
}

func child(parentCallID, callID, status string, start float64) event {
	e := task(callID, status, start)
	e.Data.Task.ParentAgentId = proto.String("t" + parentCallID)
	return e
}

func artifact(id, title string) event {
	return &sessionv1.Event{Type: "artifact_changed", Data: &sessionv1.EventData{Artifact: &sessionv1.Artifact{Id: id, Title: title}}}
}

// numbered gives the stored events their ids, as the session service does.
func numbered(events []event) []event {
	for i, e := range events {
		if e.Type != "task_changed" {
			e.Id = uint32(i + 1)
		}
	}
	return events
}

func open(events []event) (*fold.View, *projectionv1.WatchWorkflowResponse) {
	view := fold.New()
	for _, e := range events {
		view.Apply(e)
	}
	return view, view.Changes()
}

func word(value fmt.Stringer) string {
	return strings.ToLower(strings.SplitN(value.String(), "_", 3)[2])
}

// sketch reads "state progress [default step] | step=status ... | agent@step=status ...", with ! for attention.
func sketch(view *projectionv1.WatchWorkflowResponse) string {
	p := view.Plan
	if p == nil {
		return "no plan"
	}
	text := fmt.Sprintf("%s %d%% [%s] |", word(p.State), p.ProgressPercent, p.DefaultStepId)
	for _, step := range p.Steps {
		text += fmt.Sprintf(" %s=%s", step.Id, word(step.Status))
		if step.NeedsAttention {
			text += "!"
		}
	}
	text += " |"
	for _, agent := range view.Agents {
		text += fmt.Sprintf(" %s@%s=%s", agent.Title, agent.StepId, word(agent.Status))
	}
	return text
}
