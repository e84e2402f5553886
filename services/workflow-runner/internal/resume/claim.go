package resume

import (
	"cmp"
	"slices"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cmdline"
)

// Kind is what the rule tells apart among calls.
type Kind int

// The kinds.
const (
	// Other is a call whose result only a writer before it can make stale, such as a timer.
	Other Kind = iota
	Agent
	Command
	Checkpoint
)

// Call is what the rule needs to know of a call.
type Call struct {
	Key   Key
	Label string
	Kind  Kind
	// The highest WriteMark, and the latest write, among the writers that its lane follows.
	FollowsMark, FollowsWrite int64
	// SettledWriteAttempt is where the latest attempt began in which a call wrote that has settled by now, in any lane.
	SettledWriteAttempt int64
	// MayFollowWrite is for a dry run: the call follows an agent that would run, and that may or may not write.
	MayFollowWrite bool
	// InWorktree says that it works in a worktree that the script named, and not on the checkout.
	InWorktree bool
	// Command is a command's text, and Repeatable says that the script lets it run twice.
	Command    string
	Repeatable bool
}

// CallOf describes a script's call to the rule.
func CallOf(sc *scriptv1.Call, key Key, label string) Call {
	call := Call{Key: key, Label: label, FollowsMark: sc.GetFollows(), FollowsWrite: sc.GetFollowsWrite()}
	call.SettledWriteAttempt = sc.GetSettledWriteAttempt()
	switch kind := sc.GetKind().(type) {
	case *scriptv1.Call_Agent:
		call.Kind, call.InWorktree = Agent, kind.Agent.GetWorkingDir() != ""
	case *scriptv1.Call_Exec:
		call.Kind, call.InWorktree, call.Repeatable = Command, kind.Exec.GetWorkingDir() != "", kind.Exec.GetRepeatable()
		call.Command = cmp.Or(kind.Exec.GetCommand(), cmdline.Quote(kind.Exec.GetArgv()))
	case *scriptv1.Call_Checkpoint:
		call.Kind = Checkpoint
	}
	return call
}

// Claim takes the best record for a call, and says what to do with it. Each record is given out once.
func (l *Ledger) Claim(call Call, nowAllowed func(*agentv1.Refusal) bool) Plan {
	nth := l.count(call.Key)
	record := l.unclaimed[call.Key].take(l.staleBefore(call))
	if record == nil {
		forced := l.forced[call.Key]
		if len(forced) == 0 {
			return Plan{Reason: reasonNew, nth: nth}
		}
		l.forced[call.Key] = forced[1:]
		return Plan{Reason: reasonForced, nth: nth, previous: forced[0].GetId()}
	}
	if record.GetState() == Finished {
		l.results--
	}
	if record.GetGeneration() != l.generation || record.GetLabel() != call.Label || record.GetNth() != nth {
		record.Label, record.Nth = call.Label, nth
		l.saveClaim(record, &journalv1.Claim{})
	}

	plan := Plan{Record: record, ValueStart: l.valueStarts[record.GetId()], nth: nth}
	for _, refusal := range record.GetRefusals() {
		if nowAllowed(refusal) {
			plan.Allowed = append(plan.Allowed, refusal)
		}
	}
	plan.Step, plan.Reason = stepIfValid(record, len(plan.Allowed) > 0)
	unpaid := record.GetState() == Open && record.GetUsage() == nil && record.GetLastWrite() == nil
	if unpaid && record.GetRecording() != 0 {
		// It was cut off while it took its earlier replies, so it takes them again, which is a check in itself.
		plan.Step, plan.Recording = Afresh, record.GetRecording()
		return plan
	}
	return l.Decide(plan, call, nil)
}

// Decide finishes a plan that has ChangesSince, given those changes.
func (l *Ledger) Decide(plan Plan, call Call, changedSince Changes) Plan {
	record := plan.Record
	if plan = l.judge(plan, call, changedSince); plan.Check != nil {
		plan.checkBegan = l.next()
	}
	if call.Kind != Command || record.GetLastWrite() == nil || plan.ChangesSince != 0 {
		return plan
	}
	if plan.Step == Reuse && call.MayFollowWrite && !mayRepeat(record, call) {
		plan = plan.Stale("an agent before it runs again, and may change files")
	}
	if plan.Step != Reuse {
		plan = l.guardCommand(plan, call)
	}
	return plan
}

// stepIfValid is what to do with a record that nothing has made stale.
func stepIfValid(record *journalv1.Record, refusalLifted bool) (step Step, reason runnerv1.LiveReason) {
	switch state := record.GetState(); {
	case refusalLifted:
		reason = reasonRefused
	case state == Finished:
		return Reuse, 0
	case state == Open:
		reason = reasonInterrupted
	case state == FailedAtEndpoint:
		reason = reasonFailed
	default:
		return startOver(record), reasonFailed
	}
	// An executor may have done more than it has told.
	if record.GetTurns() == 0 && record.GetLastWrite() == nil && record.GetExecutor() == "" {
		return Afresh, reason // it has seen nothing yet, and a later start stays valid for longer
	}
	return Continue, reason
}

