package engine

import (
	"context"
	"sync"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	statusPausing     = runnerv1.RunStatus_RUN_STATUS_PAUSING
	statusPaused      = runnerv1.RunStatus_RUN_STATUS_PAUSED
	statusCompleted   = runnerv1.RunStatus_RUN_STATUS_COMPLETED
	statusFailed      = runnerv1.RunStatus_RUN_STATUS_FAILED
	statusCancelled   = runnerv1.RunStatus_RUN_STATUS_CANCELLED
	statusInterrupted = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
)

// ending is how an attempt stops.
type ending struct {
	status runnerv1.RunStatus
	cause  string
	// outcome is set if the script ran to its end.
	outcome *scriptv1.Outcome
	// windDown is an interruption that lets each agent finish its turn.
	windDown bool
}

// graceful reports whether running work may go on to a good place to stop.
func (e *ending) graceful() bool {
	return e.status == statusPaused || e.windDown || e.outcome.GetFatal()
}

// yieldsTo reports whether a later ending takes this one's place. As a rule the first cause
// stands. A pause never yields to an interruption, after which a server would carry on by itself.
func (e *ending) yieldsTo(later ending) bool {
	if e.status == statusPaused {
		return later.status != statusPaused && later.status != statusInterrupted
	}
	return e.windDown
}

// lifecycle knows whether an attempt may start work, how it is to end, and when it is over.
// Its methods need mu, but ctx and halted may be read at any time.
type lifecycle struct {
	tally *tally
	// ctx ends work at once. halted, when closed, lets work reach the end of its turn.
	ctx    context.Context
	cancel context.CancelFunc
	halted chan struct{}
	// changed has the supervisor look at the state again.
	changed chan struct{}

	// held keeps live calls back until release, which then calls onRelease.
	held      bool
	onRelease []func()
	// workers counts the goroutines that the attempt must wait for.
	workers int
	// jobs watch the commands that agents have left running, which end with ctx. None is added once closed is set.
	jobs   sync.WaitGroup
	ending *ending
	// closed says that the attempt has an ending and no worker is left.
	closed bool
}

func newLifecycle(ctx context.Context, t *tally, held bool) *lifecycle {
	l := &lifecycle{tally: t, held: held, halted: make(chan struct{}), changed: make(chan struct{}, 1)}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

func (l *lifecycle) release() {
	l.held = false
	for _, released := range l.onRelease {
		released()
	}
}

// admitting reports whether a live call may start.
func (l *lifecycle) admitting() bool {
	return !l.held && !l.closed && !l.halting() && l.ctx.Err() == nil
}

func (l *lifecycle) halting() bool {
	select {
	case <-l.halted:
		return true
	default:
		return false
	}
}

// addWorker keeps the attempt from closing until workerDone.
func (l *lifecycle) addWorker() { l.workers++ }

func (l *lifecycle) workerDone() {
	if l.workers--; l.ending != nil {
		l.notify()
	}
}

func (l *lifecycle) pause(cause string) { l.end(ending{status: statusPaused, cause: cause}) }

// fail ends the run for a fault that is no call's own.
func (l *lifecycle) fail(cause string) {
	l.end(ending{status: statusFailed, cause: plaintext.Valid(cause)})
}

// end decides how the attempt stops, and tells running work to stop.
func (l *lifecycle) end(e ending) {
	if l.closed {
		return
	}
	if l.ending == nil || l.ending.yieldsTo(e) {
		l.ending = &e
	}
	paused := e.status == statusPaused
	if (paused || e.windDown) && !l.halting() {
		close(l.halted)
	}
	if run := l.tally.run; paused && run.GetStatus() != statusPausing {
		run.Status, run.Error = statusPausing, e.cause
		l.tally.announce()
	}
	if !e.graceful() {
		l.cancel()
	}
	l.notify()
}

func (l *lifecycle) notify() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *lifecycle) closeIfOver() bool {
	l.closed = l.ending != nil && l.workers == 0
	return l.closed
}
