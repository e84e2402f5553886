package api

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// errEnded is a run that ended by itself while its recovery was on the way.
var errEnded = errors.New("the run has ended")

// Recover takes up the runs that a restart cut off. One that cannot go on stays interrupted.
func (s *Server) Recover(ctx context.Context) error {
	candidates, err := s.store.Recoverable(ctx)
	for _, stored := range candidates {
		id := stored.Run.GetId()
		if len(s.Workspaces) > 0 && !slices.Contains(s.Workspaces, stored.Run.GetWorkspace()) {
			continue
		}
		var err error
		if s.cluster != nil {
			err = s.cluster.Guard(ctx, id, stored.Run.GetAttempt(), stored.Lease.Owner) // in case Temporal has lost its own data
		} else {
			err = s.recover(ctx, id, journal.Lease{})
		}
		if err != nil && !errors.Is(err, errTaken) {
			s.logFor(stored.Run).Warn("a run was not recovered", zap.Error(err))
		}
	}
	return err
}

// recover resumes a run as it was, or completes the pause that it was in. silent is a lease to override.
func (s *Server) recover(ctx context.Context, id string, silent journal.Lease) error {
	stored, err := s.store.Run(ctx, id)
	if err != nil {
		return err
	}
	if stored.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSING {
		_, err = s.amend(ctx, id, silent, func(run *runnerv1.Run, _ *journal.Writer) error {
			if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
				return errEnded
			}
			run.Status, run.Error = runnerv1.RunStatus_RUN_STATUS_PAUSED, stored.Run.GetError()
			return nil
		})
	} else {
		_, err = s.resume(ctx, &runnerv1.ResumeRunRequest{Id: id, Keep: true}, runnerv1.StartMode_START_MODE_RECOVERY, silent)
	}
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}
