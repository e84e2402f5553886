package journal

import (
	"context"

	"google.golang.org/protobuf/proto"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// Values gives the values of many of a run's records. It reads the history once, where
// each call of Store.Value searches it, and loads a large value only when that is asked for.
type Values struct {
	store    *Store
	byRecord map[int64]storedValue
}

type storedValue struct {
	entry *journalv1.Entry
	large largeFields
}

// Values finds the value that each record last finished with, even if it was retired since.
func (s *Store) Values(ctx context.Context, runID string) (*Values, error) {
	v := &Values{store: s, byRecord: map[int64]storedValue{}}
	q := query[*journalv1.Entry]{runID: runID, stream: streamLedger, wanted: finishes}
	return v, scanShallow(ctx, s, q, func(entry *journalv1.Entry, large largeFields) error {
		v.byRecord[entry.GetRecord().GetId()] = storedValue{entry, large}
		return nil
	})
}

func finishes(entry *journalv1.Entry) bool {
	return entry.GetRecord().GetState() == journalv1.RecordState_RECORD_STATE_FINISHED
}

// Value is Values for one record.
func (s *Store) Value(ctx context.Context, runID string, record int64) (json string, err error) {
	found, err := latest(ctx, s, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: record,
		wanted: func(entry *journalv1.Entry) bool { return finishes(entry) && entry.GetRecord().GetId() == record },
	})
	return found.GetRecord().GetValueJson(), err
}

// JSON returns a record's value, or nothing if it never finished.
func (v *Values) JSON(ctx context.Context, record int64) (string, error) {
	stored := v.byRecord[record]
	entry := proto.CloneOf(stored.entry)
	err := v.store.load(ctx, entry, stored.large)
	return entry.GetRecord().GetValueJson(), err
}
