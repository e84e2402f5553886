package conversation

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

const historicalRuns = 50

func oldestFirst(tasks []*sessionv1.Task) []*sessionv1.Task {
	slices.SortStableFunc(tasks, func(a, b *sessionv1.Task) int { return cmp.Compare(a.StartTime, b.StartTime) })
	return tasks
}

// Agents gives every subagent of the session.
func (v View) Agents(ctx context.Context) ([]*sessionv1.Task, error) {
	// Those at work are read first: one that ends meanwhile is then in the store.
	working := map[string]*sessionv1.Task{}
	if s := v.session; s != nil {
		s.mu.Lock()
		for id, a := range s.agents {
			working[id] = a.snapshot()
		}
		s.mu.Unlock()
	}
	tasks, err := v.manager.Store.Agents(ctx, v.ID)
	if err != nil {
		return nil, err
	}
	for i, stored := range tasks {
		if stored.Status == "running" {
			tasks[i] = cmp.Or(working[stored.Id], stored)
		}
		delete(working, stored.Id)
	}
	for _, task := range working {
		tasks = append(tasks, task)
	}
	for i, task := range tasks {
		if task.Status == "running" {
			tasks[i] = upToNow(task)
		}
	}
	return oldestFirst(tasks), nil
}

// Tasks gives the task snapshot.
func (v View) Tasks(ctx context.Context, withRuns bool) ([]*sessionv1.Task, error) {
	tasks, err := v.Agents(ctx)
	tasks = slices.DeleteFunc(tasks, func(task *sessionv1.Task) bool { return !task.IsBackgrounded && task.EndTime != nil })
	if err != nil || !withRuns {
		return tasks, err
	}
	own, err := v.OwnRuns(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range own {
		whole, err := v.manager.Runner.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: run.Id})
		if status.Code(err) == codes.NotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, detailedTask(whole))
	}
	latest, err := v.manager.Runner.ListRuns(ctx, &runnerv1.ListRunsRequest{Workspace: v.Workspace, PageSize: historicalRuns})
	if err != nil {
		return nil, err
	}
	for _, run := range latest.Runs {
		if run.Origin.GetSessionId() != v.ID {
			task := RunTask(run)
			task.IsHistorical = new(true)
			tasks = append(tasks, task)
		}
	}
	return oldestFirst(tasks), nil
}

// OwnRuns gives the runs that the session started, the oldest first.
func (v View) OwnRuns(ctx context.Context) (runs []*runnerv1.Run, err error) {
	request := &runnerv1.ListRunsRequest{Workspace: v.Workspace, SessionId: v.ID, PageSize: 500}
	for {
		page, err := v.manager.Runner.ListRuns(ctx, request)
		if err != nil {
			return nil, err
		}
		if runs = append(runs, page.Runs...); page.NextPageToken == "" {
			slices.Reverse(runs)
			return runs, nil
		}
		request.PageToken = page.NextPageToken
	}
}

// CancelTask returns once the agent or the run has stopped.
func (v View) CancelTask(ctx context.Context, kind, id string) (*sessionv1.CancelTaskResponse, error) {
	switch kind {
	case "agent":
		return v.cancelAgent(ctx, id)
	case "workflow":
		return v.cancelRun(ctx, id)
	}
	return nil, fault.Invalid("the kind must be agent or workflow, not %q", kind)
}

func notCancelled(reason, state string) *sessionv1.CancelTaskResponse {
	return &sessionv1.CancelTaskResponse{Reason: &reason, Status: optional(state)}
}

func (v View) cancelAgent(ctx context.Context, id string) (*sessionv1.CancelTaskResponse, error) {
	if a := v.session.agent(id); a != nil {
		a.cancel(errCancelled)
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if state := a.snapshot().Status; state != "cancelled" {
			return notCancelled("not_running", state), nil
		}
		return &sessionv1.CancelTaskResponse{Cancelled: true, Status: new("cancelled")}, nil
	}
	tasks, err := v.Agents(ctx)
	switch i := slices.IndexFunc(tasks, func(task *sessionv1.Task) bool { return task.Id == id }); {
	case err != nil:
		return nil, err
	case i < 0:
		return notCancelled("not_found", ""), nil
	case tasks[i].Status == "running":
		return nil, fault.InUse.Errorf("the agent works in another Skein process")
	default:
		return notCancelled("not_running", tasks[i].Status), nil
	}
}

// cancelRun works even where hosts may not start workflows: stopping one is always safe.
func (v View) cancelRun(ctx context.Context, id string) (*sessionv1.CancelTaskResponse, error) {
	run, err := v.manager.ownRun(ctx, v.Workspace, id)
	if status.Code(err) == codes.NotFound {
		if snapshot, _ := v.manager.snapshot(ctx, v.Record); snapshot.GetHostsDisabledReason() != "" {
			return notCancelled("disabled", ""), nil
		}
		return notCancelled("not_found", ""), nil
	}
	if err != nil {
		return nil, err
	}
	stopped, err := v.manager.Runner.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: id})
	if status.Code(err) == codes.FailedPrecondition {
		return notCancelled("not_running", runStatus(run)), nil
	}
	if err != nil {
		return nil, err
	}
	return &sessionv1.CancelTaskResponse{Cancelled: true, Status: optional(runStatus(stopped.Run))}, nil
}
