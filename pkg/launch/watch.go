package launch

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const rewatchDelay = 200 * time.Millisecond

// Live reports whether a process works on the run.
func Live(run *runnerv1.Run) bool {
	return run.Status == runnerv1.RunStatus_RUN_STATUS_RUNNING || run.Status == runnerv1.RunStatus_RUN_STATUS_PAUSING
}

// Wait passes each new summary of a run to seen, and returns once the run is not live. It outlasts a restart of the runner.
func Wait(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, seen func(*runnerv1.Run)) error {
	var cursor int64
	for {
		err := watch(ctx, runner, id, &cursor, seen)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if status.Code(err) != codes.Unavailable {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rewatchDelay):
		}
	}
}

func watch(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, cursor *int64, seen func(*runnerv1.Run)) error {
	stream, err := runner.WatchRun(ctx, &runnerv1.WatchRunRequest{Id: id, After: *cursor}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		var latest *runnerv1.Run
		for _, event := range batch.Events {
			*cursor = event.Cursor
			if run := event.GetRun(); run != nil {
				latest = run
			}
		}
		if latest != nil {
			seen(latest)
		}
	}
}
