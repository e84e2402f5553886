package engine

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Pause lets each agent finish its turn.
func (a *Attempt) Pause() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pause("")
}

// Stop ends the attempt at once, as cancelled or interrupted.
func (a *Attempt) Stop(status runnerv1.RunStatus, cause string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end(ending{status: status, cause: cause})
}

// WindDown ends the attempt as interrupted, once each agent has finished its turn.
func (a *Attempt) WindDown(cause string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end(ending{status: runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, cause: cause, windDown: true})
}

// ending is how an attempt stops.
type ending struct {
	status  runnerv1.RunStatus
	cause   string
	outcome *scriptv1.Outcome
	// windDown gives way to any other ending.
	windDown bool
}

// graceful endings let running work go on.
func (e *ending) graceful() bool {
	return e.status == runnerv1.RunStatus_RUN_STATUS_PAUSED || e.windDown || e.outcome.GetFatal()
}

func (a *Attempt) pause(cause string) {
	a.end(ending{status: runnerv1.RunStatus_RUN_STATUS_PAUSED, cause: cause})
}

func (a *Attempt) pausing() bool {
	select {
	case <-a.halted:
		return true
	default:
		return false
	}
}

// end decides how the attempt stops. The first cause stands, but a pause gives way to
// anything except an interruption, after which a server would carry on by itself.
func (a *Attempt) end(e ending) {
	if a.closed {
		return
	}
	if a.ending == nil || a.ending.windDown || a.ending.status == runnerv1.RunStatus_RUN_STATUS_PAUSED && e.status != a.ending.status && e.status != runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
		a.ending = &e
	}
	paused := e.status == runnerv1.RunStatus_RUN_STATUS_PAUSED
	if (paused || e.windDown) && !a.pausing() {
		close(a.halted)
	}
	if paused && a.tally.run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_PAUSING {
		a.tally.run.Status, a.tally.run.Error = runnerv1.RunStatus_RUN_STATUS_PAUSING, e.cause
		a.tally.announce()
	}
	if !e.graceful() {
		a.cancel()
	}
	a.poke()
}

func (a *Attempt) poke() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// supervise waits until the attempt has an ending and no work is left running, then closes it.
func (a *Attempt) supervise() {
	defer close(a.done)
	tree := a.fingerprintEarly()
	var timeLimit <-chan time.Time
	seconds := a.setup.Snapshot.GetLimits().GetMaxRunSeconds()
	if seconds > 0 {
		timeLimit = time.After(time.Duration(min(seconds, 1e9) * float64(time.Second)))
	}
	for journalFailed := a.journal.Failed(); !a.closeIfOver(); {
		select {
		case <-a.wake:
		case <-journalFailed:
			journalFailed = nil
			a.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "")
		case <-timeLimit:
			a.Stop(runnerv1.RunStatus_RUN_STATUS_FAILED, fmt.Sprintf("the run reached its time limit of %g s (QWEN_CODE_MAX_WORKFLOW_SECONDS)", seconds))
		}
	}
	a.cancel()
	a.dismissScript()
	a.kit.Close()
	a.conclude(tree)
}

func (a *Attempt) closeIfOver() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = a.ending != nil && a.agents.running+a.commands.running == 0
	return a.closed
}

// conclude stores how the attempt ended.
func (a *Attempt) conclude(earlyTree <-chan struct{}) {
	<-earlyTree
	a.fingerprint()

	a.mu.Lock()
	run, outcome := a.tally.run, a.ending.outcome
	a.timers.stop()
	a.abandonOpenCalls()
	run.Status, run.Error, run.Problem, run.EndTime = a.ending.status, a.ending.cause, outcome.GetProblem(), timestamppb.Now()
	if run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		a.journal.Result(outcome.GetResultJson())
		a.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_ScriptEnded{ScriptEnded: true}})
	}
	a.tally.close()
	a.mu.Unlock()

	if err := a.journal.End(run); err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unstored, run.Status, run.Problem = err, runnerv1.RunStatus_RUN_STATUS_FAILED, nil
		run.Error = plaintext.Valid(err.Error()) + "; what was committed is safe, so resume the run once that is mended"
	}
}
