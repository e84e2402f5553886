package ledger

import (
	"fmt"
	"slices"
	"strings"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Options say how an attempt differs from the last.
type Options struct {
	Policy *runnerv1.Policy
	// Changed says that the source, the args or an input is new.
	Changed bool
	// Fresh names the labels of records to retire.
	Fresh    []string
	FreshAll bool
}

// Ledger holds the records that one attempt's calls may claim. It is not safe for concurrent use.
type Ledger struct {
	save       func(*journalv1.Entry)
	generation int32
	lastID     int64
	// unclaimed lists each key's records, oldest first.
	unclaimed map[Key][]*journalv1.Record
	forced    map[Key]int
	results   int
}

// UnknownLabelError is a label to run again that no record has.
type UnknownLabelError struct {
	Label string
	Known []string
}

func (e *UnknownLabelError) Error() string {
	return fmt.Sprintf("no call of this run has the label %q; its labels include: %s", e.Label, strings.Join(e.Known, ", "))
}

// Check reports why Begin would not do what the options ask.
func (h *History) Check(o Options) error {
	if len(o.Fresh) == 0 {
		return nil
	}
	var labels []string
	for _, record := range h.Records() {
		labels = append(labels, record.GetLabel())
	}
	for _, label := range o.Fresh {
		if !slices.Contains(labels, label) {
			slices.Sort(labels)
			labels = slices.Compact(labels)
			return &UnknownLabelError{Label: label, Known: labels[:min(len(labels), 20)]}
		}
	}
	return nil
}

// Begin starts an attempt, and uses the history up. The ledger's changes go to save.
func (h *History) Begin(o Options, save func(*journalv1.Entry)) *Ledger {
	l := &Ledger{save: save, generation: h.generation, unclaimed: map[Key][]*journalv1.Record{}, forced: map[Key]int{}}
	if o.Changed || l.generation == 0 {
		l.generation++
	}
	save(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: &journalv1.Attempt{Generation: l.generation, Policy: o.Policy}}})

	for _, record := range h.Records() {
		l.lastID = record.GetId()
		if record.GetState() == Retired {
			continue
		}
		key := Key(record.GetKey())
		// A script that no longer made this call has changed files since.
		abandoned := h.wrote && record.GetGeneration() < h.generation
		switch {
		case o.FreshAll || slices.Contains(o.Fresh, record.GetLabel()):
			l.forced[key]++
			l.retire(record)
			continue
		case abandoned && h.ended:
			l.retire(record)
			continue
		case abandoned && o.Changed && !record.GetSuperseded():
			// That script was cut off and may only not have got this far, so a writer keeps its transcript.
			record.Superseded = true
			l.Save(record)
		}
		l.unclaimed[key] = append(l.unclaimed[key], record)
		if record.GetState() == Finished {
			l.results++
		}
	}
	return l
}

// HoldsResults reports whether some call could still be answered from the journal.
func (l *Ledger) HoldsResults() bool { return l.results > 0 }

// Save stores a record's new state.
func (l *Ledger) Save(record *journalv1.Record) { l.save(RecordEntry(record)) }

func (l *Ledger) retire(record *journalv1.Record) {
	record.State, record.ValueJson, record.Refusals = Retired, "", nil
	l.Save(record)
}

// Wrote notes that a record, which began at a position in this attempt, is about to write.
func (l *Ledger) Wrote(record *journalv1.Record, began, position int64) {
	record.LastWrite = &journalv1.Write{Position: position, Began: began, Generation: l.generation}
	l.Save(record)
}

// WriteMark is the position before which records are stale for the lanes that follow this one; 0 if it never wrote.
func (l *Ledger) WriteMark(record *journalv1.Record) int64 {
	write := record.GetLastWrite()
	if write.GetGeneration() == l.generation {
		// A hand-made pool deals its items to other lanes on a replay. While the
		// script is the same, what started after the writer did was either behind
		// it or beside it, and has seen all that it ever would.
		return write.GetBegan()
	}
	return write.GetPosition()
}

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
}

// Call is what the rule needs to know of a call.
type Call struct {
	Key   Key
	Label string
	// Follows is the highest write mark that its lane follows.
	Follows int64
}

// Claim takes the best record for a call. Each record is given out once.
func (l *Ledger) Claim(call Call, nowAllowed func(*agentv1.Refusal) bool) Plan {
	record := l.take(call)
	if record == nil {
		if l.forced[call.Key] > 0 {
			l.forced[call.Key]--
			return Plan{Reason: runnerv1.LiveReason_LIVE_REASON_FORCED}
		}
		return Plan{Reason: runnerv1.LiveReason_LIVE_REASON_NEW}
	}
	if record.GetGeneration() != l.generation || record.GetLabel() != call.Label {
		record.Generation, record.Label = l.generation, call.Label
		l.save(&journalv1.Entry{Kind: &journalv1.Entry_Claim{Claim: &journalv1.Claim{Record: record.GetId(), Label: call.Label}}})
	}

	plan := Plan{Record: record, Step: Continue}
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
	case !valid(record, call):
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
	return plan
}

func valid(record *journalv1.Record, call Call) bool {
	return !record.GetSuperseded() && record.GetStarted() > call.Follows
}

// take prefers valid to stale, finished to unfinished, then the earliest.
func (l *Ledger) take(call Call) *journalv1.Record {
	candidates := l.unclaimed[call.Key]
	best, bestRank := -1, -1
	for i, record := range candidates {
		rank := 0
		if valid(record, call) {
			rank += 2
		}
		if record.GetState() == Finished {
			rank++
		}
		if rank > bestRank {
			best, bestRank = i, rank
		}
		if rank == 3 {
			break
		}
	}
	if best < 0 {
		return nil
	}
	record := candidates[best]
	copy(candidates[1:], candidates[:best])
	if candidates[0], l.unclaimed[call.Key] = nil, candidates[1:]; len(candidates) == 1 {
		delete(l.unclaimed, call.Key)
	}
	if record.GetState() == Finished {
		l.results--
	}
	return record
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
		record = &journalv1.Record{Id: l.lastID, Key: call.Key[:], Label: call.Label, Generation: l.generation, Started: position}
	case Restart:
		record.Started, record.Superseded, record.Refusals = position, false, nil
	default:
		record.Refusals = slices.DeleteFunc(record.Refusals, func(r *agentv1.Refusal) bool { return slices.Contains(plan.Allowed, r) })
	}
	record.State, record.ValueJson, record.Finished, record.EndTime = Open, "", 0, nil
	return record
}
