package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// WhileLeased ends when the lease does. A frozen owner's connections stay open, so they cannot tell.
func (c *Cluster) WhileLeased(ctx context.Context, lease ownership.Holder) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for wait(ctx, pulse) {
			if lost, _ := leaseLost(ctx, c.Runs, lease); lost {
				return
			}
		}
	}()
	return ctx, cancel
}

func leaseLost(ctx context.Context, runs Runs, lease ownership.Holder) (bool, error) {
	now, err := runs.Lease(ctx, lease.ID)
	if errors.Is(err, journal.ErrRunNotFound) {
		return true, nil
	}
	return err == nil && now.Token != lease.Token, err
}

// commitPromptly guards the commit with sync, which is an agent's last step before a write. If that was slow,
// the agent's runner or the owner may have been frozen and replaced meanwhile.
func commitPromptly(ctx context.Context, runs Runs, lease ownership.Holder, sync bool, commit func(context.Context, bool) error) error {
	asked := time.Now()
	if err := commit(ctx, sync); err != nil || !sync || isPrompt(asked) {
		return err
	}
	return confirm(ctx, runs, lease, func() error { return commit(ctx, sync) })
}

// CheckLease fails with agent.ErrHalted if this runner has lost a run that it owned.
func (c *Cluster) CheckLease(ctx context.Context, lease ownership.Holder) error {
	return confirm(ctx, c.Runs, lease, func() error { return nil })
}

// confirm returns once a check of the lease and an answer of the owner's have both been prompt.
// A check that fails is tried again, as when the database restarts.
func confirm(ctx context.Context, runs Runs, lease ownership.Holder, askOwner func() error) error {
	for {
		asked := time.Now()
		switch lost, err := leaseLost(ctx, runs, lease); {
		case lost:
			return agent.ErrHalted
		case err == nil:
			if err := askOwner(); err != nil || isPrompt(asked) {
				return err
			}
		case !wait(ctx, reconnect):
			return ctx.Err()
		}
	}
}

// isPrompt reports whether too little time has passed for a runner to have been replaced.
func isPrompt(asked time.Time) bool { return time.Since(asked) < maxSilence-pulse }
