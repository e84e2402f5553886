package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/skein/skein/pkg/sleep"
)

// presenceCheck is how soon a lock is taken again after PostgreSQL has dropped it.
const presenceCheck = 500 * time.Millisecond

// Attend shows the store's other users that this process is alive, until leave
// is called or the process dies. The name must be unique and fit for a file.
// The kernel or PostgreSQL notices the death, so there is no timeout to tune.
func (d *DB) Attend(ctx context.Context, name string) (leave func(), err error) {
	if d.Postgres() {
		return d.attendPostgres(ctx, name)
	}
	lock := flock.New(d.presenceFile(name))
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err != nil {
		return nil, err
	}
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() {
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}, nil
}

// Present reports whether the process that attends under a name is still there.
func (d *DB) Present(ctx context.Context, name string) (bool, error) {
	if d.Postgres() {
		return d.presentInPostgres(ctx, name)
	}
	lock := flock.New(d.presenceFile(name), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	if free {
		_ = os.Remove(lock.Path()) // its process is dead, and the name is never used again
	}
	return !free, err
}

// presentInPostgres calls no one dead just after a restart, when the living have yet to take their locks again.
func (d *DB) presentInPostgres(ctx context.Context, name string) (bool, error) {
	const query = "SELECT pg_try_advisory_xact_lock_shared(hashtextextended($1, 0)), now() - pg_postmaster_start_time() < '5 seconds'"
	for {
		var free, restarted bool
		err := d.Retry(ctx, func() error { return d.QueryRowContext(ctx, query, name).Scan(&free, &restarted) })
		if err != nil || !free || !restarted {
			return !free, err
		}
		if !sleep.For(ctx, retryPause) {
			return false, ctx.Err()
		}
	}
}

func (d *DB) presenceFile(name string) string {
	return filepath.Join(filepath.Dir(d.file), "processes", name+".lock")
}

func (d *DB) attendPostgres(ctx context.Context, name string) (func(), error) {
	var conn *sql.Conn
	err := d.Retry(ctx, func() (err error) {
		conn, err = d.lockSession(ctx, name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("lock in PostgreSQL: %w", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	left := make(chan struct{})
	go func() {
		defer close(left)
		for ticks := time.Tick(presenceCheck); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
			}
			if conn != nil && conn.PingContext(ctx) == nil {
				continue
			}
			endSession(conn)
			conn, _ = d.lockSession(ctx, name) // tried again at the next tick
		}
		endSession(conn)
	}()
	return func() { stop(); <-left }, nil
}

func (d *DB) lockSession(ctx context.Context, name string) (*sql.Conn, error) {
	conn, err := d.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, "SELECT pg_advisory_lock(hashtextextended($1, 0))", name); err != nil {
		endSession(conn)
		return nil, err
	}
	return conn, nil
}

// endSession closes a connection for good, since one that went back to the pool would keep its lock.
func endSession(conn *sql.Conn) {
	if conn != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}
