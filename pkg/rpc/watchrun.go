package rpc

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// WaitForRun passes each new summary of a run to seen, and returns once the run is not live. It outlasts any restart of the runner.
func WaitForRun(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, seen func(*runnerv1.Run)) error {
	return followRun(ctx, runner, id, math.MaxInt64, func(events []*runnerv1.RunEvent) {
		for _, event := range slices.Backward(events) {
			if run := event.GetRun(); run != nil {
				seen(run)
				return
			}
		}
	})
}

// WatchRun hands over the latest attempt's events in batches, from its start until it is no longer live.
// When the connection drops, it tries for a minute to go on from the last event.
func WatchRun(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, apply func([]*runnerv1.RunEvent)) error {
	return followRun(ctx, runner, id, ReconnectFor, apply)
}

func followRun(
	ctx context.Context, runner runnerv1.RunnerServiceClient, id string, patience time.Duration, apply func([]*runnerv1.RunEvent),
) error {
	request := &runnerv1.WatchRunRequest{Id: id}
	err := Follow(ctx, patience, runner.WatchRun, request, func(batch *runnerv1.WatchRunResponse) bool {
		if events := batch.GetEvents(); len(events) > 0 {
			request.After = events[len(events)-1].Cursor
			apply(events)
		}
		return false
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
