package launch

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// How long Watch tries to reach a server again, and how often.
const (
	reconnectFor   = time.Minute
	reconnectEvery = 500 * time.Millisecond
)

// Live reports whether a process works on the run.
func Live(run *runnerv1.Run) bool {
	return run.Status == runnerv1.RunStatus_RUN_STATUS_RUNNING || run.Status == runnerv1.RunStatus_RUN_STATUS_PAUSING
}

// Wait passes each new summary of a run to seen, and returns once the run is not live. It outlasts any restart of the runner.
func Wait(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, seen func(*runnerv1.Run)) error {
	return watch(ctx, runner, id, math.MaxInt64, func(events []*runnerv1.RunEvent) {
		for _, event := range slices.Backward(events) {
			if run := event.GetRun(); run != nil {
				seen(run)
				return
			}
		}
	})
}

// Watch hands over the latest attempt's events in batches, from its start until it is no longer live.
// When the connection drops, it tries for a minute to go on from the last event.
func Watch(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, apply func([]*runnerv1.RunEvent)) error {
	return watch(ctx, runner, id, reconnectFor, apply)
}

func watch(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, patience time.Duration, apply func([]*runnerv1.RunEvent)) error {
	request := &runnerv1.WatchRunRequest{Id: id}
	var lost time.Time
	for {
		stream, err := runner.WatchRun(ctx, request)
		for err == nil {
			var batch *runnerv1.WatchRunResponse
			if batch, err = stream.Recv(); len(batch.GetEvents()) > 0 {
				request.After, lost = batch.Events[len(batch.Events)-1].Cursor, time.Time{}
				apply(batch.Events)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if lost.IsZero() {
			lost = time.Now()
		}
		if status.Code(err) != codes.Unavailable || time.Since(lost) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
	}
}