// judge makes a plan stale, or adds a check to it, if what its record saw may no longer hold.
func (l *Ledger) judge(plan Plan, call Call, changedSince Changes) Plan {
	record, compared := plan.Record, plan.ChangesSince != 0
	plan.ChangesSince = 0
	reader := record.GetLastWrite() == nil
	// What an agent saw is in its tools' results. One that used no tool has only its prompt, which is in the key.
	// A record that was cut off may have a result in its transcript that it has not counted yet.
	sawSomething := call.Kind == Command || record.GetToolCalls() > 0 || record.GetState() != Finished
	checkable := plan.Step != Afresh && sawSomething

	onExecutor := record.GetExecutor() != ""

	overlapped := seen(record) <= call.FollowsWrite
	if !valid(record, l.staleBefore(call)) || overlapped && !l.mayOverlap(record, call) {
		if !reader || call.Kind != Agent || !checkable || onExecutor {
			return plan.Stale("")
		}
		plan.Check = &Check{AfterWrite: true, Stale: true}
		return plan
	}
	if call.Kind != Agent && call.Kind != Command || plan.Step == Afresh {
		return plan
	}

	s := l.suspect(record, call)
	files := slices.Concat(s.files, s.environment, changedSince)
	switch {
	case s.instructions && call.Kind == Agent:
		return plan.Stale("the project's instructions changed")
	case len(s.environment) > 0 && (!reader || onExecutor):
		return plan.Stale(s.environment.String())
	case onExecutor && len(files) > 0:
		return plan.Stale(files.String())
	case !checkable && !onExecutor:
	case reader && !onExecutor && (overlapped || s.current):
		plan.Check = &Check{AfterWrite: overlapped}
	case !compared && l.unorderedSince(record, call) != 0:
		plan.ChangesSince = l.unorderedSince(record, call)
	case compared || len(files) > 0:
		return l.judgeByFiles(plan, call, files)
	}
	return plan
}

// judgeByFiles is for a record to which only these changes matter, as it is older than some of the run's own.
func (l *Ledger) judgeByFiles(plan Plan, call Call, files Changes) Plan {
	record := plan.Record
	reader, changedFiles := record.GetLastWrite() == nil, l.changedBy[record.GetId()]
	switch {
	case len(files) == 0:
	case reader || call.Kind == Agent:
		plan.Check = &Check{Files: files, Commands: !reader && !changedFiles}
		return plan
	case plan.Step != Reuse:
		return plan
	case !changedFiles || call.Repeatable || files.Affect(call.Command):
		return plan.Stale(files.String())
	}
	l.saveClaim(record, &journalv1.Claim{Cleared: l.next()})
	return plan
}

// mayOverlap reports whether a record can serve a call although it started while a writer that
// the call follows was at work. That is usual in a hand-made pool; see WriteMark.
func (l *Ledger) mayOverlap(record *journalv1.Record, call Call) bool {
	switch {
	case call.Kind == Checkpoint:
		return false
	case record.GetLastWrite() == nil:
		return record.GetExecutor() == "" // it is checked, where it can be
	}
	// A "writer" that changed nothing may be another lane's "run the tests", from before this lane's fix.
	// If the script ran to its end, such a twin would have made the key a shared one.
	return l.scriptEnded || l.changedBy[record.GetId()] || seen(record) > l.lastChange
}

// guardCommand keeps a command that may have had effects beyond the project from running twice unasked.
func (l *Ledger) guardCommand(plan Plan, call Call) Plan {
	switch record := plan.Record; {
	case mayRepeat(record, call):
		plan.Step = Restart
	case !l.keep:
		plan.Step = Hold
	case record.GetState() != Finished:
		plan.Step = Skip
	default:
		plan.Step, plan.Kept = Reuse, true
		l.saveClaim(record, &journalv1.Claim{Checked: l.next()})
	}
	return plan
}

func mayRepeat(record *journalv1.Record, call Call) bool {
	return call.Repeatable || record.GetContained()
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

// Start carries out a plan other than Reuse and Hold at a position, and returns the record to work on.
// Until then the claimed record is as it was, so a call that is never admitted loses nothing.
// The caller saves the record.
func (l *Ledger) Start(call Call, plan Plan, position int64) *journalv1.Record {
	record := plan.Record
	switch plan.Step {
	case Afresh:
		previous := plan.previous
		if record != nil {
			if previous = record.GetId(); record.GetState() != Finished {
				previous = record.GetPrevious()
			}
			l.retire(record)
		}
		l.lastID++
		record = &journalv1.Record{
			Id: l.lastID, Key: call.Key[:], Label: call.Label, Generation: l.generation, Started: position, Nth: plan.nth,
			Checkpoint: call.Kind == Checkpoint, Previous: previous, Recording: plan.Recording,
		}
	case Restart, Skip:
		record.Started, record.Superseded = position, false
	}
	// An agent that goes on from its transcript does not try again what is still refused, so that stays undone.
	record.Refusals = slices.DeleteFunc(record.Refusals, func(r *agentv1.Refusal) bool { return slices.Contains(plan.Allowed, r) })
	record.State, record.ValueJson, record.Finished, record.EndTime = Open, "", 0, nil
	return record
}

// isClaimed is for a record that the attempt began with, and did not retire.
func (l *Ledger) isClaimed(record *journalv1.Record) bool {
	return !l.unclaimed[Key(record.GetKey())].holds(record)
}

// EarlierVersions gives the writers that a new call may be another version of: the agents
// of earlier attempts that changed the checkout, and that no call of this one has claimed.
func (l *Ledger) EarlierVersions(call Call, most int) []*journalv1.Record {
	l.earlierWriters = slices.DeleteFunc(l.earlierWriters, l.isClaimed)
	var sameLabel, others []*journalv1.Record
	for _, record := range l.earlierWriters {
		switch {
		case record.GetLabel() == call.Label:
			sameLabel = append(sameLabel, record)
		case len(others) < most:
			others = append(others, record)
		}
	}
	all := append(sameLabel, others...)
	return all[:min(len(all), most)]
}
