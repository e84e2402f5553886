package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

// Lease is the right to write to a session and to its subagents' transcripts. It ends with its process.
type Lease struct {
	id    string
	lease *ownership.Lease
	db    *db.DB
}

// Acquire takes a session, unless another process has it.
func (s *Store) Acquire(ctx context.Context, id string) (*Lease, error) {
	lease, err := s.leases.Acquire(ctx, id)
	if err != nil {
		return nil, explainTaken(id, err)
	}
	// Its last owner may have erased it.
	if _, err := s.Get(ctx, id); err != nil {
		lease.Release()
		return nil, err
	}
	return &Lease{id: id, lease: lease, db: s.db}, nil
}

// Replica gives the address of another replica that has the session now, or else nothing.
// A subagent's transcript is where its session is.
func (s *Store) Replica(ctx context.Context, id string) (string, error) {
	record, err := s.Get(ctx, id)
	if err != nil {
		return "", err
	}
	holder, err := s.leases.Holder(ctx, cmp.Or(record.ParentID, id))
	if err != nil || holder.Address == s.Address {
		return "", err
	}
	if elsewhere, err := s.leases.Elsewhere(ctx, holder); !elsewhere || err != nil {
		return "", err
	}
	return holder.Address, nil
}

func explainTaken(id string, err error) error {
	if errors.Is(err, ownership.ErrTaken) {
		return fault.InUse.Errorf("session %s is in use by another Skein process", id)
	}
	return err
}

// Release lets another process take the session.
func (l *Lease) Release() { l.lease.Release() }

// Batch is stored whole or not at all.
type Batch struct {
	Events   []*sessionv1.Event
	Messages []*agentv1.Message
	// Rewrite drops the messages that were stored before these.
	Rewrite bool
	// State, if set, replaces the transcript's.
	State *State
	// Agents and Artifacts belong to the leased session, and replace those with their ids.
	Agents    []*sessionv1.Task
	Artifacts []*sessionv1.Artifact
	Audit     []*auditv1.Entry
}

// Merge adds a later batch to b.
func (b *Batch) Merge(later Batch) {
	if later.Rewrite {
		b.Rewrite, b.Messages = true, nil
	}
	b.Events = append(b.Events, later.Events...)
	b.Messages = append(b.Messages, later.Messages...)
	b.Agents = append(b.Agents, later.Agents...)
	b.Artifacts = append(b.Artifacts, later.Artifacts...)
	b.Audit = append(b.Audit, later.Audit...)
	b.State = cmp.Or(later.State, b.State)
}

// Commit adds a batch to the transcript id.
func (l *Lease) Commit(ctx context.Context, id string, b Batch) error {
	return l.write(ctx, func(w *writer) {
		for _, event := range b.Events {
			body, sum := w.encode(event)
			w.exec(`INSERT INTO session_events (session_id, id, for_plan, body, checksum) VALUES ($1, $2, $3, $4, $5)`,
				id, int64(event.Id), bit(forPlan(event)), body, sum)
		}
		if n := len(b.Events); n > 0 {
			w.exec(`UPDATE sessions SET last_event = $2, updated_ms = $3 WHERE id = $1`,
				id, int64(b.Events[n-1].Id), time.Now().UnixMilli())
		}
		if b.Rewrite {
			w.exec(`DELETE FROM session_messages WHERE session_id = $1`, id)
		}
		for _, m := range b.Messages {
			body, sum := w.encode(m)
			w.exec(`INSERT INTO session_messages (session_id, position, body, checksum)
				VALUES ($1, `+nextPosition("session_messages")+`, $2, $3)`, id, body, sum)
		}
		for _, task := range b.Agents {
			w.put("session_agents", l.id, task.Id, task)
		}
		for _, artifact := range b.Artifacts {
			w.put("session_artifacts", l.id, artifact.Id, artifact)
		}
		w.audit(b.Audit...)
		if b.State != nil {
			state, err := json.Marshal(b.State)
			w.err = errors.Join(w.err, err)
			w.exec(`UPDATE sessions SET state = $2, checksum = $3, shared = $4 WHERE id = $1`,
				id, state, checksum(state), bit(b.State.Shared && !b.State.Closed))
		}
	})
}

// Erase deletes the session with all that belongs to it.
func (l *Lease) Erase(ctx context.Context, who ...*auditv1.Entry) error {
	err := l.write(ctx, func(w *writer) {
		w.audit(who...)
		for _, table := range bodyTables {
			w.exec(`DELETE FROM `+table+` WHERE session_id IN (SELECT id FROM sessions WHERE id = $1 OR parent_id = $1)`, l.id)
		}
		w.exec(`DELETE FROM sessions WHERE id = $1 OR parent_id = $1`, l.id)
	})
	if err == nil {
		_ = l.db.Reclaim(ctx) // the session is gone either way, and the next removal makes up for a failure
	}
	return err
}

func (l *Lease) write(ctx context.Context, statements func(*writer)) error {
	return explainTaken(l.id, l.lease.Write(ctx, func(tx *sql.Tx) error {
		w := &writer{ctx: ctx, tx: tx}
		statements(w)
		return w.err
	}))
}

// forPlan reports whether a Session Workflow is folded from the event.
func forPlan(event *sessionv1.Event) bool {
	switch sessionevent.KindOf(event) {
	case sessionevent.KindPlan, sessionevent.KindPlanApproved, sessionevent.KindPlanRejected, sessionevent.KindArtifactChanged,
		sessionevent.KindUserMessage, sessionevent.KindTurnStarted, sessionevent.KindTurnCompleted, sessionevent.KindTurnFailed:
		return true
	}
	return event.Data.GetUpdate().GetMeta().GetToolName() == rules.ToolAgent
}

func nextPosition(table string) string {
	return `(SELECT COALESCE(MAX(position), 0) + 1 FROM ` + table + ` WHERE session_id = $1)`
}

// writer does nothing after its first error.
type writer struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

func (w *writer) exec(query string, args ...any) {
	if w.err == nil {
		_, w.err = w.tx.ExecContext(w.ctx, query, args...)
	}
}

func (w *writer) encode(m proto.Message) (body []byte, sum int64) {
	body, err := proto.Marshal(m)
	w.err = errors.Join(w.err, err)
	return body, checksum(body)
}

func (w *writer) put(table, sessionID, id string, m proto.Message) {
	body, sum := w.encode(m)
	w.exec(`INSERT INTO `+table+` (session_id, id, position, body, checksum) VALUES ($1, $2, `+nextPosition(table)+`, $3, $4)
		ON CONFLICT (session_id, id) DO UPDATE SET body = excluded.body, checksum = excluded.checksum`, sessionID, id, body, sum)
}
