package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// ErrNoOpenAgent is for a call that cannot be stopped, because it is no agent or has ended.
var ErrNoOpenAgent = errors.New("only an agent that is queued or running can be stopped")

// stoppedAgent ends one agent's context while the run goes on. The script gets null.
type stoppedAgent struct{ reason string }

func (s *stoppedAgent) Error() string { return s.reason }

// contextFor makes the context of an agent that leaves the queue. It needs mu.
func (k *agents) contextFor(c *call) (ctx context.Context, ended func()) {
	ctx, c.stop = context.WithCancelCause(k.life.ctx)
	limit := time.Duration(c.script.GetTimeoutMs()) * time.Millisecond
	if limit <= 0 {
		return ctx, func() { c.stop(nil) }
	}
	timeout := time.AfterFunc(limit, func() { c.stop(&stoppedAgent{fmt.Sprintf("no answer within its timeoutMs of %s", limit)}) })
	return ctx, func() {
		timeout.Stop()
		c.stop(nil)
	}
}

// CancelCall stops one agent, and returns it once that is committed.
func (a *Attempt) CancelCall(ctx context.Context, id uint32, who *auditv1.Entry) (*runnerv1.Call, error) {
	const reason = "it was stopped on request"
	a.mu.Lock()
	c := a.calls.open[id]
	switch {
	case c == nil || c.script.GetAgent() == nil || c.checking || a.life.closed:
		a.mu.Unlock()
		return nil, ErrNoOpenAgent
	case c.stop != nil:
		c.stop(&stoppedAgent{reason})
	default:
		a.calls.fail(c, reason)
	}
	who.Subject = fmt.Sprintf("#%d %s", id, c.view.GetLabel())
	a.journal.Audit(who)
	a.mu.Unlock()
	a.outbox.deliver()

	for {
		_, _, changed := a.journal.Committed()
		a.mu.Lock()
		view, open := proto.CloneOf(c.view), a.calls.open[id] != nil
		a.mu.Unlock()
		if !open {
			return view, a.journal.Commit(ctx)
		}
		select {
		case <-changed:
		case <-a.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
