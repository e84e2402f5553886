// Package lifetime ties a session's goroutines to the time for which it is loaded, and names the reasons why work stops early.
package lifetime

import (
	"context"
	"errors"
	"sync"

	"github.com/skein/skein/pkg/rpc"
)

// Why work stops early.
var (
	ErrCancelled   = errors.New("the user cancelled it")
	ErrInterrupted = errors.New("the process that it ran in stopped")
)

// Cancellation is ErrCancelled with who asked for it, who need not be the one who prompted.
type Cancellation struct{ By rpc.Caller }

// CancelledBy gives the cancellation that a call asks for.
func CancelledBy(call context.Context) error { return Cancellation{rpc.CallerOf(call)} }

func (Cancellation) Error() string { return ErrCancelled.Error() }
func (Cancellation) Unwrap() error { return ErrCancelled }

// CutShort reports whether an error is a cancellation or an interruption, as opposed to a failure of the work itself.
func CutShort(err error) bool { return errors.Is(err, ErrCancelled) || errors.Is(err, ErrInterrupted) }

// Group is the goroutines of one loaded session.
type Group struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu keeps Go from adding to work once Stop waits for it.
	mu   sync.Mutex
	work sync.WaitGroup
}

// NewGroup returns a group that has not stopped.
func NewGroup() *Group {
	g := &Group{}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// Context ends when the group is cancelled.
func (g *Group) Context() context.Context { return g.ctx }

// Stopped reports whether the group has been cancelled.
func (g *Group) Stopped() bool { return g.ctx.Err() != nil }

// Go starts work, and reports false instead if the group has been cancelled.
func (g *Group) Go(work func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Stopped() {
		return false
	}
	g.work.Go(work)
	return true
}

// Cancel tells the goroutines to stop, and does not wait for them.
func (g *Group) Cancel(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel(cause)
}

// Stop cancels the goroutines and waits for them.
func (g *Group) Stop(cause error) {
	g.Cancel(cause)
	g.work.Wait()
}
