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

// commitPromptly guards the commit with sync, which is an agent's last step before a write. If that was slow, the agent's
// runner or the owner may have been frozen and replaced meanwhile. So it counts only once a check of the lease
// and another commit are both prompt. A check that fails is tried again, as when the database restarts.
func commitPromptly(ctx context.Context, runs Runs, lease ownership.Holder, sync bool, commit func(context.Context, bool) error) error {
	for doubt := false; ; doubt = true {
		asked := time.Now()
		if doubt {
			if lost, err := leaseLost(ctx, runs, lease); lost {
				return agent.ErrHalted
			} else if err != nil && !wait(ctx, reconnect) {
				return ctx.Err()
			} else if err != nil {
				continue
			}
		}
		if err := commit(ctx, sync); err != nil || !sync || time.Since(asked) < maxSilence-pulse {
			return err
		}
	}
}
