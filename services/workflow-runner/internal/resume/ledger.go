package resume

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Options say how an attempt differs from the last.
type Options struct {
	Policy *runnerv1.Policy
	// Changed says that the source, the args or an input is new.
	Changed bool
	// ByModel says that a model asked for the attempt, and not a person.
	ByModel bool
	// Instructions is a digest of the project's instructions.
	Instructions []byte
	// Time is when the attempt begins, in nanoseconds since 1970.
	Time int64

	// Fresh and FreshRecords name the records to retire, by label and by id.
	Fresh        []string
	FreshRecords []int64
	FreshAll     bool

	// Move is set if the attempt works in another folder than the last. The history has had it applied.
	Move *journalv1.Move
	// Scan is the look at the files that was taken for this attempt, if any. The history has had it applied.
	Scan *journalv1.FileScan
	// ChangedFiles are those that others changed, less the run's own scripts.
	ChangedFiles Changes
	// Environment has the programs and variables that are no longer what they were, and ChangedEnvironment names
	// those that the run did not change itself.
	Environment        []*journalv1.EnvironmentItem
	ChangedEnvironment []string
	// Keep takes results as they are. With Recheck, or after a pause at a command, it speaks only of held commands.
	Keep, Recheck bool
	// AskAboutChanges keeps calls that are named to run again from standing for a choice about changed files.
	AskAboutChanges bool
	// WasHeld says that the last attempt paused at a command.
	WasHeld bool
}

func (o Options) namesCalls() bool { return len(o.Fresh)+len(o.FreshRecords) > 0 }

// asksAgain reports whether people's answers lapse. A yes was to the run as it was,
// and a model must not spend it on other work, or twice.
func (o Options) asksAgain() bool { return o.ByModel && (o.Changed || o.namesCalls()) }

func (o Options) forces(record *journalv1.Record) bool {
	named := slices.Contains(o.Fresh, record.GetLabel()) || slices.Contains(o.FreshRecords, record.GetId())
	return o.FreshAll || named || o.asksAgain() && record.GetCheckpoint()
}

// Ledger holds the records that one attempt's calls may claim. It is not safe for concurrent use.
type Ledger struct {
	// next takes a position, and save stores an entry.
	next func() int64
	save func(*journalv1.Entry)

	generation int32
	// began is the attempt's first position.
	began  int64
	lastID int64
	keep   bool
	// lastWrite is the position of this attempt's latest write.
	lastWrite    int64
	attemptTimes map[int64]int64

	unclaimed   map[Key]*candidates
	valueStarts map[int64]string
	results     int
	// forced are the records that the options retired, and earlierWriters the agents that wrote in earlier attempts.
	forced         map[Key][]*journalv1.Record
	earlierWriters []*journalv1.Record
	// sites has the commands that must not run twice unasked.
	sites commandSites
	// shared keys were called in several places by an earlier attempt. made counts this attempt's calls.
	shared map[Key]bool
	made   map[Key]int32

	// These are as the earlier attempts left them.
	doubts      []doubt
	changedBy   map[int64]bool
	lastChange  int64
	scriptEnded bool
}

// UnknownLabelError is a label to run again that no record has.
type UnknownLabelError struct {
	Label string
	Known []string
}

func (e *UnknownLabelError) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("no call of this run has the label or the id %q; it has made no call with a label", e.Label)
	}
	return fmt.Sprintf("no call of this run has the label or the id %q; its labels include: %s", e.Label, strings.Join(e.Known, ", "))
}

// CheckLabel fails if no record has the label.
func (h *History) CheckLabel(label string) error {
	labels := map[string]bool{}
	for _, record := range h.records {
		labels[record.GetLabel()] = true
	}
	if labels[label] {
		return nil
	}
	delete(labels, "") // timers have none
	known := slices.Sorted(maps.Keys(labels))
	return &UnknownLabelError{Label: label, Known: known[:min(len(known), 20)]}
}

// Begin starts an attempt, and uses the history up.
func (h *History) Begin(o Options, next func() int64, save func(*journalv1.Entry)) *Ledger {
	l := &Ledger{
		next: next, save: save, generation: h.generation, began: next(), keep: o.Keep,
		unclaimed: map[Key]*candidates{}, valueStarts: h.valueStarts, forced: map[Key][]*journalv1.Record{},
		shared: map[Key]bool{}, made: map[Key]int32{},
		changedBy: h.Files.changedBy, lastChange: h.lastChange(), scriptEnded: h.ended,
	}
	for _, key := range h.repeated {
		l.shared[key] = true
	}
	if o.Changed || l.generation == 0 {
		l.generation++
	}
	if o.Move != nil {
		save(MoveEntry(o.Move))
	}
	if o.Scan != nil {
		save(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: o.Scan}})
	}
	for _, item := range o.Environment {
		save(&journalv1.Entry{Kind: &journalv1.Entry_EnvironmentItem{EnvironmentItem: item}})
	}
	attempt := l.describeAttempt(o)
	save(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: attempt}})
	h.raiseDoubts(attempt)
	l.doubts, l.attemptTimes = h.doubts, h.attemptTimes

	records := h.Records()
	// Identical calls start in any order, but each must get its own result back.
	slices.SortStableFunc(records, func(a, b *journalv1.Record) int { return cmp.Compare(a.GetNth(), b.GetNth()) })
	for _, record := range records {
		l.lastID = max(l.lastID, record.GetId())
		if record.GetState() != Retired {
			l.admit(record, h, o)
		}
	}
	l.sites = sitesOf(records)
	return l
}

