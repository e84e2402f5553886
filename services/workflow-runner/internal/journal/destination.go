package journal

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/telemetry"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/content"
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
	to := s.tablesFor(attempt)
	to.rows.recount = attempt.Number > 1
	return newWriter(to, AttemptStart(attempt.Number))
}

// Amend returns a Writer that adds to the last attempt of a run that is not live.
func (s *Store) Amend(ctx context.Context, lease *ownership.Lease, stored Stored) (*Writer, error) {
	var position int64
	scan := func(rows *sql.Rows) error { return rows.Scan(&position) }
	err := s.db.Each(ctx, scan, "SELECT MAX(position) FROM run_journal WHERE run_id = $1", lease.ID)
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", lease.ID, err)
	}
	to := s.tablesFor(Attempt{Lease: lease, Number: stored.Run.GetAttempt(), Recover: stored.Recover})
	to.rows.recount = true
	return newWriter(to, max(position, stored.Run.GetCursor())), nil
}

type tables struct {
	store   *Store
	attempt Attempt
	// Only commit uses these. held are texts that this attempt has stored already.
	held map[content.Digest]bool
	rows rowCount
	// listed says that this writer has stored a summary, so the run has a row for its count.
	listed bool
}

func (s *Store) tablesFor(attempt Attempt) *tables {
	return &tables{store: s, attempt: attempt, held: map[content.Digest]bool{}}
}

// pack encodes a batch's rows, and picks out the texts that are new to the attempt.
// It counts them as held at once, because nothing is committed after a commit that fails.
func (t *tables) pack(rows []*row) (bodies [][]byte, fresh []content.Text, err error) {
	for _, r := range rows {
		body, texts, err := r.pack()
		if err != nil {
			return nil, nil, err
		}
		bodies = append(bodies, body)
		for _, text := range texts {
			if !t.held[text.Digest] {
				t.held[text.Digest], fresh = true, append(fresh, text)
			}
		}
	}
	slices.SortFunc(fresh, func(a, b content.Text) int { return bytes.Compare(a.Digest[:], b.Digest[:]) })
	return bodies, fresh, nil
}

func (t *tables) commit(b *batch) error {
	defer telemetry.Committed(time.Now())
	bodies, texts, err := t.pack(b.rows)
	if err != nil {
		return err
	}
	write := t.attempt.Lease.Write
	if b.last {
		write = t.attempt.Lease.WriteAndRelease
	}
	// No one's cancellation may stop a commit that others share.
	ctx, runID := context.Background(), t.attempt.Lease.ID
	t.rows.add(b.rows)
	counted := t.rows
	if t.listed = t.listed || b.summary != nil; t.listed {
		t.rows = rowCount{lastPosition: counted.lastPosition}
	}
	return write(ctx, func(tx *sql.Tx) error {
		if err := t.store.content.Put(ctx, tx, runID, texts); err != nil {
			return err
		}
		insert := tx.StmtContext(ctx, t.store.insert)
		for i, r := range b.rows {
			_, err := insert.ExecContext(ctx, runID, r.stream, r.position, r.lowID, r.highID, bodies[i], r.checksum(bodies[i]))
			if err != nil {
				return err
			}
		}
		for _, change := range b.index {
			if err := change(ctx, tx, runID); err != nil {
				return err
			}
		}
		if b.summary != nil {
			cutOff := b.summary.IsLive() || b.summary.GetStatus() == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
			if err := saveSummary(ctx, tx, b.summary, t.attempt.Recover && cutOff && !b.onPurpose, counted); err != nil {
				return err
			}
			if err := counted.catchUp(ctx, tx, runID); err != nil {
				return err
			}
		} else if t.listed && counted.added > 0 {
			if _, err := tx.StmtContext(ctx, t.store.count).ExecContext(ctx, runID, counted.added, counted.lastPosition); err != nil {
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
		events, err := decode[runnerv1.RunEvent](r.entries)
		if err != nil {
			return err
		}
		for _, event := range events {
			s.view.apply(event)
		}
	}
	return nil
}

func (scratch) sync() error { return nil }
