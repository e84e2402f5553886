package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// maxOtherCalls bounds the commands, checkpoints and timers of an attempt, as the agent cap does its agents.
const maxOtherCalls = 100_000

// claimer matches the script's calls with the journal's records, and passes on those that must run.
// Only the listener's goroutine uses it.
type claimer struct {
	*core
	kinds *kinds
	// lifted are the refusals of earlier attempts that this one would not make.
	lifted     map[*agentv1.Refusal]bool
	otherCalls int

	// toCheck are calls whose record is yet to be checked, and replayed are results that the script is yet to get.
	toCheck  []*call
	replayed []*scriptv1.Settlement
	// held are live calls that wait until the replay has run dry, since the script may end without them.
	held []*call

	recent recentChanges
}

func newClaimer(c *core, k *kinds) *claimer {
	return &claimer{core: c, kinds: k, lifted: c.setup.History.LiftedRefusals(c.attended(), c.policy.Reconsider)}
}

// claim needs mu.
func (cl *claimer) claim(sc *scriptv1.Call) {
	if cl.life.closed {
		cl.replayed = append(cl.replayed, cl.calls.cancellation(sc))
		return
	}
	c := newCall(sc, cl.kinds.of(sc))
	key, err := cl.keyOf(c)
	if refused, ok := errors.AsType[*rejection](err); ok {
		cl.calls.settle(c, &scriptv1.Settlement{Rejection: refused.message, Fatal: refused.fatal})
		return
	} else if err != nil {
		cl.tally.show(c.view, callQueued)
		cl.calls.fail(c, err.Error())
		return
	}
	c.claim = resume.CallOf(sc, key, c.view.GetLabel())
	c.plan = cl.calls.foresight.claim(cl.calls.ledger, c.claim, func(refusal *agentv1.Refusal) bool { return cl.lifted[refusal] })
	if check := c.plan.Check; check != nil && check.Stale && cl.setup.DryRun {
		c.plan = c.plan.Stale("")
		c.plan.Check = nil
	}
	cl.calls.open[sc.GetId()] = c
	if c.plan.ChangesSince != 0 || c.needsCheck() {
		cl.tally.show(c.view, callQueued) // so that it counts toward the cap on agents
		c.checking, cl.toCheck = true, append(cl.toCheck, c)
		return
	}
	cl.follow(c)
}

// needsCheck needs mu.
func (c *call) needsCheck() bool {
	checker, ok := c.kind.(checker)
	return ok && c.plan.Record != nil && checker.needsCheck(c)
}

func (cl *claimer) keyOf(c *call) (resume.Key, error) {
	if c.script.GetAgent() == nil {
		if cl.otherCalls++; cl.otherCalls > maxOtherCalls {
			message := fmt.Sprintf("the run reached its cap of %d commands, checkpoints and timers", maxOtherCalls)
			return resume.Key{}, &rejection{message: message, fatal: true}
		}
	}
	return c.kind.key(c.script)
}

// follow acts on a call's final plan. It needs mu.
func (cl *claimer) follow(c *call) {
	if c.plan.Check != nil && c.plan.Reason != runnerv1.LiveReason_LIVE_REASON_STALE {
		cl.calls.ledger.Holds(c.plan)
		c.view.Rechecked = true
	}
	if c.plan.Step != resume.Afresh {
		cl.calls.adopt(c, cl.lifted)
	}
	if c.plan.Step == resume.Reuse {
		cl.replayed = append(cl.replayed, cl.calls.reuse(c))
		return
	}
	cl.held = append(cl.held, c)
	if c.view != nil {
		cl.calls.explain(c)
		cl.tally.show(c.view, callQueued)
	}
}

// replay finishes the claims made so far. It gives the results that the journal holds for them, and whether it holds more.
//
// The script takes no result while it waits for these, so checks of any length leave the order of a replay as it was.
func (cl *claimer) replay(scriptGoesOn bool) (settlements []*scriptv1.Settlement, more bool) {
	var checked []*call
	var err error
	if scriptGoesOn && len(cl.toCheck) > 0 {
		if err = cl.runChecks(); err == nil {
			checked = cl.toCheck
		}
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if err != nil && cl.life.ctx.Err() == nil {
		cl.life.fail(err.Error())
	}
	for _, c := range checked {
		if c.checking = false; !cl.life.closed {
			cl.follow(c)
		}
	}
	settlements, cl.replayed, cl.toCheck = cl.replayed, nil, nil
	return settlements, cl.calls.ledger.HoldsResults()
}

func (cl *claimer) runChecks() error {
	for _, c := range cl.toCheck {
		if err := cl.decide(c); err != nil {
			return err
		}
	}
	checks, ctx := errgroup.WithContext(cl.life.ctx)
	checks.SetLimit(max(1, int(cl.setup.Snapshot.GetLimits().GetCommandConcurrency())))
	for _, c := range cl.toCheck {
		checks.Go(func() error {
			if err := cmp.Or(ctx.Err(), c.kind.(checker).check(ctx, c)); err != nil {
				return fmt.Errorf("check the earlier result of %s: %w", c.view.GetLabel(), err)
			}
			return nil
		})
	}
	return checks.Wait()
}

// admitHeld passes on the live calls that the replay did not make needless.
func (cl *claimer) admitHeld() {
	cl.mu.Lock()
	if cl.life.closed {
		cl.mu.Unlock()
		return
	}
	// Checkpoints go first: one that no one can answer pauses the run, and nothing should start before that.
	order, batches := []kind{cl.kinds.checkpoints}, map[kind][]*call{}
	for _, c := range cl.held {
		if cl.calls.open[c.script.GetId()] == nil {
			continue // a timer that was cleared
		}
		if batches[c.kind] = append(batches[c.kind], c); !slices.Contains(order, c.kind) {
			order = append(order, c.kind)
		}
	}
	cl.held = nil
	cl.life.addWorker()
	cl.mu.Unlock()

	for _, k := range order {
		if len(batches[k]) > 0 {
			k.admit(batches[k])
		}
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.life.workerDone()
}
