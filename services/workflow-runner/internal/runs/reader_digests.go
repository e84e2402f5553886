package runs

import (
	"context"
	"crypto/sha256"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Digests gives, by record, what each call asked and what it last returned. It holds one result at a time.
func (r *Reader) Digests(ctx context.Context, id string) (map[int64]*runnerv1.CallDigests, error) {
	if _, err := r.store.Runs.Get(ctx, id); err != nil {
		return nil, err
	}
	digests := map[int64]*runnerv1.CallDigests{}
	return digests, r.store.History.Each(ctx, id, func(entry *journalv1.Entry) {
		record := entry.GetRecord()
		if record == nil {
			return
		}
		if digests[record.GetId()] == nil {
			digests[record.GetId()] = &runnerv1.CallDigests{Request: record.GetKey()}
		}
		if record.GetState() == journalv1.RecordState_RECORD_STATE_FINISHED {
			sum := sha256.Sum256([]byte(record.GetValueJson()))
			digests[record.GetId()].Result = sum[:]
		}
	})
}
