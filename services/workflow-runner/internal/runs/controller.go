package runs

import (
	"context"
	"errors"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Controller does what a person asks of a run that is live in this process, or at rest.
// Its methods fail with ErrLive for a run that another process owns; Locator.Route leads there.
type Controller struct {
	store   *journal.Store
	held    *holdings
	locator *Locator
	feed    *Feed
	home    string
}

// live finds a run's attempt in this process. The action is for the error, as in "it cannot be paused".
func (c *Controller) live(ctx context.Context, id, action string) (location, error) {
	at, err := c.locator.locateHere(ctx, id)
	if err == nil && at.here == nil {
		err = errState(at.Run, action)
	}
	return at, err
}

// Pause lets each agent finish its turn.
func (c *Controller) Pause(ctx context.Context, id string) (*runnerv1.Run, error) {
	at, err := c.live(ctx, id, "paused")
	if err != nil {
		return nil, err
	}
	attempt := at.here.attempt
	attempt.Journal().Audit(auditEntry(ctx, "pause", at.Run))
	attempt.Pause()
	err = attempt.Journal().Commit(ctx)
	_, run, _ := attempt.Journal().Committed()
	return run, err
}

// Limit holds a live attempt to an approval mode.
func (c *Controller) Limit(ctx context.Context, id, mode string) error {
	at, err := c.live(ctx, id, "limited")
	if err != nil {
		return err
	}
	at.here.attempt.Limit(mode)
	return at.here.attempt.Journal().Commit(ctx)
}

// CancelCall stops one agent of a live run, and waits for that.
func (c *Controller) CancelCall(ctx context.Context, id string, call uint32) (*runnerv1.Call, error) {
	at, err := c.live(ctx, id, "asked to stop an agent")
	if err != nil {
		return nil, err
	}
	stopped, err := at.here.attempt.CancelCall(ctx, call, auditEntry(ctx, "cancel", at.Run))
	if !errors.Is(err, engine.ErrNoOpenAgent) {
		return stopped, err
	}
	if stopped, err = c.store.Events.Call(ctx, at.Run, call); err != nil {
		return nil, err
	}
	kind, status := plaintext.EnumWord(stopped.GetKind()), plaintext.EnumWord(stopped.GetStatus())
	return nil, Refused.errorf("%s #%d is %s: %v", kind, call, status, engine.ErrNoOpenAgent)
}

// Interrupt stops a run at once, as Ctrl-C does, and waits for that. A run that is not live stays as it is.
func (c *Controller) Interrupt(ctx context.Context, id string) (*runnerv1.Run, error) {
	at, err := c.locator.locateHere(ctx, id)
	if err != nil || at.here == nil {
		return at.Run, err
	}
	return stop(ctx, at, "interrupt", runnerv1.RunStatus_RUN_STATUS_INTERRUPTED)
}

// Cancel ends a live, paused or interrupted run, and waits for that.
func (c *Controller) Cancel(ctx context.Context, id string) (*runnerv1.Run, error) {
	at, err := c.locator.locateHere(ctx, id)
	if err != nil {
		return nil, err
	}
	if at.here != nil {
		// It may have come to rest in a pause just before, and is then cancelled at rest.
		if run, err := stop(ctx, at, "cancel", runnerv1.RunStatus_RUN_STATUS_CANCELLED); err != nil || !run.IsSuspended() {
			return run, err
		}
	}
	return c.amend(ctx, id, ownership.Holder{}, func(run *runnerv1.Run, w *journal.Writer) error {
		if !run.IsSuspended() {
			return errState(run, "cancelled")
		}
		w.Audit(auditEntry(ctx, "cancel", run))
		run.Status, run.Error, run.Requests = runnerv1.RunStatus_RUN_STATUS_CANCELLED, "", nil
		return nil
	})
}

func stop(ctx context.Context, at location, verb string, status runnerv1.RunStatus) (*runnerv1.Run, error) {
	attempt := at.here.attempt
	attempt.Journal().StoppedOnPurpose()
	attempt.Journal().Audit(auditEntry(ctx, verb, at.Run))
	attempt.Stop(status, "")
	if err := at.here.awaitRelease(ctx); err != nil {
		return nil, err
	}
	return attempt.Summary(), nil
}

// amend changes a run that is not live. If change fails, it must not have written. See Locator.acquire for unresponsive.
func (c *Controller) amend(
	ctx context.Context, id string, unresponsive ownership.Holder, change func(*runnerv1.Run, *journal.Writer) error,
) (*runnerv1.Run, error) {
	h, at, err := c.locator.acquire(ctx, id, unresponsive)
	if err != nil {
		return nil, err
	}
	defer c.held.release(h)
	w, err := c.store.Amend(ctx, h.lease, at.Stored)
	if err != nil {
		return nil, err
	}
	w.OnSummary = c.feed.changed
	if at.cutOff {
		view, err := c.store.Events.View(ctx, at.Run)
		if err != nil {
			return nil, err
		}
		for _, call := range cancelOpenCalls(view.Calls()) {
			w.Call(call)
		}
		at.Run.EndTime = timestamppb.Now()
	}
	if err := change(at.Run, w); err != nil {
		return nil, err
	}
	return at.Run, w.End(at.Run)
}
