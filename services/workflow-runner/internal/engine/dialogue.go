package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// farewell is how long a cancelled script gets for its catch and finally blocks.
const farewell = 250 * time.Millisecond

// listen handles what the script says, until it says no more.
func (a *Attempt) listen() {
	defer close(a.listened)
	for {
		message, err := a.setup.Script.Recv()
		if err != nil {
			a.Stop(runnerv1.RunStatus_RUN_STATUS_FAILED, "the script's process stopped: "+plaintext.Valid(err.Error()))
			return
		}
		if a.handle(message) {
			a.deliver()
		}
		if message.GetOutcome() != nil {
			return
		}
	}
}

// handle answers what the journal can, and reports whether new settlements wait for a commit.
func (a *Attempt) handle(message *scriptv1.FromScript) bool {
	a.sending.Lock()
	defer a.sending.Unlock()
	a.mu.Lock()
	reply := &scriptv1.ToScript{Claims: message.GetAwaitsClaims()}
	settling := len(a.settling)
	for _, event := range message.GetEvents() {
		a.apply(event, reply)
	}
	reply.ReplayOver = reply.GetClaims() && !a.ledger.HoldsResults()
	outcome := message.GetOutcome()
	if message.GetIdle() || outcome.GetFatal() {
		a.admitHeld()
	}
	if outcome != nil {
		a.end(endingOf(outcome))
	}
	settled := len(a.settling) > settling
	a.mu.Unlock()

	if reply.GetClaims() || len(reply.GetSettlements()) > 0 {
		a.send(reply)
	}
	return settled
}

func (a *Attempt) apply(event *scriptv1.Event, reply *scriptv1.ToScript) {
	switch kind := event.GetKind().(type) {
	case *scriptv1.Event_Call:
		if settlement := a.claim(kind.Call); settlement != nil {
			reply.Settlements = append(reply.Settlements, settlement)
		}
	case *scriptv1.Event_ClearTimer:
		delete(a.open, kind.ClearTimer)
	case *scriptv1.Event_Nested:
		go a.answerNested(kind.Nested)
	case *scriptv1.Event_Phase:
		a.tally.enter(kind.Phase)
	case *scriptv1.Event_Log:
		a.tally.log(&runnerv1.LogLine{Text: kind.Log.GetText(), Warning: kind.Log.GetWarning()})
	case *scriptv1.Event_LaneFailure:
		if a.closed {
			return
		}
		label, cause := kind.LaneFailure.GetLabel(), describe(kind.LaneFailure.GetProblem())
		a.tally.fail(&runnerv1.Failure{Kind: runnerv1.FailureKind_FAILURE_KIND_THROWN, Label: label, Error: cause})
		a.tally.log(&runnerv1.LogLine{Text: label + " threw: " + cause, Warning: true, System: true})
	}
}

func endingOf(outcome *scriptv1.Outcome) ending {
	if outcome.GetProblem() == nil {
		return ending{status: runnerv1.RunStatus_RUN_STATUS_COMPLETED, outcome: outcome}
	}
	return ending{status: runnerv1.RunStatus_RUN_STATUS_FAILED, cause: outcome.GetProblem().GetMessage(), outcome: outcome}
}

func describe(problem *scriptv1.Problem) string {
	if problem.GetLine() == 0 {
		return problem.GetMessage()
	}
	return fmt.Sprintf("%s (%s:%d:%d)", problem.GetMessage(), problem.GetFile(), problem.GetLine(), problem.GetColumn())
}

// deliver commits, then hands the script the settlements that are now safe, in
// the order of their positions. A replay gives them in that order too.
func (a *Attempt) deliver() {
	if a.journal.Commit(context.Background()) != nil {
		return // the supervisor stops the run
	}
	a.sending.Lock()
	defer a.sending.Unlock()
	committed, _, _ := a.journal.Committed()
	a.mu.Lock()
	safe := slices.IndexFunc(a.settling, func(s *scriptv1.Settlement) bool { return s.GetOrder() > committed })
	if safe < 0 {
		safe = len(a.settling)
	}
	settlements := slices.Clone(a.settling[:safe])
	a.settling = slices.Delete(a.settling, 0, safe)
	a.mu.Unlock()
	if safe > 0 {
		a.send(&scriptv1.ToScript{Settlements: settlements})
	}
}

func (a *Attempt) send(message *scriptv1.ToScript) {
	_ = a.setup.Script.Send(message) // listen learns why the process is gone
}

// dismissScript ends the script's process. A cancelled script first sees its open calls throw.
func (a *Attempt) dismissScript() {
	a.mu.Lock()
	var rejections []*scriptv1.Settlement
	if a.ending.status == runnerv1.RunStatus_RUN_STATUS_CANCELLED {
		for _, c := range a.openCalls() {
			if c.script.GetTimer() == nil {
				rejections = append(rejections, a.cancellation(c.script))
			}
		}
	}
	a.mu.Unlock()
	if len(rejections) > 0 {
		go a.send(&scriptv1.ToScript{Settlements: rejections})
		select {
		case <-a.listened:
		case <-time.After(farewell):
		}
	}
	a.setup.Script.Close()
	<-a.listened
}

func (a *Attempt) cancellation(sc *scriptv1.Call) *scriptv1.Settlement {
	return &scriptv1.Settlement{Call: sc.GetId(), Order: a.journal.Next(), Rejection: "the run was cancelled", Fatal: true}
}
