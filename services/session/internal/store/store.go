// Package store keeps sessions in SQLite or PostgreSQL. Anyone may read one; only the holder of its Lease writes.
package store

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is safe for concurrent use.
type Store struct {
	// Address is where other replicas reach this one; empty if there are none.
	Address string

	db     *db.DB
	leases *ownership.Leases
}

// Open migrates the tables.
func Open(ctx context.Context, database *db.DB, address string) (*Store, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	if err := database.Migrate(ctx, "session", files); err != nil {
		return nil, err
	}
	table := ownership.Table{Name: "session_leases", Key: "session_id"}
	leases, err := ownership.Open(ctx, database, table, ownership.Options{Advertise: address})
	if err != nil {
		return nil, err
	}
	return &Store{Address: address, db: database, leases: leases}, nil
}

// Close ends every lease that is left.
func (s *Store) Close() { s.leases.Close() }

// Postgres reports whether other machines may share the store.
func (s *Store) Postgres() bool { return s.db.Postgres() }

// Sync makes what is committed survive a power cut.
func (s *Store) Sync() error { return s.db.Sync() }

// Create adds a session, or a subagent's transcript.
func (s *Store) Create(ctx context.Context, r Record) error {
	state, err := json.Marshal(r.State)
	if err != nil {
		return err
	}
	return s.db.RetryTx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO sessions
			(id, parent_id, workspace, shared, updated_ms, last_event, state, checksum, list_key)
			VALUES ($1, $2, $3, $4, $5, 0, $6, $7, $8) ON CONFLICT DO NOTHING`,
			r.ID, r.ParentID, r.Workspace, bit(r.Shared), r.Created.UnixMilli(), state, checksum(state), ListKey(r.Owner()))
		return err
	})
}

const selectRecords = `SELECT id, parent_id, workspace, updated_ms, last_event, state, checksum, list_key FROM sessions `

// Get reads one session.
func (s *Store) Get(ctx context.Context, id string) (Record, error) {
	records, err := s.records(ctx, `WHERE id = $1`, id)
	if err != nil {
		return Record{}, err
	}
	if len(records) == 0 {
		return Record{}, notFound(id)
	}
	return records[0], nil
}

func notFound(id string) error { return fault.SessionNotFound.Errorf("there is no session %q", id) }

// Shared finds a person's open shared session in a workspace.
func (s *Store) Shared(ctx context.Context, workspace string, owner *accessv1.Person) (r Record, found bool, err error) {
	records, err := s.records(ctx, `WHERE parent_id = '' AND workspace = $1 AND list_key = $2 AND shared = 1
		ORDER BY updated_ms DESC LIMIT 1`, workspace, ListKey(owner))
	if len(records) == 0 || records[0].Damage != nil {
		return Record{}, false, err
	}
	return records[0], true, nil
}

// List gives a page of sessions, the most recently used first. Of the filter it applies only the workspace and the owner.
func (s *Store) List(ctx context.Context, f Filter, cursor string, size int) (records []Record, next string, err error) {
	before, beforeID := int64(1<<62), ""
	if cursor != "" {
		var millis string
		millis, beforeID, _ = strings.Cut(cursor, "_")
		if before, err = strconv.ParseInt(millis, 10, 64); err != nil {
			return nil, "", fault.Invalid("the cursor %q is not one that a list gave", cursor)
		}
	}
	// Separate queries, because one with OR would sort every session for each page.
	in, whose := `workspace = $1`, `list_key = $5`
	if f.Workspace == "" {
		in = `$1 = ''`
	}
	if f.Everyone {
		whose = `CAST($5 AS TEXT) IS NOT NULL`
	}
	records, err = s.records(ctx, `WHERE parent_id = '' AND `+in+` AND `+whose+` AND (updated_ms, id) < ($2, $3)
		ORDER BY updated_ms DESC, id DESC LIMIT $4`, f.Workspace, before, beforeID, size+1, ListKey(f.Owner))
	if len(records) > size {
		records = records[:size]
		next = cursorAfter(records[size-1])
	}
	return records, next, err
}

func cursorAfter(r Record) string { return strconv.FormatInt(r.Updated.UnixMilli(), 10) + "_" + r.ID }

func (s *Store) records(ctx context.Context, where string, args ...any) (records []Record, err error) {
	err = s.eachRecord(ctx, func(r Record) { records = append(records, r) }, where, args...)
	return records, err
}

func (s *Store) eachRecord(ctx context.Context, visit func(Record), where string, args ...any) error {
	return s.db.Each(ctx, func(rows *sql.Rows) error {
		var r Record
		var updated int64
		var state sql.RawBytes
		var sum sql.NullInt64
		var listKey string
		if err := rows.Scan(&r.ID, &r.ParentID, &r.Workspace, &updated, &r.LastEvent, &state, &sum, &listKey); err != nil {
			return err
		}
		r.Updated = time.UnixMilli(updated)
		if !isSound(state, sum) || json.Unmarshal(state, &r.State) != nil {
			r.Damage, r.State = damaged(r.ID, "sessions"), State{Name: "(damaged in the store)", Created: r.Updated, Closed: true}
			r.OwnerRole, r.OwnerName, _ = strings.Cut(listKey, ":")
		}
		visit(r)
		return nil
	}, selectRecords+where, args...)
}

func bit(on bool) int {
	if on {
		return 1
	}
	return 0
}
