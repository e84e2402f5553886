// Package fold derives the Session Workflow from a session's events. It reads no
// clock and does no I/O, and the work for one event depends on the size of the
// plan, never on the length of the session.
package fold

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// View is the state of the fold. It keeps the events that it is given, which must not change afterwards.
type View struct {
	tasks *tasks
	// latest belongs to the last snapshot, and shown to the last marked one. Often they are the same.
	latest, shown *crew
	snapshot      *sessionv1.Update
	approval      projectionv1.PlanApproval
	// superseded: the last snapshot is not marked.
	superseded bool

	deliverables     []*sessionv1.Artifact
	deliverableIndex map[string]int

	// What Changes has yet to report.
	whole               bool
	reported            *projectionv1.Plan
	changedDeliverables map[int]bool
}

// New returns the view of an empty session.
func New() *View {
	return &View{tasks: newTasks(), deliverableIndex: map[string]int{}, changedDeliverables: map[int]bool{}, whole: true}
}

// Apply takes in the next event. News of a task may come before or after that of its call.
func (v *View) Apply(event *sessionv1.Event) {
	data := event.GetData()
	switch event.GetType() {
	case "session_update":
		v.applyUpdate(event, data.GetUpdate())
	case "plan_approved":
		if v.shown != nil && v.shown.planID == data.GetRevision().GetPlanId() {
			v.approval = projectionv1.PlanApproval_PLAN_APPROVAL_APPROVED
		}
	case "task_changed":
		if data.GetTask().GetKind() == "agent" {
			task := v.tasks.put(data.GetTask())
			v.eachCrew(func(c *crew) { c.taskChanged(task) })
		}
	case "artifact_changed":
		v.applyArtifact(data.GetArtifact())
	}
}

func (v *View) applyUpdate(event *sessionv1.Event, update *sessionv1.Update) {
	switch kind := update.GetSessionUpdate(); {
	case kind == "plan":
		v.applySnapshot(update)
	case v.latest == nil:
	case kind == "user_message_chunk":
		v.latest.closeIfDone()
	case update.GetMeta().GetToolName() != "agent":
	case kind == "tool_call":
		v.latest.closeIfDone()
		// A model may use an id again, and the updates that follow are then the new call's.
		v.eachCrew(func(c *crew) { delete(c.byCall, update.GetToolCallId()) })
		v.latest.addCall(event, update)
	case kind == "tool_call_update":
		v.eachCrew(func(c *crew) { c.updateCall(update) })
	}
}

func (v *View) applySnapshot(update *sessionv1.Update) {
	meta, entries := update.GetMeta(), update.GetEntries()
	planID, approval := meta.GetQwenTodoPlan().GetId(), approvalNamed(meta.GetPlanApproval())
	// A plan that gains or loses steps after approval keeps its agents, even under a new id.
	amended := approval == projectionv1.PlanApproval_PLAN_APPROVAL_CHANGED && v.latest == v.shown
	if v.latest == nil || v.latest.planID != planID && !amended {
		v.latest = newCrew(v.tasks)
	}
	v.latest.planID = planID
	v.latest.done = !slices.ContainsFunc(entries, func(e *sessionv1.PlanEntry) bool { return !completed(e) })
	if v.superseded = !meta.GetQwenSessionWorkflow(); v.superseded {
		return
	}
	v.whole = v.whole || v.shown != v.latest || len(entries) == 0 || len(v.snapshot.GetEntries()) == 0
	v.shown, v.snapshot, v.approval = v.latest, update, approval
	v.shown.setSteps(entries)
}

func approvalNamed(name string) projectionv1.PlanApproval {
	switch name {
	case "pending":
		return projectionv1.PlanApproval_PLAN_APPROVAL_PENDING
	case "approved":
		return projectionv1.PlanApproval_PLAN_APPROVAL_APPROVED
	case "changed":
		return projectionv1.PlanApproval_PLAN_APPROVAL_CHANGED
	}
	return projectionv1.PlanApproval_PLAN_APPROVAL_UNSPECIFIED
}

func (v *View) applyArtifact(artifact *sessionv1.Artifact) {
	if artifact == nil {
		return
	}
	index, known := v.deliverableIndex[artifact.GetId()]
	if !known {
		index = len(v.deliverables)
		v.deliverableIndex[artifact.GetId()] = index
		v.deliverables = append(v.deliverables, nil)
	}
	v.deliverables[index] = artifact
	v.changedDeliverables[index] = true
}

// eachCrew visits the crews that can still be shown.
func (v *View) eachCrew(visit func(*crew)) {
	if v.latest != nil {
		visit(v.latest)
	}
	if v.shown != nil && v.shown != v.latest {
		visit(v.shown)
	}
}

// Changes gives what changed since it was last called, or nil if nothing did. The first call gives the whole view.
func (v *View) Changes() *projectionv1.WatchWorkflowResponse {
	changes := &projectionv1.WatchWorkflowResponse{Whole: v.whole}
	if len(v.snapshot.GetEntries()) > 0 {
		plan := describePlan(v.snapshot, v.approval, v.shown)
		plan.Superseded = v.superseded && int(plan.CompletedSteps) < len(plan.Steps)
		if v.whole || !proto.Equal(plan, v.reported) {
			changes.Plan, v.reported = plan, plan
		}
		changes.Agents = v.shown.report(v.whole)
		slices.SortStableFunc(changes.Agents, func(a, b *projectionv1.Agent) int { return cmp.Compare(b.StartTime, a.StartTime) })
	}
	if v.whole {
		changes.Deliverables = slices.Clone(v.deliverables)
	} else {
		for _, index := range slices.Sorted(maps.Keys(v.changedDeliverables)) {
			changes.Deliverables = append(changes.Deliverables, v.deliverables[index])
		}
	}
	// A new map, because walking a cleared one costs as much as it did at its fullest.
	v.whole, v.changedDeliverables = false, map[int]bool{}
	if !changes.Whole && changes.Plan == nil && len(changes.Agents)+len(changes.Deliverables) == 0 {
		return nil
	}
	return changes
}
