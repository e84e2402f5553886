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
)

// relockInterval is how soon a lock is taken again after PostgreSQL has dropped it.
const relockInterval = 500 * time.Millisecond

// Lock holds a named lock that all users of the store can see, until unlock is called
// or the process dies. The name must never have been used, and must be fit for a file.
// The kernel or PostgreSQL notices the death, so there is no timeout to tune.
func (d *DB) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if d.Postgres() {
		return d.lockInPostgres(ctx, name)
	}
	lock := flock.New(d.lockFile(name))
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

// Locked reports whether some process holds the lock with this name.
func (d *DB) Locked(ctx context.Context, name string) (bool, error) {
	if d.Postgres() {
		return d.lockedInPostgres(ctx, name)
	}
	lock := flock.New(d.lockFile(name), flock.SetFlag(os.O_RDONLY))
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

// lockedInPostgres waits just after a restart of PostgreSQL, when living processes have yet to take their locks again.
func (d *DB) lockedInPostgres(ctx context.Context, name string) (bool, error) {
	const query = "SELECT pg_try_advisory_xact_lock_shared(hashtextextended($1, 0)), now() - pg_postmaster_start_time() < '5 seconds'"
	var free, restarted bool
	var err error
	stopped := poll(ctx, func() bool {
		err = d.Retry(ctx, func() error { return d.QueryRowContext(ctx, query, name).Scan(&free, &restarted) })
		return err != nil || !free || !restarted
	})
	return !free, errors.Join(err, stopped)
}

func (d *DB) lockFile(name string) string {
	return filepath.Join(filepath.Dir(d.file), "processes", name+".lock")
}

func (d *DB) lockInPostgres(ctx context.Context, name string) (func(), error) {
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
		for ticks := time.Tick(relockInterval); ctx.Err() == nil; {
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
