package store

import (
	"context"
	"database/sql"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const maxPageBytes = 8 << 20

// Range picks events with After < id <= Through.
type Range struct {
	After, Through uint32
	Limit          int
	// Latest takes the page from the end of the range.
	Latest   bool
	PlanOnly bool
}

// Events gives a page, oldest first, and whether the range holds more.
func (s *Store) Events(ctx context.Context, id string, r Range) (events []*sessionv1.Event, more bool, err error) {
	query := `AND id > $2 AND id <= $3`
	if r.PlanOnly {
		query += ` AND for_plan = 1`
	}
	query += ` ORDER BY id`
	if r.Latest {
		query += ` DESC`
	}
	query += ` LIMIT $4`
	rows := selection{table: "session_events", session: id, rest: query, args: []any{int64(r.After), int64(r.Through), r.Limit + 1}}
	events, more, err = read[sessionv1.Event](ctx, s, rows, r.Limit, maxPageBytes)
	if r.Latest {
		slices.Reverse(events)
	}
	return events, more, err
}

// EachEvent visits every stored event after a cursor, a page at a time.
func (s *Store) EachEvent(ctx context.Context, id string, after uint32, visit func(*sessionv1.Event)) error {
	for {
		events, more, err := s.Events(ctx, id, Range{After: after, Through: math.MaxUint32, Limit: 1000})
		for _, e := range events {
			visit(e)
			after = e.Id
		}
		if err != nil || !more {
			return err
		}
	}
}

// Messages gives the model's side of a transcript.
func (s *Store) Messages(ctx context.Context, id string) ([]*agentv1.Message, error) {
	return readAll[agentv1.Message](ctx, s, "session_messages", id)
}

// Agents gives a session's subagents, the oldest first.
func (s *Store) Agents(ctx context.Context, id string) ([]*sessionv1.Task, error) {
	return readAll[sessionv1.Task](ctx, s, "session_agents", id)
}

// Artifacts gives a session's deliverables, the oldest first.
func (s *Store) Artifacts(ctx context.Context, id string) ([]*sessionv1.Artifact, error) {
	return readAll[sessionv1.Artifact](ctx, s, "session_artifacts", id)
}

type message[T any] interface {
	*T
	proto.Message
}

// selection is some of a session's rows in a table. rest ends the query, and its args count from $2.
type selection struct {
	table, session, rest string
	args                 []any
}

func readAll[T any, M message[T]](ctx context.Context, s *Store, table, id string) ([]M, error) {
	all, _, err := read[T, M](ctx, s, selection{table: table, session: id, rest: `ORDER BY position`}, math.MaxInt, math.MaxInt)
	return all, err
}

func read[T any, M message[T]](ctx context.Context, s *Store, from selection, limit, maxBytes int) (page []M, more bool, err error) {
	size := 0
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		if more = len(page) == limit || size >= maxBytes; more {
			return db.ErrEnough
		}
		var body sql.RawBytes
		var sum sql.NullInt64
		if err := rows.Scan(&body, &sum); err != nil {
			return err
		}
		if !isSound(body, sum) {
			return damaged(from.session, from.table)
		}
		decoded := M(new(T))
		page, size = append(page, decoded), size+len(body)
		return proto.Unmarshal(body, decoded)
	}, `SELECT body, checksum FROM `+from.table+` WHERE session_id = $1 `+from.rest, append([]any{from.session}, from.args...)...)
	return page, more, err
}
