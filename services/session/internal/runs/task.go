package runs

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/state"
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

// Status gives a run's status as a task's. One that was cut off counts as paused, since a resume takes either up.
func Status(run *runnerv1.Run) string {
	if run.Status == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
		return sessionevent.TaskPaused
	}
	return plaintext.EnumWord(run.GetStatus())
}

// Task shows a run's summary as a task.
func Task(run *runnerv1.Run) *sessionv1.Task {
	agents, origin := run.Agents, run.Origin
	task := &sessionv1.Task{
		Kind: sessionevent.TaskWorkflow, Id: run.Id, Label: run.Name,
		Description: cmp.Or(run.Meta.GetDescription(), run.Name), Status: Status(run),
		StartTime: millis(run.AttemptTime), EndTime: state.Optional(millis(run.EndTime)), Error: state.Optional(run.Error),
		ToolUseId: state.Optional(origin.GetToolCallId()), IsBackgrounded: origin.GetBackground(),
		WorkflowName: state.Optional(run.ResumeName), SourceRunId: state.Optional(run.SourceRunId), CurrentPhase: run.CurrentPhase,
		AgentsDispatched: agents.GetDispatched(), AgentsCompleted: agents.GetCompleted() + agents.GetCached(),
		TokensSpent: float64(run.Usage.GetOutputTokens()), TokenBudgetTotal: state.Optional(float64(run.Budget)),
		PendingApprovalCount: int32(len(run.Requests)), FailureCount: run.FailureCount, Attempt: run.Attempt,
	}
	task.RuntimeMs = cmp.Or(task.GetEndTime(), sessionevent.Now()) - task.StartTime
	if ref := origin.GetSourceRef(); ref != nil {
		task.SourceRef = &sessionv1.SourceRef{Id: ref.Id, Revision: ref.Revision}
	}
	if run.StartMode == runnerv1.StartMode_START_MODE_RETRY || run.StartMode == runnerv1.StartMode_START_MODE_RERUN {
		task.StartMode = new(plaintext.EnumWord(run.StartMode))
	}
	for i, phase := range run.Phases {
		task.PhaseVisits = append(task.PhaseVisits, &sessionv1.PhaseVisit{
			Id: fmt.Sprint("phase-", i+1), Index: int32(i), Title: phase.Title,
			StartedAt: millis(phase.StartTime), EndedAt: state.Optional(millis(phase.EndTime)),
		})
	}
	return task
}

func detailedTask(whole *runnerv1.GetRunViewResponse) *sessionv1.Task {
	task := Task(whole.Run)
	happened := func(id, kind string, at float64, dispatchID, text string) {
		if at > 0 {
			event := &sessionv1.TaskEvent{Id: id, Type: kind, At: at, DispatchId: state.Optional(dispatchID), Message: state.Optional(text)}
			task.Events = append(task.Events, event)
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
		QueuedAt: millis(call.QueueTime), StartedAt: state.Optional(millis(call.StartTime)), EndedAt: state.Optional(millis(call.EndTime)),
		Error: state.Optional(call.Error), StepId: state.Optional(call.StepId),
	}
	for _, id := range call.DependsOn {
		d.DependsOn = append(d.DependsOn, name(id))
	}
	return d
}