func (l *Ledger) describeAttempt(o Options) *journalv1.Attempt {
	attempt := &journalv1.Attempt{
		Generation: l.generation, Position: l.began, Policy: o.Policy, RevokesGrants: o.asksAgain(), Instructions: o.Instructions,
		Recheck: o.Recheck || !o.Keep, Keep: o.Keep && !o.Recheck && !o.WasHeld, Time: o.Time,
	}
	if attempt.GetRecheck() {
		attempt.ChangedFiles, attempt.ChangedEnvironment = o.ChangedFiles, o.ChangedEnvironment
	}
	return attempt
}

// admit offers a record to the attempt's calls, or retires it.
func (l *Ledger) admit(record *journalv1.Record, h *History, o Options) {
	key := Key(record.GetKey())
	// A script that no longer made this call has changed files since.
	abandoned := h.wrote && record.GetGeneration() < h.generation
	switch {
	case o.forces(record):
		l.forced[key] = append(l.forced[key], record)
		l.retire(record)
		return
	case abandoned && h.ended:
		l.retire(record)
		return
	case abandoned && o.Changed && !record.GetSuperseded():
		// That script was cut off and may only not have got this far, so a writer keeps its transcript.
		record.Superseded = true
		l.save(&journalv1.Entry{Kind: &journalv1.Entry_Superseded{Superseded: record.GetId()}})
	}
	if l.unclaimed[key] == nil {
		l.unclaimed[key] = &candidates{}
	}
	l.unclaimed[key].add(record)
	if record.GetState() == Finished {
		l.results++
	}
	agentWrote := record.GetTurns() > 0 && record.GetLastWrite() != nil && record.GetWorktree() == nil
	if agentWrote {
		l.earlierWriters = append(l.earlierWriters, record)
	}
}

// HoldsResults reports whether some call could still be answered from the journal.
func (l *Ledger) HoldsResults() bool { return l.results > 0 }

// Save stores a record's new state.
func (l *Ledger) Save(record *journalv1.Record) { l.save(RecordEntry(record)) }

// saveClaim stores a small change to a record, without its value.
func (l *Ledger) saveClaim(record *journalv1.Record, claim *journalv1.Claim) {
	claim.Record, claim.Label, claim.Nth = record.GetId(), record.GetLabel(), record.GetNth()
	applyClaim(record, claim, l.generation)
	l.save(&journalv1.Entry{Kind: &journalv1.Entry_Claim{Claim: claim}})
}

func (l *Ledger) retire(record *journalv1.Record) {
	record.State, record.ValueJson, record.Refusals = Retired, "", nil
	l.Save(record)
}

// Wrote notes that a record, which began at a position in this attempt, is about to write or just has.
func (l *Ledger) Wrote(record *journalv1.Record, began int64) {
	l.lastWrite = l.next()
	record.LastWrite = &journalv1.Write{Position: l.lastWrite, Began: began, Generation: l.generation, AttemptBegan: l.began}
	l.Save(record)
}

// LastWrite is the position of the attempt's latest write; 0 if it has made none.
func (l *Ledger) LastWrite() int64 { return l.lastWrite }

// Delivered notes that the script is about to act on a record's end. The caller saves the record.
func (l *Ledger) Delivered(record *journalv1.Record) {
	if write := record.GetLastWrite(); write.GetAttemptBegan() == l.began {
		write.Delivered = true
	}
}

// WriteMark is the position before which a record with a key of its own is
// stale for the lanes that follow this one; 0 if this one never wrote.
//
// As a rule that is the last write. But in a pool that a script makes by hand, a replay may give an item
// to another worker, which then follows a writer that the item first ran beside. So while the script is
// the same, it is enough to have started after the writer did. That does not hold for a writer whose end
// the script never got to act on: its lane's next call may be the twin of one that ran beside it.
func (l *Ledger) WriteMark(record *journalv1.Record) int64 {
	write := record.GetLastWrite()
	if write.GetGeneration() == l.generation && write.GetDelivered() {
		return write.GetBegan()
	}
	return write.GetPosition()
}
