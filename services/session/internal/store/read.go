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
	query := `SELECT body FROM session_events WHERE session_id = $1 AND id > $2 AND id <= $3`
	if r.PlanOnly {
		query += ` AND for_plan = 1`
	}
	query += ` ORDER BY id`
	if r.Latest {
		query += ` DESC`
	}
	query += ` LIMIT $4`
	events, more, err = read[sessionv1.Event](ctx, s, r.Limit, maxPageBytes, query, id, int64(r.After), int64(r.Through), r.Limit+1)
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
	return readAll[agentv1.Message](ctx, s, `SELECT body FROM session_messages WHERE session_id = $1 ORDER BY position`, id)
}

// Agents gives a session's subagents, the oldest first.
func (s *Store) Agents(ctx context.Context, id string) ([]*sessionv1.Task, error) {
	return readAll[sessionv1.Task](ctx, s, `SELECT body FROM session_agents WHERE session_id = $1 ORDER BY position`, id)
}

// Artifacts gives a session's deliverables, the oldest first.
func (s *Store) Artifacts(ctx context.Context, id string) ([]*sessionv1.Artifact, error) {
	return readAll[sessionv1.Artifact](ctx, s, `SELECT body FROM session_artifacts WHERE session_id = $1 ORDER BY position`, id)
}

type message[T any] interface {
	*T
	proto.Message
}

func readAll[T any, M message[T]](ctx context.Context, s *Store, query, id string) ([]M, error) {
	all, _, err := read[T, M](ctx, s, math.MaxInt, math.MaxInt, query, id)
	return all, err
}

func read[T any, M message[T]](
	ctx context.Context, s *Store, limit, maxBytes int, query string, args ...any,
) (page []M, more bool, err error) {
	size := 0
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		if more = len(page) == limit || size >= maxBytes; more {
			return db.ErrEnough
		}
		var body sql.RawBytes
		if err := rows.Scan(&body); err != nil {
			return err
		}
		decoded := M(new(T))
		page, size = append(page, decoded), size+len(body)
		return proto.Unmarshal(body, decoded)
	}, query, args...)
	return page, more, err
}
