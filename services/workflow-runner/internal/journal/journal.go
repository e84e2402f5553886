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

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Errors that callers tell apart.
var (
	ErrRunNotFound  = errors.New("no such run")
	ErrCallNotFound = errors.New("no such call")
	ErrUnwritable   = errors.New("the journal cannot be written")
)

// The streams besides transcripts, which go by their record's id.
const (
	streamEvents int64 = -iota
	streamLedger
	streamDefinition
	streamResult
)

// AttemptStart is below every position of that attempt and above those of earlier ones.
func AttemptStart(attempt int32) int64 { return int64(attempt) << 32 }

// Store is the runner's tables. It begins the writers of runs, and its fields do the rest.
type Store struct {
	// Leases say which process may write to which run.
	Leases *ownership.Leases

	Runs        *Summaries
	Definitions *Definitions
	Results     *Results
	History     *History
	Transcripts *Transcripts
	Events      *Events
	Replies     *ReplyIndex
	Audit       *AuditLog
	Checker     *Checker
	Remover     *Remover

	streams *streams
	db      *db.DB
	content *content.Store
	// insert and count are part of nearly every commit.
	insert, count *sql.Stmt
}

// Open migrates the runner's tables. The options say how other processes reach this one, once it owns a run.
func Open(ctx context.Context, database *db.DB, owner ownership.Options) (*Store, error) {
	migrations, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return nil, err
	}
	if err := database.Migrate(ctx, "runner", migrations); err != nil {
		return nil, err
	}
	s := &Store{db: database}
	if s.Leases, err = ownership.Open(ctx, database, ownership.Table{Name: "run_leases", Key: "run_id"}, owner); err != nil {
		return nil, err
	}
	if s.content, err = content.Open(ctx, database); err != nil {
		return nil, err
	}
	if s.insert, err = database.PrepareWrite(ctx, "INSERT INTO run_journal VALUES ($1, $2, $3, $4, $5, $6, $7)"); err != nil {
		return nil, fmt.Errorf("prepare the journal: %w", err)
	}
	if s.count, err = database.PrepareWrite(ctx, countRows); err != nil {
		return nil, fmt.Errorf("prepare the journal: %w", err)
	}
	s.Runs = &Summaries{database}
	s.streams = &streams{database, s.content, s.Runs}
	s.Definitions, s.Results, s.History = &Definitions{s.streams}, &Results{s.streams}, &History{s.streams}
	s.Transcripts, s.Events = &Transcripts{s.streams}, &Events{s.streams}
	s.Replies, s.Audit = &ReplyIndex{database}, &AuditLog{database}
	s.Checker, s.Remover = &Checker{database, s.content, s.Runs}, &Remover{database, s.content}
	return s, nil
}

// Close ends every lease that is left.
func (s *Store) Close() { s.Leases.Close() }
