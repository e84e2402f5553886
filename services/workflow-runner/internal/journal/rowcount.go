package journal

import (
	"context"
	"database/sql"
	"fmt"
)

// rowCount is what a writer has yet to add to a run's count of rows, which is kept beside the summary.
type rowCount struct {
	added, lastPosition int64
	// recount says that an earlier writer may not have counted its rows, as the first release did not.
	recount bool
}

func (c *rowCount) add(rows []*row) {
	for _, r := range rows {
		c.added, c.lastPosition = c.added+1, max(c.lastPosition, r.position)
	}
}

const countRows = "UPDATE runs SET row_count = row_count + $2, counted_to = $3 WHERE id = $1"

// catchUp counts the rows that an earlier writer did not. It never lowers the count, which would hide a loss.
func (c rowCount) catchUp(ctx context.Context, tx *sql.Tx, runID string) error {
	if !c.recount {
		return nil
	}
	const present = "(SELECT COUNT(*) FROM run_journal WHERE run_id = $1)"
	_, err := tx.ExecContext(ctx, "UPDATE runs SET row_count = "+present+" WHERE id = $1 AND row_count < "+present, runID)
	return err
}

// CheckComplete fails with ErrDamaged if a run has lost rows. Nothing says what they held, so no part of it can be relied on.
func (c *Checker) CheckComplete(ctx context.Context, runID string) error {
	damage, err := c.findLostRows(ctx, " WHERE id = $1", runID)
	if len(damage) > 0 {
		return damage[0]
	}
	return err
}

func (c *Checker) findLostRows(ctx context.Context, where string, args ...any) (damage []error, err error) {
	const present = "(SELECT COUNT(*) FROM run_journal WHERE run_id = runs.id AND position <= runs.counted_to)"
	err = c.db.Each(ctx, func(rows *sql.Rows) error {
		var runID string
		var written, found int64
		if err := rows.Scan(&runID, &written, &found); err != nil {
			return err
		}
		if found < written {
			damage = append(damage, damaged(runID, "its journal", fmt.Errorf("it has lost %d of its %d rows", written-found, written)))
		}
		return nil
	}, "SELECT id, row_count, "+present+" FROM runs"+where, args...)
	return damage, err
}
