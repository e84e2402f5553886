package ledger

import (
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
}

// Ledger holds the records that one attempt's calls may claim. It is not safe for concurrent use.
type Ledger struct {
	save       func(*journalv1.Entry)
	generation int32
	lastID     int64
	// unclaimed lists each key's records, oldest first.
	unclaimed map[Key][]*journalv1.Record
	// shared keys have several records, so the script makes that call in several places.
	shared  map[Key]bool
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

// Begin starts an attempt, and uses the history up. The ledger's changes go to save.
func (h *History) Begin(o Options, save func(*journalv1.Entry)) *Ledger {
	l := &Ledger{save: save, generation: h.generation, unclaimed: map[Key][]*journalv1.Record{}, shared: map[Key]bool{}, forced: map[Key]int{}}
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
		if l.unclaimed[key] = append(l.unclaimed[key], record); len(l.unclaimed[key]) > 1 {
			l.shared[key] = true
		}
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

// WriteMark is the position before which a record with a key of its own is
// stale for the lanes that follow this one; 0 if this one never wrote.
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
