package fold

import (
	"slices"

	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func todoID(entry *sessionv1.PlanEntry) string { return entry.GetMeta().GetQwenTodo().GetId() }

func completed(entry *sessionv1.PlanEntry) bool { return entry.GetStatus() == "completed" }

var approvals = map[sessionevent.Approval]projectionv1.PlanApproval{
	sessionevent.AwaitsApproval: projectionv1.PlanApproval_PLAN_APPROVAL_PENDING,
	sessionevent.Approved:       projectionv1.PlanApproval_PLAN_APPROVAL_APPROVED,
	sessionevent.Changed:        projectionv1.PlanApproval_PLAN_APPROVAL_CHANGED,
}

// describePlan joins a snapshot that has at least one todo with the totals of its agents.
// modelAtWork says that a turn is working on the plan; without that, a step that is marked in progress is not running.
func describePlan(snapshot sessionevent.Plan, roster *roster, modelAtWork bool) *projectionv1.Plan {
	entries := snapshot.Entries
	plan := &projectionv1.Plan{
		Id: snapshot.ID, SourceCallId: snapshot.CallID, Approval: approvals[snapshot.Approval], ActiveAgents: int32(roster.active),
	}
	graph := newGraph(entries)
	columns := graph.columns()
	for i, entry := range entries {
		step := &projectionv1.Step{Id: todoID(entry), Number: int32(i + 1), Text: entry.GetContent(), Column: columns[i]}
		blocked := false
		for _, other := range graph.dependencies[i] {
			step.DependsOn = append(step.DependsOn, todoID(entries[other]))
			blocked = blocked || !completed(entries[other])
		}
		for _, other := range graph.dependents[i] {
			step.Unblocks = append(step.Unblocks, todoID(entries[other]))
		}
		var agents stepAgents
		if linked := roster.byTodo[step.Id]; linked != nil && step.Id != "" {
			agents = *linked
		}
		step.Status = stepStatus(entry, blocked, agents)
		if agents.needsAttention() && step.Status != projectionv1.StepStatus_STEP_STATUS_COMPLETED {
			step.NeedsAttention, step.AttentionAgentId, step.AttentionError = true, agents.trouble.id, agents.trouble.problem()
			plan.AttentionSteps++
		}
		if completed(entry) {
			plan.CompletedSteps++
		}
		plan.Steps = append(plan.Steps, step)
	}
	plan.ProgressPercent = 100 * plan.CompletedSteps / int32(len(entries))
	plan.State, plan.DefaultStepId = planState(plan, modelAtWork), defaultStep(plan.Steps).Id
	return plan
}

func stepStatus(entry *sessionv1.PlanEntry, blocked bool, agents stepAgents) projectionv1.StepStatus {
	switch {
	case agents.running > 0:
		return projectionv1.StepStatus_STEP_STATUS_RUNNING
	case agents.paused > 0:
		return projectionv1.StepStatus_STEP_STATUS_PAUSED
	case completed(entry):
		return projectionv1.StepStatus_STEP_STATUS_COMPLETED
	case blocked:
		return projectionv1.StepStatus_STEP_STATUS_BLOCKED
	case entry.GetStatus() == "in_progress":
		return projectionv1.StepStatus_STEP_STATUS_IN_PROGRESS
	}
	return projectionv1.StepStatus_STEP_STATUS_READY
}

func underWay(step *projectionv1.Step) bool {
	return step.Status == projectionv1.StepStatus_STEP_STATUS_RUNNING || step.Status == projectionv1.StepStatus_STEP_STATUS_IN_PROGRESS
}

func unfinished(step *projectionv1.Step) bool {
	return step.Status != projectionv1.StepStatus_STEP_STATUS_COMPLETED
}

func planState(plan *projectionv1.Plan, modelAtWork bool) projectionv1.PlanState {
	switch {
	case plan.AttentionSteps > 0:
		return projectionv1.PlanState_PLAN_STATE_ATTENTION
	case plan.ActiveAgents > 0, modelAtWork && slices.ContainsFunc(plan.Steps, underWay):
		return projectionv1.PlanState_PLAN_STATE_RUNNING
	case int(plan.CompletedSteps) == len(plan.Steps):
		return projectionv1.PlanState_PLAN_STATE_COMPLETED
	}
	return projectionv1.PlanState_PLAN_STATE_WAITING
}

func defaultStep(steps []*projectionv1.Step) *projectionv1.Step {
	for _, wanted := range []func(*projectionv1.Step) bool{(*projectionv1.Step).GetNeedsAttention, underWay, unfinished} {
		if i := slices.IndexFunc(steps, wanted); i >= 0 {
			return steps[i]
		}
	}
	return steps[0]
}
