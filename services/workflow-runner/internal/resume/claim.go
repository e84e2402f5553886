package resume

import (
	"slices"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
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
	// Restart goes on from the transcript as a new start, told what changed.
	Restart
)

// Plan is the answer to a claim.
type Plan struct {
	Step   Step
	Reason runnerv1.LiveReason
	// Record is the one claimed; nil if there was none.
	Record *journalv1.Record
	// Allowed are the record's refused tool calls that may now be made.
	Allowed []*agentv1.Refusal
	// LostWorktree is set by the check that found the record's worktree deleted, with its work.
	LostWorktree bool

	nth int32
}

// Call is what the rule needs to know of a call.
type Call struct {
	Key        Key
	Label      string
	Checkpoint bool
	// The highest WriteMark, and the latest write, among the writers that its lane follows.
	FollowsMark, FollowsWrite int64
}

// CallOf describes a script's call to the rule.
func CallOf(sc *scriptv1.Call, key Key, label string) Call {
	return Call{Key: key, Label: label, Checkpoint: sc.GetCheckpoint() != nil, FollowsMark: sc.GetFollows(), FollowsWrite: sc.GetFollowsWrite()}
}

// Claim takes the best record for a call. Each record is given out once.
func (l *Ledger) Claim(call Call, nowAllowed func(*agentv1.Refusal) bool) Plan {
	nth := l.count(call.Key)
	record := l.unclaimed[call.Key].take(l.staleBefore(call))
	if record == nil {
		if l.forced[call.Key] > 0 {
			l.forced[call.Key]--
			return Plan{Reason: runnerv1.LiveReason_LIVE_REASON_FORCED, nth: nth}
		}
		return Plan{Reason: runnerv1.LiveReason_LIVE_REASON_NEW, nth: nth}
	}
	if record.GetState() == Finished {
		l.results--
	}
	if record.GetGeneration() != l.generation || record.GetLabel() != call.Label || record.GetNth() != nth {
		record.Generation, record.Label, record.Nth = l.generation, call.Label, nth
		l.save(&journalv1.Entry{Kind: &journalv1.Entry_Claim{Claim: &journalv1.Claim{Record: record.GetId(), Label: call.Label, Nth: nth}}})
	}

	plan := Plan{Record: record, Step: Continue, nth: nth}
	for _, refusal := range record.GetRefusals() {
		if nowAllowed(refusal) {
			plan.Allowed = append(plan.Allowed, refusal)
		}
	}
	// A writer never restarts blank: that is how a pull request gets opened twice.
	over := Afresh
	if record.GetLastWrite() != nil {
		over = Restart
	}
	switch state := record.GetState(); {
	case !valid(record, l.staleBefore(call)):
		plan.Step, plan.Reason = over, runnerv1.LiveReason_LIVE_REASON_STALE
	case len(plan.Allowed) > 0:
		plan.Reason = runnerv1.LiveReason_LIVE_REASON_REFUSED
	case state == Finished:
		plan.Step = Reuse
	case state == Open:
		plan.Reason = runnerv1.LiveReason_LIVE_REASON_INTERRUPTED
	case state == FailedAtEndpoint:
		plan.Reason = runnerv1.LiveReason_LIVE_REASON_FAILED
	default:
		plan.Step, plan.Reason = over, runnerv1.LiveReason_LIVE_REASON_FAILED
	}
	if plan.Step == Continue && record.GetTurns() == 0 && record.GetLastWrite() == nil {
		plan.Step = Afresh // it has seen nothing yet, and a later start stays valid for longer
	}
	return plan
}

// count gives the number of this attempt's earlier calls with a key, and adds one.
func (l *Ledger) count(key Key) int32 {
	nth := l.made[key]
	if l.made[key]++; nth == 1 && !l.shared[key] {
		l.save(&journalv1.Entry{Kind: &journalv1.Entry_RepeatedKey{RepeatedKey: key[:]}})
	}
	return nth
}

// staleBefore is the position after which a record must have started to be valid for a call.
func (l *Ledger) staleBefore(call Call) int64 {
	if l.shared[call.Key] {
		// One lane's "run the tests" may have started while another lane's fix was
		// still writing, and must not answer for that lane.
		return call.FollowsWrite
	}
	return call.FollowsMark
}

// Start carries out a plan other than Reuse at a position, and returns the record to work on.
// Until then the claimed record is as it was, so a call that is never admitted loses nothing.
// The caller saves the record.
func (l *Ledger) Start(call Call, plan Plan, position int64) *journalv1.Record {
	record := plan.Record
	switch plan.Step {
	case Afresh:
		if record != nil {
			l.retire(record)
		}
		l.lastID++
		record = &journalv1.Record{Id: l.lastID, Key: call.Key[:], Label: call.Label, Generation: l.generation, Started: position, Nth: plan.nth, Checkpoint: call.Checkpoint}
	case Restart:
		record.Started, record.Superseded = position, false
	}
	// An agent that goes on from its transcript does not try again what is still refused, so that stays undone.
	record.Refusals = slices.DeleteFunc(record.Refusals, func(r *agentv1.Refusal) bool { return slices.Contains(plan.Allowed, r) })
	record.State, record.ValueJson, record.Finished, record.EndTime = Open, "", 0, nil
	return record
}
