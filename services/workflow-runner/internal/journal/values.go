package journal

import (
	"context"

	"google.golang.org/protobuf/proto"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// Values gives the values of many of a run's records. It reads the history once, where
// each call of History.Value searches it, and loads a large value only when that is asked for.
type Values struct {
	streams  *streams
	byRecord map[int64]storedValue
}

type storedValue struct {
	entry *journalv1.Entry
	large largeFields
}

// Values finds the value that each record last finished with, even if it was retired since.
func (h *History) Values(ctx context.Context, runID string) (*Values, error) {
	v := &Values{streams: h.streams, byRecord: map[int64]storedValue{}}
	q := query[*journalv1.Entry]{runID: runID, stream: streamLedger, wanted: finishes}
	return v, scanShallow(ctx, h.streams, q, func(entry *journalv1.Entry, large largeFields) error {
		v.byRecord[entry.GetRecord().GetId()] = storedValue{entry, large}
		return nil
	})
}

func finishes(entry *journalv1.Entry) bool {
	return entry.GetRecord().GetState() == journalv1.RecordState_RECORD_STATE_FINISHED
}

// JSON returns a record's value, or nothing if it never finished.
func (v *Values) JSON(ctx context.Context, record int64) (string, error) {
	stored := v.byRecord[record]
	entry := proto.CloneOf(stored.entry)
	err := v.streams.load(ctx, entry, stored.large)
	return entry.GetRecord().GetValueJson(), err
}
