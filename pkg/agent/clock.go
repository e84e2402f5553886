package agent

import (
	"context"
	"errors"
	"time"
)

var errTimeUp = errors.New("the agent's time is up")

// clock ends a context after an amount of working time. It belongs to Run's goroutine.
type clock struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer // nil without a limit

	left    time.Duration
	since   time.Time
	waiting bool
}

func startClock(ctx context.Context, limit time.Duration) (context.Context, *clock) {
	c := &clock{left: limit, since: time.Now()}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	if limit > 0 {
		c.timer = time.AfterFunc(limit, func() { c.cancel(errTimeUp) })
	}
	return c.ctx, c
}

func (c *clock) setWaiting(waiting bool) {
	if c.timer == nil || waiting == c.waiting {
		return
	}
	if c.waiting = waiting; waiting {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	} else {
		c.since = time.Now()
		c.timer.Reset(c.left)
	}
}

func (c *clock) ranOut() bool { return errors.Is(context.Cause(c.ctx), errTimeUp) }

func (c *clock) stop() {
	c.setWaiting(true)
	c.cancel(nil)
}
