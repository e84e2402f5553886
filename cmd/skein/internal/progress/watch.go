// Package progress follows a run's events and shows them: as a tree on a terminal, or as plain lines.
package progress

import (
	"context"
	"errors"
	"io"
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

// Watch hands over the latest attempt's events in batches, from its start until it is no longer live.
// It goes on from the last event when the connection to a server drops.
func Watch(ctx context.Context, runner runnerv1.RunnerServiceClient, id string, apply func([]*runnerv1.RunEvent)) error {
	request := &runnerv1.WatchRunRequest{Id: id}
	var lost time.Time
	for {
		stream, err := runner.WatchRun(ctx, request)
		for err == nil {
			var batch *runnerv1.WatchRunResponse
			if batch, err = stream.Recv(); len(batch.GetEvents()) > 0 {
				request.After, lost = batch.Events[len(batch.Events)-1].GetCursor(), time.Time{}
				apply(batch.Events)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if lost.IsZero() {
			lost = time.Now()
		}
		if status.Code(err) != codes.Unavailable || time.Since(lost) > reconnectFor {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
	}
}
