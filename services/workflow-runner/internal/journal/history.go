package journal

import (
	"bytes"
	"context"

	"github.com/skein/skein/pkg/db"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// History reads what the resume rule decides by: a run's records, with their values.
type History struct{ streams *streams }

// Each hands the run's resume history to visit, oldest first.
func (h *History) Each(ctx context.Context, runID string, visit func(*journalv1.Entry)) error {
	return scan(ctx, h.streams, query[*journalv1.Entry]{runID: runID, stream: streamLedger}, func(entry *journalv1.Entry) error {
		visit(entry)
		return nil
	})
}

// Record returns the latest state of one record, or nil.
func (h *History) Record(ctx context.Context, runID string, id int64) (*journalv1.Record, error) {
	found, err := latest(ctx, h.streams, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: id,
		wanted: func(entry *journalv1.Entry) bool { return entry.GetRecord() != nil && entry.GetRecord().GetId() == id },
	})
	return found.GetRecord(), err
}

// Value returns the value that a record last finished with, or nothing.
func (h *History) Value(ctx context.Context, runID string, record int64) (json string, err error) {
	found, err := latest(ctx, h.streams, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: record,
		wanted: func(entry *journalv1.Entry) bool { return finishes(entry) && entry.GetRecord().GetId() == record },
	})
	return found.GetRecord().GetValueJson(), err
}

// ValueBefore returns the last value that a record finished with before a position, or nothing.
func (h *History) ValueBefore(ctx context.Context, runID string, record, position int64) (json string, err error) {
	found, err := latest(ctx, h.streams, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: record,
		wanted: func(entry *journalv1.Entry) bool {
			return finishes(entry) && entry.GetRecord().GetId() == record && entry.GetRecord().GetFinished() < position
		},
	})
	return found.GetRecord().GetValueJson(), err
}

// PreviousValue returns the value that a record's work replaced: its own from before it was restarted, or that of the record before it.
func (h *History) PreviousValue(ctx context.Context, runID string, record *journalv1.Record) (json string, err error) {
	if record.GetLastWrite() != nil && record.GetStarted() > AttemptStart(2) {
		if json, err = h.ValueBefore(ctx, runID, record.GetId(), record.GetStarted()); json != "" || err != nil {
			return json, err
		}
	}
	if record.GetPrevious() == 0 {
		return "", nil
	}
	return h.Value(ctx, runID, record.GetPrevious())
}

// SystemMessage returns the text with a digest, or nothing.
func (h *History) SystemMessage(ctx context.Context, runID string, digest []byte) (text string, err error) {
	if len(digest) == 0 {
		return "", nil
	}
	q := query[*journalv1.Entry]{runID: runID, stream: streamLedger}
	q.wanted = func(entry *journalv1.Entry) bool { return bytes.Equal(entry.GetSystemMessage().GetDigest(), digest) }
	err = scan(ctx, h.streams, q, func(entry *journalv1.Entry) error {
		text = entry.GetSystemMessage().GetText()
		return db.ErrEnough
	})
	return text, err
}
