package journal

import (
	"context"
	"database/sql"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

// Remover deletes runs.
type Remover struct {
	db      *db.DB
	content *content.Store
}

// deleteAtOnce remove what leads to a run, given its id. Its bulk is left for Purge.
var deleteAtOnce = []string{
	"DELETE FROM runs WHERE id = $1",
}

// Delete makes a run unknown, gives up its lease, and records who did so. Purge removes its journal.
// They are apart because one transaction for a large run would need room that a full disk does not have.
func (r *Remover) Delete(ctx context.Context, lease *ownership.Lease, who ...*auditv1.Entry) error {
	return lease.WriteAndRelease(ctx, func(tx *sql.Tx) error {
		for _, statement := range deleteAtOnce {
			if _, err := tx.ExecContext(ctx, statement, lease.ID); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO run_removals VALUES ($1) ON CONFLICT DO NOTHING", lease.ID); err != nil {
			return err
		}
		return auditTable.Insert(ctx, tx, who...)
	})
}

// WithRoom runs what leads up to a Delete, in such a way that it succeeds on a full disk.
func (r *Remover) WithRoom(ctx context.Context, operation func() error) error {
	return r.db.WithRoom(ctx, operation)
}

// Purge removes what deleted runs have left, also after a process that died doing so, and gives the space back.
func (r *Remover) Purge(ctx context.Context) error {
	err := r.db.InSteps(ctx, func(tx *sql.Tx, limit int) (done bool, err error) {
		var runID sql.NullString
		if err := tx.QueryRowContext(ctx, "SELECT MIN(run_id) FROM run_removals").Scan(&runID); err != nil || !runID.Valid {
			return true, err
		}
		return false, r.purgeSome(ctx, tx, runID.String, limit)
	})
	if err != nil {
		return err
	}
	return r.db.Reclaim(ctx)
}

func (r *Remover) purgeSome(ctx context.Context, tx *sql.Tx, runID string, limit int) error {
	if done, err := purgeReplies(ctx, tx, runID, limit); err != nil || !done {
		return err
	}
	result, err := tx.ExecContext(ctx, `DELETE FROM run_journal WHERE (run_id, stream, position) IN
		(SELECT run_id, stream, position FROM run_journal WHERE run_id = $1 LIMIT $2)`, runID, limit)
	if err != nil {
		return err
	}
	if deleted, err := result.RowsAffected(); err != nil || deleted == int64(limit) {
		return err
	}
	if done, err := r.content.Release(ctx, tx, runID, limit); err != nil || !done {
		return err
	}
	_, err = tx.ExecContext(ctx, "DELETE FROM run_removals WHERE run_id = $1", runID)
	return err
}
