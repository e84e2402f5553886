package journal

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/telemetry"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Attempt says what a Writer is for.
type Attempt struct {
	Lease  *ownership.Lease
	Number int32
	// Recover has a server take the run up again if this attempt is cut off.
	Recover bool
}

// Begin returns the Writer of a new attempt.
func (s *Store) Begin(attempt Attempt) *Writer {
	return newWriter(&tables{store: s, attempt: attempt}, AttemptStart(attempt.Number))
}

// Amend returns a Writer that adds to the last attempt of a run that is not live.
func (s *Store) Amend(ctx context.Context, lease *ownership.Lease, stored Stored) (*Writer, error) {
	var position int64
	scan := func(rows *sql.Rows) error { return rows.Scan(&position) }
	err := s.db.Each(ctx, scan, "SELECT MAX(position) FROM run_journal WHERE run_id = $1", lease.ID)
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", lease.ID, err)
	}
	attempt := Attempt{Lease: lease, Number: stored.Run.GetAttempt(), Recover: stored.Recover}
	return newWriter(&tables{store: s, attempt: attempt}, max(position, stored.Run.GetCursor())), nil
}

type tables struct {
	store   *Store
	attempt Attempt
}

func (t *tables) commit(b *batch) error {
	defer telemetry.Committed(time.Now())
	write := t.attempt.Lease.Write
	if b.last {
		write = t.attempt.Lease.WriteAndRelease
	}
	// No one's cancellation may stop a commit that others share.
	ctx := context.Background()
	return write(ctx, func(tx *sql.Tx) error {
		insert := tx.StmtContext(ctx, t.store.insert)
		for _, r := range b.rows {
			if _, err := insert.ExecContext(ctx, t.attempt.Lease.ID, r.stream, r.position, r.lowID, r.highID, r.entries); err != nil {
				return err
			}
		}
		if b.summary != nil {
			cutOff := b.summary.IsLive() || b.summary.GetStatus() == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
			if err := saveSummary(ctx, tx, b.summary, t.attempt.Recover && cutOff && !b.onPurpose); err != nil {
				return err
			}
		}
		return auditTable.Insert(ctx, tx, b.audit...)
	})
}

func (t *tables) sync() error { return t.store.db.Sync() }

// Scratch returns a Writer for a dry run. It stores nothing, and folds its events into the view.
func Scratch(attempt int32) (*Writer, *View) {
	view := &View{}
	return newWriter(scratch{view}, AttemptStart(attempt)), view
}

type scratch struct{ view *View }

func (s scratch) commit(b *batch) error {
	for _, r := range b.rows {
		if r.stream != streamEvents {
			continue
		}
		if err := decode(r.entries, s.view.apply); err != nil {
			return err
		}
	}
	return nil
}

func (scratch) sync() error { return nil }
