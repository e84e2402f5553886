package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
)

// Lease is the right to write a run's journal. Every commit checks its token,
// so a process that has lost the run cannot write to it.
type Lease struct {
	RunID string
	Token string
	// Owner and Address say which process holds it, and where that answers.
	Owner, Address string
}

// NewLease returns a lease that is not stored yet: pass it to Take, or to Begin for a new run.
func NewLease(runID, owner, address string) Lease {
	return Lease{RunID: runID, Token: rand.Text(), Owner: owner, Address: address}
}

// Take replaces the lease that the caller saw. It fails with ErrLeaseLost if someone else was quicker.
func (s *Store) Take(ctx context.Context, seen, lease Lease) error {
	err := s.db.RetryTx(ctx, func(tx *sql.Tx) error { return take(ctx, tx, seen, lease) })
	if err != nil && !errors.Is(err, ErrLeaseLost) {
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	return err
}

func take(ctx context.Context, tx *sql.Tx, seen, lease Lease) error {
	return held(tx.ExecContext(ctx, `INSERT INTO run_leases VALUES ($1, $2, $3, $4)
		ON CONFLICT (run_id) DO UPDATE SET token = $2, owner = $3, address = $4 WHERE run_leases.token IN ($2, $5)`,
		lease.RunID, lease.Token, lease.Owner, lease.Address, seen.Token))
}

// Release gives a lease up, unless it is lost already.
func (s *Store) Release(ctx context.Context, lease Lease) error {
	return s.db.RetryTx(ctx, func(tx *sql.Tx) error { return release(ctx, tx, lease) })
}

func release(ctx context.Context, tx *sql.Tx, lease Lease) error {
	_, err := tx.ExecContext(ctx, "DELETE FROM run_leases WHERE run_id = $1 AND token = $2", lease.RunID, lease.Token)
	return err
}

// held turns a statement that matched no lease into ErrLeaseLost.
func held(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	if matched, err := result.RowsAffected(); err != nil || matched > 0 {
		return err
	}
	return ErrLeaseLost
}
