package engine

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// pool runs calls in order, a limited number at once. A queued call costs no goroutine.
type pool struct {
	limit, running int
	queue          []*call
}

// admitHeld passes on the live calls that the replay did not make needless.
func (a *Attempt) admitHeld() {
	now := time.Now()
	for _, c := range a.held {
		if a.open[c.script.GetId()] == nil || a.closed {
			continue // a timer that was cleared, or an attempt that is over
		}
		switch c.script.GetKind().(type) {
		case *scriptv1.Call_Agent:
			a.agents.queue = append(a.agents.queue, c)
		case *scriptv1.Call_Exec:
			a.commands.queue = append(a.commands.queue, c)
		case *scriptv1.Call_Checkpoint:
			a.openCheckpoint(c)
		case *scriptv1.Call_Timer:
			a.setTimer(c, now)
		}
	}
	a.held = nil
	a.dispatch()
}

func (a *Attempt) dispatch() {
	for _, p := range []*pool{&a.agents, &a.commands} {
		for waiting := len(p.queue); waiting > 0 && p.running < p.limit && a.admitting(); waiting-- {
			p.running++
			go a.work(p)
		}
	}
}

func (a *Attempt) admitting() bool {
	return a.released && !a.closed && !a.pausing() && a.ctx.Err() == nil
}

// work runs queued calls until none is left.
func (a *Attempt) work(p *pool) {
	for c := a.next(p); c != nil; c = a.next(p) {
		switch {
		case a.overBudget(c):
		case c.script.GetAgent() != nil:
			a.runAgent(c)
		default:
			a.runExec(c)
		}
		a.deliver()
	}
}

func (a *Attempt) next(p *pool) *call {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(p.queue) == 0 || !a.admitting() {
		if p.running--; a.ending != nil {
			a.poke()
		}
		return nil
	}
	c := p.queue[0]
	p.queue[0], p.queue = nil, p.queue[1:]
	return c
}

// overBudget rejects an agent that the budget no longer admits. One that an earlier attempt admitted goes on.
func (a *Attempt) overBudget(c *call) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	budget := a.tally.run.GetBudget()
	if budget == 0 || a.spent < budget || c.script.GetAgent() == nil || c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_INTERRUPTED {
		return false
	}
	c.view.Error, c.view.EndTime = fmt.Sprintf("the budget of %d output tokens is spent", budget), timestamppb.Now()
	a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_CANCELLED)
	a.tally.warn("Agents were not started, because " + c.view.GetError() + ".")
	a.settle(c, &scriptv1.Settlement{Rejection: c.view.GetError(), Fatal: true})
	return true
}

// wrote moves the record's last write up to now.
func (a *Attempt) wrote(c *call) {
	a.ledger.Wrote(c.record, c.began, a.journal.Next())
	a.tally.wrote = true
}

// makeUp gives a dry run's answer. A call that wrote before is taken to write again.
func (a *Attempt) makeUp(c *call, valueJSON string) {
	a.start(c)
	if c.plan.Step != ledger.Afresh && c.record.GetLastWrite() != nil {
		a.wrote(c)
	}
	a.finish(c, valueJSON)
}
