package runs

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// errEnded is a run that ended by itself while its recovery was on the way.
var errEnded = errors.New("the run has ended")

// Recovery takes up the runs that a server started, after their process has stopped.
type Recovery struct {
	store      *journal.Store
	locator    *Locator
	launcher   *Launcher
	controller *Controller
	placement  Placement
	// workspaces, if not empty, are the only ones that this server serves.
	workspaces []string
	log        *zap.Logger
}

// RecoverAll takes up the runs that a restart cut off. One that cannot go on stays interrupted.
func (r *Recovery) RecoverAll(ctx context.Context) error { return r.recoverAll(ctx, false) }

// recoverAll can be limited to the runs whose owner is gone.
func (r *Recovery) recoverAll(ctx context.Context, onlyOrphans bool) error {
	candidates, err := r.store.Runs.Recoverable(ctx)
	for _, stored := range candidates {
		if len(r.workspaces) > 0 && !slices.Contains(r.workspaces, stored.Run.GetWorkspace()) {
			continue
		}
		if onlyOrphans {
			if at, err := r.locator.ownerOf(ctx, stored); err != nil || !at.moving {
				continue
			}
		}
		if err := r.placement.recover(ctx, stored); err != nil && !errors.Is(err, ErrLive) && ctx.Err() == nil {
			logFor(r.log, stored.Run).Warn("a run was not recovered", zap.Error(err))
		}
	}
	return err
}

// resume continues a run as it was, or completes the pause that it was in. See Locator.acquire for unresponsive.
func (r *Recovery) resume(ctx context.Context, id string, unresponsive ownership.Holder) error {
	stored, err := r.store.Runs.Get(ctx, id)
	if err != nil {
		return err
	}
	if stored.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSING {
		_, err = r.controller.amend(ctx, id, unresponsive, func(run *runnerv1.Run, _ *journal.Writer) error {
			if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
				return errEnded
			}
			run.Status, run.Error = runnerv1.RunStatus_RUN_STATUS_PAUSED, stored.Run.GetError()
			return nil
		})
	} else {
		_, err = r.launcher.resume(ctx, &runnerv1.ResumeRunRequest{Id: id}, runnerv1.StartMode_START_MODE_RECOVERY, unresponsive)
		err = r.pauseForChanges(ctx, id, err)
	}
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

// takeOver is resume for a caller that tries again after an error, so it gives up on a run for which that would not help.
func (r *Recovery) takeOver(ctx context.Context, id string, unresponsive ownership.Holder) error {
	err := r.resume(ctx, id, unresponsive)
	if permanent(err) {
		return r.giveUp(ctx, id, err)
	}
	return err
}

// giveUp leaves a run interrupted, with the reason why it could not be recovered.
func (r *Recovery) giveUp(ctx context.Context, id string, cause error) error {
	_, err := r.controller.amend(ctx, id, ownership.Holder{}, func(run *runnerv1.Run, w *journal.Writer) error {
		w.StoppedOnPurpose()
		run.Error = "it could not go on after its runner stopped: " + messageOf(cause)
		return nil
	})
	return err
}

// permanent reports whether trying a recovery again would not help, as with settings that no longer parse.
func permanent(err error) bool {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Kind != Unavailable
	}
	fromConfig := status.Code(err)
	return errors.Is(err, journal.ErrDamaged) || fromConfig == codes.InvalidArgument || fromConfig == codes.FailedPrecondition
}
