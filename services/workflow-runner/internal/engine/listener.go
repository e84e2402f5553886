package engine

import (
	"fmt"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// cleanupTime is how long a cancelled script gets for its catch and finally blocks.
const cleanupTime = 250 * time.Millisecond

// listener reads what the script's process says, on a goroutine of its own.
type listener struct {
	*core
	claims *claimer
	nested *nestedWorkflows
	// done is closed when the script has said its last.
	done chan struct{}
}

func newListener(c *core, claims *claimer, nested *nestedWorkflows) *listener {
	return &listener{core: c, claims: claims, nested: nested, done: make(chan struct{})}
}

func (l *listener) listen() {
	defer close(l.done)
	for {
		message, err := l.setup.Script.Recv()
		if err != nil {
			l.end(ending{status: statusFailed, cause: "the script's process stopped: " + plaintext.Valid(err.Error())})
			return
		}
		l.handle(message)
		if message.GetOutcome() != nil {
			return
		}
	}
}

func (l *listener) handle(message *scriptv1.FromScript) {
	l.mu.Lock()
	waiting := len(l.outbox.waiting)
	for _, event := range message.GetEvents() {
		l.apply(event)
	}
	failedAtOnce := len(l.outbox.waiting) > waiting
	l.mu.Unlock()

	outcome := message.GetOutcome()
	scriptGoesOn := outcome == nil
	replayed, more := l.claims.replay(scriptGoesOn)
	if message.GetAwaitsClaims() || len(replayed) > 0 {
		awaited := message.GetAwaitsClaims()
		l.outbox.send(&scriptv1.ToScript{Settlements: replayed, Claims: awaited, ReplayOver: awaited && !more})
	}
	if message.GetIdle() || outcome.GetFatal() {
		l.claims.admitHeld()
	}
	if outcome != nil {
		l.end(endingOf(outcome))
	}
	if failedAtOnce {
		l.outbox.deliver()
	}
	if call := message.GetFetch(); call != 0 {
		l.sendValue(call)
	}
}

func (l *listener) sendValue(call uint32) {
	value, err := l.values.fetch(l.life.ctx, call)
	if err == nil {
		l.outbox.send(&scriptv1.ToScript{FetchedJson: &value})
	} else if l.life.ctx.Err() == nil {
		l.end(ending{status: statusFailed, cause: plaintext.Valid(err.Error())})
	}
}

// apply needs mu.
func (l *listener) apply(event *scriptv1.Event) {
	switch kind := event.GetKind().(type) {
	case *scriptv1.Event_Call:
		l.claims.claim(kind.Call)
	case *scriptv1.Event_ClearTimer:
		delete(l.calls.open, kind.ClearTimer)
	case *scriptv1.Event_Nested:
		go l.nested.answer(kind.Nested)
	case *scriptv1.Event_Phase:
		l.tally.enter(kind.Phase)
	case *scriptv1.Event_Log:
		l.tally.log(&runnerv1.LogLine{Text: kind.Log.GetText(), Warning: kind.Log.GetWarning(), System: kind.Log.GetSystem()})
	case *scriptv1.Event_LaneFailure:
		if l.life.closed {
			return
		}
		label, cause := kind.LaneFailure.GetLabel(), describe(kind.LaneFailure.GetProblem())
		l.tally.fail(&runnerv1.Failure{Kind: runnerv1.FailureKind_FAILURE_KIND_THROWN, Label: label, Error: cause})
		l.tally.log(&runnerv1.LogLine{Text: label + " threw: " + cause, Warning: true, System: true})
	}
}

func endingOf(outcome *scriptv1.Outcome) ending {
	if outcome.GetProblem() == nil {
		return ending{status: statusCompleted, outcome: outcome}
	}
	return ending{status: statusFailed, cause: outcome.GetProblem().GetMessage(), outcome: outcome}
}

func describe(problem *scriptv1.Problem) string {
	if problem.GetLine() == 0 {
		return problem.GetMessage()
	}
	return fmt.Sprintf("%s (%s:%d:%d)", problem.GetMessage(), problem.GetFile(), problem.GetLine(), problem.GetColumn())
}

// dismissScript ends the script's process. A cancelled script first sees its open calls throw.
func (l *listener) dismissScript() {
	l.mu.Lock()
	var rejections []*scriptv1.Settlement
	if l.life.ending.status == statusCancelled {
		for _, c := range l.calls.sorted() {
			if c.script.GetTimer() == nil {
				rejections = append(rejections, l.calls.cancellation(c.script))
			}
		}
	}
	l.mu.Unlock()
	if len(rejections) > 0 {
		go l.outbox.send(&scriptv1.ToScript{Settlements: rejections})
		select {
		case <-l.done:
		case <-time.After(cleanupTime):
		}
	}
	l.setup.Script.Close()
	<-l.done
}
