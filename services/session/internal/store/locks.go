package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/skein/skein/pkg/db"
)

const unlockTimeout = 5 * time.Second

// locker gives locks that a process loses when it dies.
type locker interface {
	// tryLock gives a nil unlock if another process holds the lock.
	tryLock(ctx context.Context, id string) (unlock func(), err error)
	// forget cleans up after a session that was erased.
	forget(id string)
}

func newLocker(database *db.DB, home string) locker {
	if database.Postgres() {
		return &advisoryLocks{db: database}
	}
	return fileLocks(filepath.Join(home, "sessions"))
}

// fileLocks is the folder that holds them.
type fileLocks string

func (f fileLocks) path(id string) string { return filepath.Join(string(f), id+".lock") }

func (f fileLocks) tryLock(_ context.Context, id string) (func(), error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(f.path(id))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

func (f fileLocks) forget(id string) { _ = os.Remove(f.path(id)) }

// advisoryLocks all live on one connection, which is held for as long as any of them is.
type advisoryLocks struct {
	db   *db.DB
	mu   sync.Mutex
	conn *sql.Conn
	held int
}

func (a *advisoryLocks) tryLock(ctx context.Context, id string) (unlock func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Cancelling a query closes its connection, and every other lock with it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	if a.conn != nil && a.conn.PingContext(ctx) != nil {
		a.drop()
	}
	if a.conn == nil {
		if a.conn, err = a.db.Conn(ctx); err != nil {
			return nil, err
		}
	}
	var locked bool
	err = a.conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, id).Scan(&locked)
	if !locked {
		if a.held == 0 {
			a.drop()
		}
		return nil, err
	}
	a.held++
	conn := a.conn
	return func() { a.unlock(conn, id) }, nil
}

func (a *advisoryLocks) unlock(conn *sql.Conn, id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if conn != a.conn {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), unlockTimeout)
	defer cancel()
	_, err := conn.ExecContext(ctx, `SELECT pg_advisory_unlock(hashtextextended($1, 0))`, id)
	if a.held--; a.held == 0 || err != nil {
		a.drop()
	}
}

// drop closes the connection instead of pooling it, so that no lock outlives it.
func (a *advisoryLocks) drop() {
	_ = a.conn.Raw(func(any) error { return driver.ErrBadConn })
	a.conn, a.held = nil, 0
}

func (*advisoryLocks) forget(string) {}
