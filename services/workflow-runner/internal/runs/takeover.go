package runs

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// takeover implements cluster.Runs: what Temporal's activities ask of this runner.
type takeover struct{ p *clustered }

func (t takeover) Lease(ctx context.Context, runID string) (ownership.Holder, error) {
	stored, err := t.p.store.Runs.Get(ctx, runID)
	return stored.Lease, err
}

func (t takeover) Holding(runID string) <-chan struct{} {
	if h := t.p.held.get(runID); h != nil {
		return h.released
	}
	return nil
}

func (t takeover) Recover(ctx context.Context, onlyOrphans bool) {
	if err := t.p.recovery.recoverAll(ctx, onlyOrphans); err != nil && ctx.Err() == nil {
		t.p.log.Warn("could not look for interrupted runs", zap.Error(err))
	}
}

func (t takeover) TakeUp(ctx context.Context, runID string, attempt int32) (over bool, err error) {
	recovery := t.p.recovery
	at, err := recovery.locator.locate(ctx, runID)
	if errors.Is(err, journal.ErrRunNotFound) || err == nil && !at.Recover {
		return true, nil
	} else if err != nil {
		return false, err
	}
	leasedToAnother := at.Lease.Token != "" && at.Lease.Owner != t.p.cluster.ID
	if at.here != nil || leasedToAnother && t.p.cluster.Answers(ctx, at.Lease.Address, runID) {
		if at.Run.GetAttempt() == attempt {
			return false, nil
		}
		return true, t.p.cluster.Guard(ctx, runID, at.Run.GetAttempt(), at.Lease.Owner)
	}

	if err = recovery.takeOver(ctx, runID, at.Lease); err != nil {
		// The cause stays out of Temporal's history, which holds ids only.
		t.p.log.Warn("a run was not taken up; trying on", zap.String("run", runID), zap.Error(err))
		return true, errors.New("the run was not taken up; see the runner's log")
	}
	return true, nil
}
