// Package fold derives the Session Workflow from a session's events. It reads no
// clock and does no I/O, and the work for one event depends on the size of the
// plan, never on the length of the session.
package fold

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// View is the state of the fold. It keeps the events that it is given, which must not change afterwards.
type View struct {
	tasks *tasks
	// latest belongs to the last snapshot, and shown to the last marked one. Often they are the same.
	latest, shown *roster
	snapshot      sessionevent.Plan
	// superseded: the last snapshot is not marked.
	superseded bool
	// settled is the last plan that was shown without awaiting approval. The view returns to it when a later one is sent back.
	settled struct {
		roster   *roster
		snapshot sessionevent.Plan
	}
	// inTurn: a turn is under way. turnOnPlan: it has written the list or launched an agent.
	inTurn, turnOnPlan bool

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
	switch p := sessionevent.Decode(event).(type) {
	case sessionevent.Plan:
		v.applySnapshot(p)
	case sessionevent.PlanApproved:
		if v.shown != nil && v.shown.planID == p.Revision.GetPlanId() {
			v.snapshot.Approval = sessionevent.Approved
			v.settled.roster, v.settled.snapshot = v.shown, v.snapshot
		}
	case sessionevent.PlanRejected:
		v.show(v.settled.roster, v.settled.snapshot)
	case sessionevent.TurnStarted:
		v.inTurn, v.turnOnPlan = true, false
	case sessionevent.TurnEnded:
		// A queued prompt that is dropped ends too, but only together with the turn before it.
		v.inTurn, v.turnOnPlan = false, false
	case sessionevent.UserMessage:
		if v.latest != nil {
			v.latest.closeIfDone()
		}
	case sessionevent.CallStarted:
		if v.latest != nil && p.Tool == rules.ToolAgent {
			v.turnOnPlan = v.inTurn
			v.latest.closeIfDone()
			// A model may use an id again, and the updates that follow are then the new call's.
			v.eachRoster(func(r *roster) { delete(r.byCall, p.ID) })
			v.latest.addCall(event, p.Call, v.snapshot.Approval == sessionevent.AwaitsApproval)
		}
	case sessionevent.CallUpdated:
		if p.Tool == rules.ToolAgent {
			v.eachRoster(func(r *roster) { r.updateCall(p.Call) })
		}
	case sessionevent.TaskChanged:
		if p.Task.GetKind() == sessionevent.TaskAgent {
			task := v.tasks.put(p.Task)
			v.eachRoster(func(r *roster) { r.taskChanged(task) })
		}
	case sessionevent.ArtifactChanged:
		v.applyArtifact(p.Artifact)
	}
}

func (v *View) applySnapshot(snapshot sessionevent.Plan) {
	// A plan that gains or loses steps after approval keeps its agents, even under a new id.
	amended := snapshot.Approval == sessionevent.Changed && v.latest == v.shown
	if v.latest == nil || v.latest.planID != snapshot.ID && !amended {
		v.latest = newRoster(v.tasks)
	}
	v.latest.planID = snapshot.ID
	v.latest.done = !slices.ContainsFunc(snapshot.Entries, func(e *sessionv1.PlanEntry) bool { return !completed(e) })
	if v.superseded = !snapshot.Tracked; v.superseded {
		return
	}
	v.turnOnPlan = v.inTurn
	v.show(v.latest, snapshot)
	if snapshot.Approval != sessionevent.AwaitsApproval {
		v.settled.roster, v.settled.snapshot = v.latest, snapshot
	}
}

// show takes a nil roster for no plan.
func (v *View) show(agents *roster, snapshot sessionevent.Plan) {
	v.whole = v.whole || v.shown != agents || len(snapshot.Entries) == 0 || len(v.snapshot.Entries) == 0
	v.shown, v.snapshot = agents, snapshot
	if agents != nil {
		agents.setSteps(snapshot.Entries)
	}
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

// eachRoster visits the rosters that can still be shown.
func (v *View) eachRoster(visit func(*roster)) {
	all := []*roster{v.latest, v.shown, v.settled.roster}
	for i, r := range all {
		if r != nil && !slices.Contains(all[:i], r) {
			visit(r)
		}
	}
}

// Changes gives what changed since it was last called, or nil if nothing did. The first call gives the whole view.
func (v *View) Changes() *projectionv1.WatchWorkflowResponse {
	changes := &projectionv1.WatchWorkflowResponse{Whole: v.whole}
	if len(v.snapshot.Entries) > 0 {
		plan := describePlan(v.snapshot, v.shown, v.turnOnPlan && !v.superseded)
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
