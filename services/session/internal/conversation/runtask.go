package conversation

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	recentLogs   = 100
	recentEvents = 1000
)

// millis gives 0 for no time.
func millis(t *timestamppb.Timestamp) float64 {
	if t == nil {
		return 0
	}
	return float64(t.AsTime().UnixMilli())
}

// runStatus counts a run that was cut off as paused: a resume takes either up.
func runStatus(run *runnerv1.Run) string {
	if run.Status == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
		return "paused"
	}
	return plaintext.EnumWord(run.GetStatus())
}

// RunTask shows a run's summary as a task.
func RunTask(run *runnerv1.Run) *sessionv1.Task {
	agents, origin := run.Agents, run.Origin
	task := &sessionv1.Task{
		Kind: "workflow", Id: run.Id, Label: run.Name, Description: cmp.Or(run.Meta.GetDescription(), run.Name), Status: runStatus(run),
		StartTime: millis(run.AttemptTime), EndTime: optional(millis(run.EndTime)), Error: optional(run.Error),
		ToolUseId: optional(origin.GetToolCallId()), IsBackgrounded: origin.GetBackground(),
		WorkflowName: optional(run.ResumeName), SourceRunId: optional(run.SourceRunId), CurrentPhase: run.CurrentPhase,
		AgentsDispatched: agents.GetDispatched(), AgentsCompleted: agents.GetCompleted() + agents.GetCached(),
		TokensSpent: float64(run.Usage.GetOutputTokens()), TokenBudgetTotal: optional(float64(run.Budget)), PendingApprovalCount: int32(len(run.Requests)),
	}
	task.RuntimeMs = cmp.Or(task.GetEndTime(), Now()) - task.StartTime
	if ref := origin.GetSourceRef(); ref != nil {
		task.SourceRef = &sessionv1.SourceRef{Id: ref.Id, Revision: ref.Revision}
	}
	task.StartMode = optional(map[runnerv1.StartMode]string{runnerv1.StartMode_START_MODE_RETRY: "retry", runnerv1.StartMode_START_MODE_RERUN: "rerun"}[run.StartMode])
	for i, phase := range run.Phases {
		task.PhaseVisits = append(task.PhaseVisits, &sessionv1.PhaseVisit{
			Id: fmt.Sprint("phase-", i+1), Index: int32(i), Title: phase.Title, StartedAt: millis(phase.StartTime), EndedAt: optional(millis(phase.EndTime)),
		})
	}
	return task
}

func detailedTask(whole *runnerv1.GetRunViewResponse) *sessionv1.Task {
	task := RunTask(whole.Run)
	happened := func(id, kind string, at float64, dispatchID, text string) {
		if at > 0 {
			task.Events = append(task.Events, &sessionv1.TaskEvent{Id: id, Type: kind, At: at, DispatchId: optional(dispatchID), Message: optional(text)})
		}
	}
	phaseIDs := map[string]string{}
	for _, visit := range task.PhaseVisits {
		phaseIDs[visit.Title] = visit.Id
		happened(visit.Id, "phase-started", visit.StartedAt, "", visit.Title)
	}
	for _, call := range whole.Calls {
		d := dispatch(call, phaseIDs[call.Phase])
		task.Dispatches = append(task.Dispatches, d)
		step := func(name string, at float64) { happened(d.Id+"-"+name, "dispatch-"+name, at, d.Id, "") }
		step("queued", d.QueuedAt)
		if call.Status == runnerv1.CallStatus_CALL_STATUS_CACHED {
			step(d.Status, d.QueuedAt) // its other times are those of the attempt that ran it
			continue
		}
		step("started", d.GetStartedAt())
		step(d.Status, d.GetEndedAt())
	}
	for i := max(0, len(whole.Logs)-recentLogs); i < len(whole.Logs); i++ {
		line := whole.Logs[i]
		task.RecentLogs = append(task.RecentLogs, line.Text)
		happened(fmt.Sprint("log-", i+1), "log", millis(line.Time), "", line.Text)
	}
	slices.SortStableFunc(task.Events, func(a, b *sessionv1.TaskEvent) int { return cmp.Compare(a.At, b.At) })
	task.Events = task.Events[max(0, len(task.Events)-recentEvents):]
	return task
}

func dispatch(call *runnerv1.Call, phaseID string) *sessionv1.Dispatch {
	name := func(id uint32) string { return fmt.Sprint("dispatch-", id) }
	d := &sessionv1.Dispatch{
		Id: name(call.Id), PhaseVisitId: phaseID, Label: call.Label, Prompt: call.Prompt,
		Status:   plaintext.EnumWord(call.Status),
		QueuedAt: millis(call.QueueTime), StartedAt: optional(millis(call.StartTime)), EndedAt: optional(millis(call.EndTime)),
		Error: optional(call.Error), StepId: optional(call.StepId),
	}
	for _, id := range call.DependsOn {
		d.DependsOn = append(d.DependsOn, name(id))
	}
	return d
}
