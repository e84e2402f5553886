package store

import (
	"context"
	"database/sql"

	"google.golang.org/protobuf/proto"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

func (s *Store) firings(ctx context.Context, triggerID, rest string, args ...any) (found []*triggersv1.StoredFiring, err error) {
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var data sql.RawBytes
		if err := rows.Scan(&data); err != nil {
			return err
		}
		f := &triggersv1.StoredFiring{}
		found = append(found, f)
		return proto.Unmarshal(data, f)
	}, "SELECT data FROM trigger_firings WHERE trigger_id = $1 "+rest, append([]any{triggerID}, args...)...)
	return found, err
}

// LastFirings gives the newest first.
func (s *Store) LastFirings(ctx context.Context, triggerID string, limit int) ([]*triggersv1.StoredFiring, error) {
	return s.firings(ctx, triggerID, "ORDER BY position DESC LIMIT $2", limit)
}

// LastStarted is LastFirings for those that started a run.
func (s *Store) LastStarted(ctx context.Context, triggerID string, limit int) ([]*triggersv1.StoredFiring, error) {
	started := int(triggersv1.FiringState_FIRING_STATE_STARTED)
	return s.firings(ctx, triggerID, "AND state = $2 ORDER BY position DESC LIMIT $3", started, limit)
}

// OldestOpen gives the firing whose turn it is, or nil.
func (s *Store) OldestOpen(ctx context.Context, triggerID string) (*triggersv1.StoredFiring, error) {
	found, err := s.firings(ctx, triggerID, "AND state < 3 ORDER BY position LIMIT 1")
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// Advance stores a firing if it is still in the state `from`, and reports whether it was.
func (s *Store) Advance(ctx context.Context, triggerID string, f *triggersv1.StoredFiring, from triggersv1.FiringState) (bool, error) {
	data, err := proto.Marshal(f)
	if err != nil {
		return false, err
	}
	return s.exec(ctx, "UPDATE trigger_firings SET state = $3, data = $4 WHERE trigger_id = $1 AND id = $2 AND state = $5",
		triggerID, f.GetFiring().GetId(), int(f.GetFiring().GetState()), data, int(from))
}
