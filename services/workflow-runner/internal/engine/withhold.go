package engine

import (
	"cmp"
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// maxHeldCommands bounds those that a summary lists.
const maxHeldCommands = 100

// cutOffValue is what a script gets for a command whose end was never recorded, once a person says to go on without it.
const cutOffValue = `{"exitCode":-1,"stdout":"","stderr":"The command was cut off, and its outcome is unknown.","cutOff":true}`

// withhold deals with the commands that must not run twice unasked, and returns the others. There is no model to
// judge what a second `gh pr create` would do, so the run pauses. A dry run only lists them.
func (k *commands) withhold(calls []*call) (toRun []*call) {
	settled := false
	k.mu.Lock()
	for _, c := range calls {
		switch c.plan.Step {
		case resume.Hold:
			k.hold(c)
			settled = settled || k.setup.DryRun
		case resume.Skip:
			k.calls.warnOfSkipped(c)
			k.calls.start(c)
			k.calls.finish(c, cutOffValue)
			settled = true
		default:
			toRun = append(toRun, c)
		}
	}
	if held := k.tally.run.GetHeldCommands(); len(held) > 0 && !k.setup.DryRun {
		k.life.pause(describeHeld(held))
	}
	k.mu.Unlock()
	if settled {
		k.outbox.deliver()
	}
	return toRun
}

// holdIfReworded changes the plan of a command that is new only because a result went into its text, or for its time limit.
// The replay has run dry by now, so an earlier command that the script still gives has been claimed.
func (k *commands) holdIfReworded(c *call) error {
	k.mu.Lock()
	earlier := k.calls.ledger.Reworded(c.claim, c.plan, c.script.GetExec(), k.calls.newestResult)
	k.mu.Unlock()
	if earlier.Record == nil {
		return nil
	}
	value, err := k.values.of(k.life.ctx, earlier)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	c.plan = k.calls.ledger.StandIn(c.claim, c.plan, c.script.GetExec(), earlier.Record, value)
	k.journal.Message(c.plan.Record.GetId(), c.opening())
	showProgress(c.view, c.plan.Record)
	k.calls.explain(c)
	return nil
}

// hold needs mu.
func (k *commands) hold(c *call) {
	held := &runnerv1.HeldCommand{
		Call: c.view.GetId(), Label: c.view.GetLabel(), Command: c.view.GetPrompt(), Reason: c.view.GetLiveDetail(),
		CutOff: c.plan.Record.GetState() != resume.Finished,
	}
	if c.plan.Record.GetState() == resume.Open && c.plan.Record.GetStandsFor() == 0 {
		held.Reason = "cut off last time, so its outcome is unknown"
	}
	if run := k.tally.run; len(run.GetHeldCommands()) < maxHeldCommands {
		run.HeldCommands = append(run.HeldCommands, held)
	}
	if k.setup.DryRun {
		// What follows is shown as it would be with the result kept.
		record := c.plan.Record
		k.tally.show(c.view, callCancelled)
		k.calls.settle(c, &scriptv1.Settlement{ValueJson: cmp.Or(record.GetValueJson(), encodeExec(tools.ExecResult{}))})
	}
}

func describeHeld(held []*runnerv1.HeldCommand) string {
	first, others := held[0], ""
	if len(held) > 1 {
		others = fmt.Sprintf(" (and so may %d more)", len(held)-1)
	}
	return fmt.Sprintf("the command %q (%s) is held back: %s. It may have had effects beyond the project%s. "+
		"A resume can run call %d again, or go on without",
		first.GetLabel(), first.GetCommand(), first.GetReason(), others, first.GetCall())
}

// warnOfSkipped needs mu.
func (t *callTable) warnOfSkipped(c *call) {
	t.tally.warn(fmt.Sprintf("The command %q gave no result last time and was not run again, so its outcome is unknown.", c.view.GetLabel()))
}

// warnOfKept tells the user of a command's result that may be out of date. It needs mu.
func (t *callTable) warnOfKept(c *call) {
	const message = "The command %q was not run again, and its result may be out of date (%s). A resume can run call %d fresh."
	t.tally.warn(fmt.Sprintf(message, c.view.GetLabel(), c.plan.Explain(t.writers[c.script.GetFollowsCall()]), c.view.GetId()))
}

// warnOfUnchecked tells the user which reused results rest on programs whose other inputs Skein cannot see. It needs mu.
func (t *callTable) warnOfUnchecked() {
	const message = "These reused results rest on commands that a recheck cannot run again: %s. " +
		"If something outside the project has changed for them, such as a service or a global package, a resume can run them fresh."
	if len(t.unchecked) > 0 {
		t.tally.warn(fmt.Sprintf(message, plaintext.List(t.unchecked, 10)))
	}
}

// foresight lets a dry run foresee held commands. It cannot know whether an agent that has not written yet will.
// To take that for granted would show all that follows as stale, so it counts only against commands with effects.
type foresight struct {
	// guesses are the positions that stand for such agents' writes.
	guesses map[int64]bool
}

// guess marks a made-up agent's settlement. It needs mu.
func (f *foresight) guess(s *scriptv1.Settlement, position int64) {
	if f.guesses == nil {
		f.guesses = map[int64]bool{}
	}
	f.guesses[position], s.LastWrite = true, position
}

// claim is Ledger.Claim with the guesses taken into account. It needs mu.
func (f *foresight) claim(ledger *resume.Ledger, claim resume.Call, nowAllowed func(*agentv1.Refusal) bool) resume.Plan {
	if f.guesses[claim.FollowsWrite] {
		claim.FollowsWrite, claim.MayFollowWrite = claim.FollowsMark, true
	}
	return ledger.Claim(claim, nowAllowed)
}
