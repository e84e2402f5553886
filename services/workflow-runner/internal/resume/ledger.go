package resume

import (
	"cmp"
	"fmt"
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
	// Fresh names the labels of records to retire.
	Fresh    []string
	FreshAll bool
	// ByModel says that a model asked for the attempt, and not a person.
	ByModel bool
}

// asksAgain reports whether people's answers lapse. A yes was to the run as it was,
// and a model must not spend it on other work, or twice.
func (o Options) asksAgain() bool { return o.ByModel && (o.Changed || len(o.Fresh) > 0) }

// Ledger holds the records that one attempt's calls may claim. It is not safe for concurrent use.
type Ledger struct {
	save       func(*journalv1.Entry)
	generation int32
	// began is the attempt's first position.
	began     int64
	lastID    int64
	unclaimed map[Key]*candidates
	// shared keys were called in several places by an earlier attempt.
	shared map[Key]bool
	// made counts this attempt's calls.
	made    map[Key]int32
	forced  map[Key]int
	results int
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

// Begin starts an attempt at a position, and uses the history up. The ledger's changes go to save.
func (h *History) Begin(o Options, position int64, save func(*journalv1.Entry)) *Ledger {
	l := &Ledger{
		save: save, generation: h.generation, began: position,
		unclaimed: map[Key]*candidates{}, shared: map[Key]bool{}, made: map[Key]int32{}, forced: map[Key]int{},
	}
	for _, key := range h.repeated {
		l.shared[key] = true
	}
	if o.Changed || l.generation == 0 {
		l.generation++
	}
	attempt := &journalv1.Attempt{Generation: l.generation, Policy: o.Policy, RevokesGrants: o.asksAgain()}
	save(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: attempt}})

	records := h.Records()
	// Identical calls start in any order, but each must get its own result back.
	slices.SortStableFunc(records, func(a, b *journalv1.Record) int { return cmp.Compare(a.GetNth(), b.GetNth()) })
	for _, record := range records {
		l.lastID = max(l.lastID, record.GetId())
		if record.GetState() == Retired {
			continue
		}
		key := Key(record.GetKey())
		// A script that no longer made this call has changed files since.
		abandoned := h.wrote && record.GetGeneration() < h.generation
		switch {
		case o.FreshAll || o.asksAgain() && record.GetCheckpoint() || slices.Contains(o.Fresh, record.GetLabel()):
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
		if l.unclaimed[key] == nil {
			l.unclaimed[key] = &candidates{}
		}
		l.unclaimed[key].add(record)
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
	record.LastWrite = &journalv1.Write{Position: position, Began: began, Generation: l.generation, AttemptBegan: l.began}
	l.Save(record)
}

// Delivered notes that the script is about to act on a record's end. The caller saves the record.
func (l *Ledger) Delivered(record *journalv1.Record) {
	if write := record.GetLastWrite(); write.GetAttemptBegan() == l.began {
		write.Heeded = true
	}
}

// WriteMark is the position before which a record with a key of its own is
// stale for the lanes that follow this one; 0 if this one never wrote.
func (l *Ledger) WriteMark(record *journalv1.Record) int64 {
	write := record.GetLastWrite()
	if write.GetGeneration() == l.generation && write.GetHeeded() {
		// A hand-made pool deals its items to other lanes on a replay. While the
		// script is the same, what started after the writer did was either behind
		// it or beside it, and has seen all that it ever would. Unless the
		// writer was heeded, its lane's next call may be the twin of one beside it.
		return write.GetBegan()
	}
	return write.GetPosition()
}
