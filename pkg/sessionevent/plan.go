package sessionevent

import sessionv1 "github.com/skein/skein/proto/skein/session/v1"

// Approval is how a snapshot of the todo list stands to the plan that a person approves.
type Approval string

// The states of approval. A list that is not part of a Session Workflow has none.
const (
	AwaitsApproval Approval = "pending"
	Approved       Approval = "approved"
	// Changed means that ids, text or edges differ from what was approved.
	Changed Approval = "changed"
)

// Plan is the whole todo list, as one call of todo_write left it.
type Plan struct {
	ID, CallID string
	Entries    []*sessionv1.PlanEntry
	// Tracked means that the list belongs to a Session Workflow, and so has an Approval.
	Tracked  bool
	Approval Approval
}

func (p Plan) encode() *sessionv1.Event {
	return update(KindPlan, &sessionv1.Update{Entries: p.Entries, Meta: &sessionv1.Meta{
		QwenTodoPlan: &sessionv1.PlanRef{Id: p.ID}, QwenTranscript: &sessionv1.PlanSource{PlanToolCallId: p.CallID},
		QwenSessionWorkflow: p.Tracked, PlanApproval: string(p.Approval),
	}})
}

func decodePlan(u *sessionv1.Update) Plan {
	meta := u.GetMeta()
	return Plan{
		ID: meta.GetQwenTodoPlan().GetId(), CallID: meta.GetQwenTranscript().GetPlanToolCallId(), Entries: u.GetEntries(),
		Tracked: meta.GetQwenSessionWorkflow(), Approval: Approval(meta.GetPlanApproval()),
	}
}

// PlanApproved says that a person approved a revision of the list.
type PlanApproved struct{ Revision *sessionv1.Revision }

func (p PlanApproved) encode() *sessionv1.Event {
	return event(KindPlanApproved, &sessionv1.EventData{Revision: p.Revision})
}

// PlanRejected says that a person sent a revision back. Its steps are dropped.
type PlanRejected struct{ Revision *sessionv1.Revision }

func (p PlanRejected) encode() *sessionv1.Event {
	return event(KindPlanRejected, &sessionv1.EventData{Revision: p.Revision})
}
