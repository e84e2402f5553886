package resume

import (
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Step is what a call does with the record that it claimed.
type Step int

// The steps.
const (
	// Afresh starts a blank record.
	Afresh Step = iota
	// Reuse takes the result.
	Reuse
	// Continue goes on from the last saved turn.
	Continue
	// Restart goes on from the transcript as a new start, told what changed. A command runs again.
	Restart
	// Hold pauses the run at a command that must not run twice unasked.
	Hold
	// Skip goes on without the result of such a command, which never gave one.
	Skip
)

const (
	reasonNew         = runnerv1.LiveReason_LIVE_REASON_NEW
	reasonFailed      = runnerv1.LiveReason_LIVE_REASON_FAILED
	reasonInterrupted = runnerv1.LiveReason_LIVE_REASON_INTERRUPTED
	reasonRefused     = runnerv1.LiveReason_LIVE_REASON_REFUSED
	reasonForced      = runnerv1.LiveReason_LIVE_REASON_FORCED
	reasonStale       = runnerv1.LiveReason_LIVE_REASON_STALE
)

// Plan is the answer to a claim.
type Plan struct {
	Step   Step
	Reason runnerv1.LiveReason
	// Record is the one claimed; nil if there was none.
	Record *journalv1.Record
	// ChangesSince, if not 0, leaves the plan undecided. Ledger.Decide then needs the files that changed since that time.
	ChangesSince int64
	// Check, if set, must be made before Step is taken.
	Check *Check
	// Cause says what made the record stale, unless that was a writer that the call follows.
	Cause string
	// Recording, if not 0, is the record whose replies a reader is offered, so that it pays only from the first turn that differs.
	Recording int64
	// Kept marks the result of a command that is used although it may be stale. The user is told.
	Kept bool
	// Allowed are the record's refused tool calls that may now be made.
	Allowed []*agentv1.Refusal
	// ValueStart is set if the record's value is too large to be in it.
	ValueStart string

	nth      int32
	previous int64
	// superseded is as the record was when it was found stale. Keeping its result clears the record's own flag.
	superseded bool
	// checkBegan is the position that a check vouches for. A write may come before it is over.
	checkBegan int64
}

// Stale gives the plan for a record that a check has found out of date.
func (p Plan) Stale(cause string) Plan {
	p.Step, p.Reason, p.Cause = startOver(p.Record), reasonStale, cause
	p.superseded = p.Record.GetSuperseded()
	// Replies that led to a failure would lead there again, and an answer that rests on no read has nothing to be rechecked by.
	wouldGoOn := p.Record.GetState() == Open || p.Record.GetState() == FailedAtEndpoint
	if p.Step == Afresh && p.Record.GetTurns() > 0 && (p.Check != nil || wouldGoOn) {
		p.Recording = p.Record.GetId()
	}
	return p
}

// Lost gives the plan for a record whose work no longer exists, so that even a writer starts blank.
func (p Plan) Lost(cause string) Plan {
	p.Step, p.Reason, p.Cause, p.Check = Afresh, reasonStale, cause, nil
	return p
}

// startOver never has a writer start blank: that is how a pull request gets opened twice.
func startOver(record *journalv1.Record) Step {
	if record.GetLastWrite() != nil {
		return Restart
	}
	return Afresh
}
