package ownership

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"
)

// releaseRetry paces the tries to give up a lease while the store fails.
const releaseRetry = 2 * time.Second

// Lease is this process's right to write to one run or session.
type Lease struct {
	Holder
	leases *Leases

	// mu keeps writes in the order of their numbers.
	mu     sync.Mutex
	writes int64
	stored bool
	// released says that the store no longer has the lease.
	released bool
}

// Take stores the lease in place of the one that the caller saw. It fails with ErrTaken if another process was quicker.
func (l *Lease) Take(ctx context.Context, seen Holder) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.leases.db.RetryTx(ctx, func(tx *sql.Tx) error { return l.take(ctx, tx, seen) }); err != nil {
		return err
	}
	l.stored = true
	if seen.Owner != l.Owner {
		removeSocket(seen.Address)
	}
	return nil
}

// take also succeeds if the lease is stored already, as after a commit whose answer was lost.
func (l *Lease) take(ctx context.Context, tx *sql.Tx, seen Holder) error {
	statement := l.leases.table.sql(`INSERT INTO %[1]s (%[2]s, token, owner, address, writes) VALUES ($1, $2, $3, $4, 0)
		ON CONFLICT (%[2]s) DO UPDATE SET token = $2, owner = $3, address = $4,
			writes = CASE %[1]s.token WHEN $2 THEN %[1]s.writes ELSE 0 END
		WHERE %[1]s.token IN ($2, $5)`)
	taken, err := matched(tx.ExecContext(ctx, statement, l.ID, l.Token, l.Owner, l.Address, seen.Token))
	if err == nil && !taken {
		return ErrTaken
	}
	return err
}

// Write commits a change exactly once, and sees to it that it reaches the disk soon.
// If this process was taken for dead and replaced, it fails with ErrTaken and changes nothing.
func (l *Lease) Write(ctx context.Context, change func(*sql.Tx) error) error {
	return l.write(ctx, change, false)
}

// WriteAndRelease is Write, and gives the lease up in the same commit.
func (l *Lease) WriteAndRelease(ctx context.Context, change func(*sql.Tx) error) error {
	return l.write(ctx, change, true)
}

func (l *Lease) write(ctx context.Context, change func(*sql.Tx) error, release bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes++
	err := l.leases.db.RetryTx(ctx, func(tx *sql.Tx) error {
		if !l.stored {
			if err := l.take(ctx, tx, Holder{}); err != nil {
				return err
			}
		}
		if done, err := l.fence(ctx, tx); done || err != nil {
			return err
		}
		if err := change(tx); err != nil || !release {
			return err
		}
		return l.delete(ctx, tx)
	})
	if err != nil {
		return err
	}
	l.stored, l.released = true, release
	return l.leases.db.SyncSoon()
}

// fence checks that the lease is still ours, and records the write's number. If that number is
// there already, an earlier try did commit and only its answer was lost, so the write is done.
func (l *Lease) fence(ctx context.Context, tx *sql.Tx) (done bool, err error) {
	if passed, err := matched(tx.StmtContext(ctx, l.leases.fence).ExecContext(ctx, l.ID, l.Token, l.writes)); passed || err != nil {
		return false, err
	}
	query := l.leases.table.sql("SELECT TRUE FROM %s WHERE %s = $1 AND token = $2")
	if err = tx.QueryRowContext(ctx, query, l.ID, l.Token).Scan(&done); errors.Is(err, sql.ErrNoRows) {
		return false, ErrTaken
	}
	return done, err
}

// Release gives the lease up, unless it is gone already. If the store fails it keeps trying in
// the background, because the others wait for as long as a living process has the lease.
func (l *Lease) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseRetry)
	defer cancel()
	l.released = l.leases.db.RetryTx(ctx, func(tx *sql.Tx) error { return l.delete(ctx, tx) }) == nil
	if !l.released && l.leases.present() {
		time.AfterFunc(releaseRetry, l.Release)
	}
}

func (l *Lease) delete(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, l.leases.table.sql("DELETE FROM %s WHERE %s = $1 AND token = $2"), l.ID, l.Token)
	return err
}

// matched reports whether a statement changed any row.
func matched(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
