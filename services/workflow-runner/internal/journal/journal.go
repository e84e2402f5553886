// Package journal stores runs: a summary of each, and append-only streams of
// its events, its resume history and its transcripts.
package journal

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/db"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Errors that callers tell apart.
var (
	ErrRunNotFound  = errors.New("no such run")
	ErrCallNotFound = errors.New("no such call")
	ErrLeaseLost    = errors.New("another process has taken over the run")
	ErrUnwritable   = errors.New("the journal cannot be written")
)

// The streams besides transcripts, which go by their record's id.
const (
	streamEvents int64 = -iota
	streamLedger
	streamDefinition
	streamResult
)

// syncInterval bounds what a power cut can lose.
const syncInterval = time.Second

// AttemptStart is below every position of that attempt and above those of earlier ones.
func AttemptStart(attempt int32) int64 { return int64(attempt) << 32 }

// Store is the runner's tables.
type Store struct {
	db            *db.DB
	log           *zap.Logger
	fence, insert *sql.Stmt

	mu       sync.Mutex
	nextSync *time.Timer
	syncErr  error
}

// Open migrates the runner's tables.
func Open(ctx context.Context, database *db.DB, log *zap.Logger) (*Store, error) {
	migrations, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return nil, err
	}
	if err := database.Migrate(ctx, "runner", migrations); err != nil {
		return nil, err
	}
	s := &Store{db: database, log: log}
	// An update, so that PostgreSQL makes a takeover wait for the commit in flight.
	if s.fence, err = database.PrepareWrite(ctx, "UPDATE run_leases SET token = token WHERE run_id = $1 AND token = $2"); err != nil {
		return nil, fmt.Errorf("prepare the journal: %w", err)
	}
	// A commit whose answer was lost may be sent twice.
	if s.insert, err = database.PrepareWrite(ctx, "INSERT INTO run_journal VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING"); err != nil {
		return nil, fmt.Errorf("prepare the journal: %w", err)
	}
	return s, nil
}

// Close cancels the pending sync. Each run has synced when it ended.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nextSync != nil {
		s.nextSync.Stop()
	}
}

// syncSoon sees to it that a commit reaches the disk, and reports a failure to do so for an earlier one.
func (s *Store) syncSoon() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nextSync == nil {
		s.nextSync = time.AfterFunc(syncInterval, func() {
			s.mu.Lock()
			s.nextSync = nil
			s.mu.Unlock()
			if err := s.db.Sync(); err != nil {
				s.log.Error("the journal did not reach the disk", zap.Error(err))
				s.mu.Lock()
				s.syncErr = err
				s.mu.Unlock()
			}
		})
	}
	err := s.syncErr
	s.syncErr = nil
	return err
}

// each runs a query and hands every row to scan, once.
func (s *Store) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	scanned := 0
	return s.db.Retry(ctx, func() error {
		rows, err := s.db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for n := 1; rows.Next(); n++ {
			if n <= scanned {
				continue
			}
			scanned = n
			if err := scan(rows); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// errEnough ends each early.
var errEnough = errors.New("enough rows")
