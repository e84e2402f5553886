// Package store holds the service's tables: triggers, their firings, and the notices that are on their way.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Errors about a trigger's row.
var (
	ErrNotFound = errors.New("there is no such trigger")
	ErrExists   = errors.New("the name is taken")
)

// Store is safe for several processes at once.
type Store struct{ db *db.DB }

// Open migrates the tables.
func Open(ctx context.Context, database *db.DB) (*Store, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return &Store{database}, database.Migrate(ctx, "triggers", files)
}

// Trigger is a row of the table of triggers.
type Trigger struct {
	*triggersv1.StoredTrigger
	// Next is when its schedule is due, or zero. Planned is when that was worked out.
	Next, Planned time.Time
}

// ID is the trigger's.
func (t Trigger) ID() string { return t.GetTrigger().GetId() }

// Spec is what its maker chose.
func (t Trigger) Spec() *triggersv1.Spec { return t.GetTrigger().GetSpec() }

const selectTriggers = "SELECT next_time, planned, data FROM triggers WHERE "

func scanTrigger(scan func(...any) error) (Trigger, error) {
	var next, planned int64
	var data []byte
	t := Trigger{StoredTrigger: &triggersv1.StoredTrigger{}}
	if err := scan(&next, &planned, &data); err != nil {
		return t, err
	}
	t.Next, t.Planned = fromMicros(next), fromMicros(planned)
	return t, proto.Unmarshal(data, t.StoredTrigger)
}

func (s *Store) triggers(ctx context.Context, where string, args ...any) (found []Trigger, err error) {
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		t, err := scanTrigger(rows.Scan)
		found = append(found, t)
		return err
	}, selectTriggers+where, args...)
	return found, err
}

func (s *Store) trigger(ctx context.Context, where string, args ...any) (Trigger, error) {
	found, err := s.triggers(ctx, where, args...)
	if err != nil || len(found) == 0 {
		return Trigger{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

// ByID finds a trigger.
func (s *Store) ByID(ctx context.Context, id string) (Trigger, error) {
	return s.trigger(ctx, "id = $1", id)
}

// ByName finds a trigger.
func (s *Store) ByName(ctx context.Context, workspace, name string) (Trigger, error) {
	return s.trigger(ctx, "workspace = $1 AND name = $2", workspace, name)
}

// List gives a workspace's triggers by name.
func (s *Store) List(ctx context.Context, workspace string) ([]Trigger, error) {
	return s.triggers(ctx, "workspace = $1 ORDER BY name", workspace)
}

// Ref names a trigger without reading it.
type Ref struct{ ID, Workspace string }

func (s *Store) refs(ctx context.Context, where string, args ...any) (found []Ref, err error) {
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var ref Ref
		err := rows.Scan(&ref.ID, &ref.Workspace)
		found = append(found, ref)
		return err
	}, "SELECT id, workspace FROM triggers WHERE "+where, args...)
	return found, err
}

// Due gives the schedules that are due at now, and those that were planned later than plannedAfter.
func (s *Store) Due(ctx context.Context, now, plannedAfter time.Time) ([]Ref, error) {
	return s.refs(ctx, "next_time > 0 AND (next_time <= $1 OR planned > $2)", micros(now), micros(plannedAfter))
}

// WithOpenFirings gives the triggers that have a run to start.
func (s *Store) WithOpenFirings(ctx context.Context) ([]Ref, error) {
	return s.refs(ctx, "id IN (SELECT trigger_id FROM trigger_firings WHERE state < 3)")
}

// Add stores a new trigger, with the audit entry that tells of it.
func (s *Store) Add(ctx context.Context, t Trigger, entry *auditv1.Entry) error {
	data, err := proto.Marshal(t.StoredTrigger)
	if err != nil {
		return err
	}
	err = s.db.RetryTx(ctx, func(tx *sql.Tx) error {
		c := &Change{t, ctx, tx}
		err := c.exec("INSERT INTO triggers VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
			t.GetTrigger().GetWorkspace(), t.Spec().GetName(), micros(t.Next), micros(t.Planned), data)
		if err != nil {
			return err
		}
		// The id, not the count of rows, tells a name that is taken from a try that was committed before.
		if err := tx.QueryRowContext(ctx, "SELECT 1 FROM triggers WHERE id = $1", t.ID()).Scan(new(int)); errors.Is(err, sql.ErrNoRows) {
			return ErrExists
		} else if err != nil {
			return err
		}
		return c.Audit(entry)
	})
	if err != nil {
		return err
	}
	return s.db.SyncSoon()
}

// exec runs a statement that does no harm if it is run twice, and reports whether it changed a row.
func (s *Store) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = s.db.RetryTx(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows > 0
		return err
	})
	if err != nil {
		return false, err
	}
	return changed, s.db.SyncSoon()
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n)
}
