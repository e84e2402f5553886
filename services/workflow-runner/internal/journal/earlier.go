package journal

import (
	"bytes"
	"context"

	"github.com/skein/skein/pkg/db"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// EarlierResult returns the last result that any attempt of a run gave, and that attempt's number; 0 if none did.
func (s *Store) EarlierResult(ctx context.Context, runID string) (attempt int32, json string, err error) {
	q := query[*journalv1.Result]{runID: runID, stream: streamResult, newestFirst: true}
	err = scanShallow(ctx, s, q, func(result *journalv1.Result, large largeFields) error {
		if err := s.load(ctx, result, large); err != nil {
			return err
		}
		attempt, json = int32(large.row.position/AttemptStart(1)), result.GetJson()
		return db.ErrEnough
	})
	return attempt, json, err
}

// EarlierView folds the events of one attempt.
func (s *Store) EarlierView(ctx context.Context, runID string, attempt int32) (*View, error) {
	view := &View{}
	q := query[*runnerv1.RunEvent]{runID: runID, stream: streamEvents, after: AttemptStart(attempt)}
	return view, scan(ctx, s, q, func(event *runnerv1.RunEvent) error {
		if event.GetCursor() > AttemptStart(attempt+1) {
			return db.ErrEnough
		}
		view.apply(event)
		return nil
	})
}

// ValueBefore returns the last value that a record finished with before a position, or nothing.
func (s *Store) ValueBefore(ctx context.Context, runID string, record, position int64) (json string, err error) {
	found, err := latest(ctx, s, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: record,
		wanted: func(entry *journalv1.Entry) bool {
			return finishes(entry) && entry.GetRecord().GetId() == record && entry.GetRecord().GetFinished() < position
		},
	})
	return found.GetRecord().GetValueJson(), err
}

// PreviousValue returns the value that a record's work replaced: its own from before it was restarted, or that of the record before it.
func (s *Store) PreviousValue(ctx context.Context, runID string, record *journalv1.Record) (json string, err error) {
	if record.GetLastWrite() != nil && record.GetStarted() > AttemptStart(2) {
		if json, err = s.ValueBefore(ctx, runID, record.GetId(), record.GetStarted()); json != "" || err != nil {
			return json, err
		}
	}
	if record.GetPrevious() == 0 {
		return "", nil
	}
	return s.Value(ctx, runID, record.GetPrevious())
}

// SystemMessage returns the text with a digest, or nothing.
func (s *Store) SystemMessage(ctx context.Context, runID string, digest []byte) (text string, err error) {
	if len(digest) == 0 {
		return "", nil
	}
	q := query[*journalv1.Entry]{runID: runID, stream: streamLedger}
	q.wanted = func(entry *journalv1.Entry) bool { return bytes.Equal(entry.GetSystemMessage().GetDigest(), digest) }
	err = scan(ctx, s, q, func(entry *journalv1.Entry) error {
		text = entry.GetSystemMessage().GetText()
		return db.ErrEnough
	})
	return text, err
}
