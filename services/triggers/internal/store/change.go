package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

const (
	// A firing is kept while it is among the last KeptFirings, or younger than keepFiringsFor.
	KeptFirings    = 50
	keepFiringsFor = 30 * 24 * time.Hour
)

// Change is a transaction with one trigger to itself, whichever replica asks.
type Change struct {
	Trigger
	ctx context.Context
	tx  *sql.Tx
}

// Change commits what change does. After a lost connection it calls change again, on what the store then holds.
func (s *Store) Change(ctx context.Context, id string, change func(*Change) error) error {
	err := s.db.RetryTx(ctx, func(tx *sql.Tx) error {
		// The update changes nothing, and locks the row in both databases.
		const lock = "UPDATE triggers SET planned = planned WHERE id = $1 RETURNING next_time, planned, data"
		t, err := scanTrigger(tx.QueryRowContext(ctx, lock, id).Scan)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		} else if err != nil {
			return err
		}
		return change(&Change{t, ctx, tx})
	})
	if err != nil {
		return err
	}
	return s.db.SyncSoon()
}

func (c *Change) exec(statement string, args ...any) error {
	_, err := c.tx.ExecContext(c.ctx, statement, append([]any{c.ID()}, args...)...)
	return err
}

func (c *Change) count(where string, args ...any) (n int, err error) {
	query := "SELECT COUNT(*) FROM trigger_firings WHERE trigger_id = $1 AND " + where
	err = c.tx.QueryRowContext(c.ctx, query, append([]any{c.ID()}, args...)...).Scan(&n)
	return n, err
}

// Save stores the trigger as it now is.
func (c *Change) Save() error {
	data, err := proto.Marshal(c.StoredTrigger)
	if err != nil {
		return err
	}
	return c.exec("UPDATE triggers SET next_time = $2, planned = $3, data = $4 WHERE id = $1", micros(c.Next), micros(c.Planned), data)
}

// Delete removes the trigger and its firings.
func (c *Change) Delete() error {
	if err := c.exec("DELETE FROM trigger_firings WHERE trigger_id = $1"); err != nil {
		return err
	}
	return c.exec("DELETE FROM triggers WHERE id = $1")
}

// HasFiring reports whether the trigger has fired under this id.
func (c *Change) HasFiring(id string) (bool, error) {
	n, err := c.count("id = $2", id)
	return n > 0, err
}

// OpenFirings counts those that have yet to start a run.
func (c *Change) OpenFirings() (int, error) { return c.count("state < 3") }

// FiringsBetween counts those of a span of time.
func (c *Change) FiringsBetween(from, to time.Time) (int, error) {
	return c.count("created > $2 AND created <= $3", micros(from), micros(to))
}

// AddFiring stores a firing, unless one has its id, and forgets old ones.
func (c *Change) AddFiring(f *triggersv1.StoredFiring) error {
	data, err := proto.Marshal(f)
	if err != nil {
		return err
	}
	var last int64
	const query = "SELECT COALESCE(MAX(position), 0) FROM trigger_firings WHERE trigger_id = $1"
	if err := c.tx.QueryRowContext(c.ctx, query, c.ID()).Scan(&last); err != nil {
		return err
	}
	firing, created := f.GetFiring(), f.GetFiring().GetTime().AsTime()
	err = c.exec("INSERT INTO trigger_firings VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
		firing.GetId(), last+1, micros(created), int(firing.GetState()), data)
	if err != nil {
		return err
	}
	return c.exec("DELETE FROM trigger_firings WHERE trigger_id = $1 AND state >= 3 AND created < $2 AND position <= $3",
		micros(created.Add(-keepFiringsFor)), last+1-KeptFirings)
}
