package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

// ErrDamaged is a stored row that is not as it was written. Nothing in such a row is ever used.
var ErrDamaged = errors.New("damaged in the store")

func damaged(runID, what string, cause error) error {
	return fmt.Errorf("run %s is %w: %s: %w", runID, ErrDamaged, what, cause)
}

func damagedRow(runID string, key rowKey, cause error) error {
	stream, known := map[int64]string{
		streamEvents: "its events", streamLedger: "its calls' results", streamDefinition: "its script and args", streamResult: "its result",
	}[key.stream]
	if !known {
		stream = "a call's transcript"
	}
	return damaged(runID, fmt.Sprintf("a row of %s (stream %d, position %d)", stream, key.stream, key.position), cause)
}

// Checker finds stored rows that are damaged or lost.
type Checker struct {
	db      *db.DB
	content *content.Store
	runs    *Summaries
}

// CheckRun returns an ErrDamaged for each of a run's rows that fails its checksum. Large fields are checked only when they are read.
func (c *Checker) CheckRun(ctx context.Context, runID string) (damage []error, err error) {
	return c.checkRows(ctx, " WHERE run_id = $1", runID)
}

func (c *Checker) checkRows(ctx context.Context, where string, args ...any) (damage []error, err error) {
	err = c.db.Each(ctx, func(rows *sql.Rows) error {
		var runID string
		var r storedRow
		err := rows.Scan(append([]any{&runID}, r.columns()...)...)
		if err == nil {
			err = r.verify()
		}
		if err != nil {
			damage = append(damage, damagedRow(runID, r.rowKey, err))
		}
		return nil
	}, "SELECT run_id, "+rowColumns+" FROM run_journal"+where, args...)
	return damage, err
}

// CheckAll reads everything that the runner has stored, and returns an ErrDamaged for each thing that is wrong.
func (c *Checker) CheckAll(ctx context.Context) (damage []error, err error) {
	if damage, err = c.checkRows(ctx, ""); err != nil {
		return nil, err
	}
	lost, err := c.findLostRows(ctx, "")
	if err != nil {
		return nil, err
	}
	damage = append(damage, lost...)
	err = c.runs.eachRun(ctx, func(stored Stored) {
		if stored.Damage != nil {
			damage = append(damage, stored.Damage)
		}
	}, "TRUE")
	if err != nil {
		return nil, err
	}
	runIDs, err := c.content.DamagedRuns(ctx)
	slices.Sort(runIDs)
	for _, runID := range slices.Compact(runIDs) {
		damage = append(damage, damaged(runID, "a large result or message", content.ErrDamaged))
	}
	return damage, err
}
