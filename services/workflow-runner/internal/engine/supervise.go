package engine

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// supervise waits until the attempt has an ending and no work is left running, then shuts it down.
func (a *Attempt) supervise() {
	defer close(a.done)
	a.awaitClose()
	a.approvals.broker.Close()
	a.life.cancel()
	a.listener.dismissScript()
	a.life.jobs.Wait()
	a.executors.Close()
	a.kit.Close()
	a.closeWorktrees()
	a.project.close()
	a.closeReplies()
	a.storeEnding()
}

func (a *Attempt) awaitClose() {
	var timeLimit <-chan time.Time
	seconds := a.setup.Snapshot.GetLimits().GetMaxRunSeconds()
	if seconds > 0 {
		timeLimit = time.After(time.Duration(min(seconds, 1e9) * float64(time.Second)))
	}
	for journalFailed := a.journal.Failed(); ; {
		a.mu.Lock()
		closed := a.life.closeIfOver()
		a.mu.Unlock()
		if closed {
			return
		}
		select {
		case <-a.life.changed:
		case <-journalFailed:
			journalFailed = nil
			a.Stop(statusInterrupted, "")
		case <-timeLimit:
			a.Stop(statusFailed, fmt.Sprintf("the run reached its time limit of %g s (QWEN_CODE_MAX_WORKFLOW_SECONDS)", seconds))
		}
	}
}

func (a *Attempt) storeEnding() {
	a.mu.Lock()
	run, ending := a.tally.run, a.life.ending
	a.kinds.timers.stop()
	a.calls.abandonOpen(ending)
	a.calls.warnOfUnchecked()
	a.approvals.dropUnanswerable(ending)
	run.Status, run.Error, run.Problem, run.EndTime = ending.status, ending.cause, ending.outcome.GetProblem(), timestamppb.Now()
	if ending.status == statusCompleted {
		a.journal.Result(ending.outcome.GetResultJson())
		a.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_ScriptEnded{ScriptEnded: true}})
	}
	a.tally.close()
	a.mu.Unlock()

	if err := a.journal.End(run); err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unstored, run.Status, run.Problem = err, statusFailed, nil
		run.Error = plaintext.Valid(err.Error()) + "; what was committed is safe, so resume the run once that is mended"
	}
}
