package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/subagents"
)

func oldestFirst(tasks []*sessionv1.Task) []*sessionv1.Task {
	slices.SortStableFunc(tasks, func(a, b *sessionv1.Task) int { return cmp.Compare(a.StartTime, b.StartTime) })
	return tasks
}

// Agents gives every subagent of the session, the oldest first.
func (v View) Agents(ctx context.Context) ([]*sessionv1.Task, error) {
	var working map[string]*sessionv1.Task
	if v.session != nil {
		working = v.session.subagents.Working()
	}
	tasks, err := subagents.List(ctx, v.manager.Store, v.ID, working)
	return oldestFirst(tasks), err
}

// Tasks gives the agents that are at work or in the background, and perhaps the runs.
func (v View) Tasks(ctx context.Context, withRuns bool) ([]*sessionv1.Task, error) {
	tasks, err := v.Agents(ctx)
	tasks = slices.DeleteFunc(tasks, func(task *sessionv1.Task) bool { return !task.IsBackgrounded && task.EndTime != nil })
	if err != nil || !withRuns {
		return tasks, err
	}
	ofRuns, err := runs.Tasks(ctx, v.manager.Runner, v.Record)
	return oldestFirst(append(tasks, ofRuns...)), err
}

// CancelTask returns once the agent or the run has stopped.
func (v View) CancelTask(ctx context.Context, kind, id string) (*sessionv1.CancelTaskResponse, error) {
	switch kind {
	case sessionevent.TaskAgent:
		return v.cancelAgent(ctx, id)
	case sessionevent.TaskWorkflow:
		return v.cancelRun(ctx, id)
	}
	return nil, fault.Invalid("the kind must be agent or workflow, not %q", kind)
}

func notCancelled(reason, taskStatus string) *sessionv1.CancelTaskResponse {
	return &sessionv1.CancelTaskResponse{Reason: &reason, Status: state.Optional(taskStatus)}
}

func (v View) cancelAgent(ctx context.Context, id string) (*sessionv1.CancelTaskResponse, error) {
	if v.session != nil {
		ended, err := v.session.subagents.Cancel(ctx, id)
		if err != nil {
			return nil, err
		}
		if ended.GetStatus() == sessionevent.TaskCancelled {
			return &sessionv1.CancelTaskResponse{Cancelled: true, Status: &ended.Status}, nil
		}
	}
	tasks, err := v.Agents(ctx)
	switch i := slices.IndexFunc(tasks, func(task *sessionv1.Task) bool { return task.Id == id }); {
	case err != nil:
		return nil, err
	case i < 0:
		return notCancelled("not_found", ""), nil
	case tasks[i].Status == sessionevent.TaskRunning:
		return nil, fault.InUse.Errorf("the agent works in another Skein process")
	default:
		return notCancelled("not_running", tasks[i].Status), nil
	}
}

// cancelRun works even where hosts may not start workflows: stopping one is always safe.
func (v View) cancelRun(ctx context.Context, id string) (*sessionv1.CancelTaskResponse, error) {
	run, err := runs.Find(ctx, v.manager.Runner, v.Workspace, id)
	if errors.Is(err, fault.NotFound) {
		if snapshot, _ := v.manager.Settings.Snapshot(ctx, v.Record); snapshot.GetHostsDisabledReason() != "" {
			return notCancelled("disabled", ""), nil
		}
		return notCancelled("not_found", ""), nil
	}
	if err != nil {
		return nil, err
	}
	stopped, err := v.manager.Runner.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: id})
	if status.Code(err) == codes.FailedPrecondition {
		return notCancelled("not_running", runs.Status(run)), nil
	}
	if err != nil {
		return nil, err
	}
	return &sessionv1.CancelTaskResponse{Cancelled: true, Status: new(runs.Status(stopped.Run))}, nil
}
