package runs

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

const historicalRuns = 50

// Find gives a run of the workspace. A session may not reach any other.
func Find(ctx context.Context, runner runnerv1.RunnerServiceClient, workspace, id string) (*runnerv1.Run, error) {
	got, err := runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	unknown := status.Code(err) == codes.NotFound || status.Code(err) == codes.InvalidArgument
	if unknown || err == nil && got.Run.Workspace != workspace {
		return nil, fault.NotFound.Errorf("there is no run %s in this workspace", id)
	}
	return got.GetRun(), err
}

// StartedBy gives the runs that a session started, the oldest first.
func StartedBy(ctx context.Context, runner runnerv1.RunnerServiceClient, session store.Record) (own []*runnerv1.Run, err error) {
	request := &runnerv1.ListRunsRequest{Workspace: session.Workspace, SessionId: session.ID, PageSize: 500}
	for {
		page, err := runner.ListRuns(ctx, request)
		if err != nil {
			return nil, err
		}
		own = append(own, page.Runs...)
		if page.NextPageToken == "" {
			slices.Reverse(own)
			return own, nil
		}
		request.PageToken = page.NextPageToken
	}
}

// Tasks gives a session's runs in detail, and the workspace's latest others as historical.
func Tasks(ctx context.Context, runner runnerv1.RunnerServiceClient, session store.Record) (tasks []*sessionv1.Task, err error) {
	own, err := StartedBy(ctx, runner, session)
	if err != nil {
		return nil, err
	}
	for _, run := range own {
		whole, err := runner.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: run.Id})
		if status.Code(err) == codes.NotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, detailedTask(whole))
	}
	latest, err := runner.ListRuns(ctx, &runnerv1.ListRunsRequest{Workspace: session.Workspace, PageSize: historicalRuns})
	for _, run := range latest.GetRuns() {
		if run.Origin.GetSessionId() != session.ID {
			task := Task(run)
			task.IsHistorical = new(true)
			tasks = append(tasks, task)
		}
	}
	return tasks, err
}

// Watch gives put a session's runs as they are now, and from another goroutine as they change. It calls fail if the watch breaks.
func Watch(
	ctx context.Context, runner runnerv1.RunnerServiceClient, session store.Record, put func(*sessionv1.Task), fail func(error),
) error {
	changes, err := runner.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: session.Workspace, SessionId: session.ID})
	if err != nil {
		return err
	}
	// The first message shows that the watch has begun, so the list that follows leaves no gap.
	if _, err := changes.Recv(); err != nil {
		return err
	}
	own, err := StartedBy(ctx, runner, session)
	for _, run := range own {
		put(Task(run))
	}
	go func() {
		for {
			changed, err := changes.Recv()
			if err != nil {
				fail(fault.Unavailable.Errorf("the session's runs can no longer be watched: %s", status.Convert(err).Message()))
				return
			}
			for _, run := range changed.Runs {
				put(Task(run))
			}
		}
	}()
	return err
}
