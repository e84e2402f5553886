package runs

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

// CancelAll cancels the runs that a session started or follows, if they are at work or a recovery could start them again.
// What they have finished is kept for a resume.
func CancelAll(ctx context.Context, runner runnerv1.RunnerServiceClient, session store.Record) error {
	own, err := StartedBy(ctx, runner, session)
	if err != nil {
		return err
	}
	ids := slices.Clone(session.Runs)
	for _, run := range own {
		if run.IsLive() || run.Status == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
			ids = append(ids, run.Id)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		_, err := runner.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: id})
		hasEnded := status.Code(err) == codes.FailedPrecondition || status.Code(err) == codes.NotFound
		if err != nil && !hasEnded {
			return fault.Unavailable.Errorf("the run %s could not be cancelled: %s", id, status.Convert(err).Message())
		}
	}
	return nil
}
