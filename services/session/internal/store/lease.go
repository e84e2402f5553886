package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

const releaseTimeout = 5 * time.Second

// Lease is the right to write to a session and to its subagents' transcripts. It ends with its process.
type Lease struct {
	store *Store
	id    string

	mu    sync.Mutex
	epoch int64
}

// Acquire takes a session, unless another process has it.
func (s *Store) Acquire(ctx context.Context, id string) (*Lease, error) {
	if err := s.attend(ctx); err != nil {
		return nil, fmt.Errorf("take session %s: %w", id, err)
	}
	held, err := s.holder(ctx, id)
	if err != nil {
		return nil, err
	}
	if held.elsewhere {
		return nil, inUse(id)
	}
	// Of several who found it free, the first moves the epoch on, and the fence stops the rest.
	lease := &Lease{store: s, id: id, epoch: held.epoch}
	if err := lease.write(ctx, func(w *writer) {
		w.exec(`UPDATE sessions SET owner = $2, address = $3 WHERE id = $1`, id, s.process, s.Address)
	}); err != nil {
		return nil, err
	}
	return lease, nil
}

type holder struct {
	process, address string
	epoch            int64
	// elsewhere says that it is another process, and alive.
	elsewhere bool
}

// holder finds who has a session, or the session of a subagent's transcript.
func (s *Store) holder(ctx context.Context, id string) (h holder, err error) {
	err = s.query(ctx, func(rows *sql.Rows) error {
		if !rows.Next() {
			return cmp.Or(rows.Err(), notFound(id))
		}
		return rows.Scan(&h.process, &h.address, &h.epoch)
	}, `SELECT owner, address, epoch FROM sessions WHERE id = (SELECT COALESCE(NULLIF(parent_id, ''), id) FROM sessions WHERE id = $1)`, id)
	if err == nil && h.process != "" && h.process != s.process {
		h.elsewhere, err = s.db.Present(ctx, h.process)
	}
	return h, err
}

// Replica gives the address of another replica that has the session now, or else nothing.
func (s *Store) Replica(ctx context.Context, id string) (string, error) {
	h, err := s.holder(ctx, id)
	if err != nil || !h.elsewhere || h.address == s.Address {
		return "", err
	}
	return h.address, nil
}

func inUse(id string) error {
	return fault.InUse.Errorf("session %s is in use by another Skein process", id)
}

// Release lets another process take the session.
// If that cannot be stored, the session stays with this process until it ends.
func (l *Lease) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = l.write(ctx, func(w *writer) { w.exec(`UPDATE sessions SET owner = '' WHERE id = $1`, l.id) })
}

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

// Commit adds a batch to the transcript id.
func (l *Lease) Commit(ctx context.Context, id string, b Batch) error {
	return l.write(ctx, func(w *writer) {
		for _, event := range b.Events {
			w.exec(`INSERT INTO session_events (session_id, id, for_plan, body) VALUES ($1, $2, $3, $4)`,
				id, int64(event.Id), bit(forPlan(event)), w.encode(event))
		}
		if n := len(b.Events); n > 0 {
			w.exec(`UPDATE sessions SET last_event = $2, updated_ms = $3 WHERE id = $1`, id, int64(b.Events[n-1].Id), time.Now().UnixMilli())
		}
		if b.Rewrite {
			w.exec(`DELETE FROM session_messages WHERE session_id = $1`, id)
		}
		for _, m := range b.Messages {
			w.exec(`INSERT INTO session_messages (session_id, position, body) VALUES ($1, `+nextPosition("session_messages")+`, $2)`, id, w.encode(m))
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
			w.exec(`UPDATE sessions SET state = $2, shared = $3 WHERE id = $1`, id, state, bit(b.State.Shared && !b.State.Closed))
		}
	})
}

// Erase deletes the session with all that belongs to it.
func (l *Lease) Erase(ctx context.Context, who ...*auditv1.Entry) error {
	return l.write(ctx, func(w *writer) {
		w.audit(who...)
		for _, table := range []string{"session_events", "session_messages", "session_agents", "session_artifacts"} {
			w.exec(`DELETE FROM `+table+` WHERE session_id IN (SELECT id FROM sessions WHERE id = $1 OR parent_id = $1)`, l.id)
		}
		w.exec(`DELETE FROM sessions WHERE id = $1 OR parent_id = $1`, l.id)
	})
}

// write has a fence: it fails for an owner that was taken for dead and replaced.
func (l *Lease) write(ctx context.Context, statements func(*writer)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	sent := false
	err := l.store.db.RetryTx(ctx, func(tx *sql.Tx) error {
		w := &writer{ctx: ctx, tx: tx}
		w.err = tx.QueryRowContext(ctx, `UPDATE sessions SET epoch = epoch + 1 WHERE id = $1 AND epoch = $2 RETURNING 1`, l.id, l.epoch).Scan(new(int))
		if errors.Is(w.err, sql.ErrNoRows) && sent {
			// The last try may have committed, and only its answer was lost.
			w.err = tx.QueryRowContext(ctx, `SELECT 1 FROM sessions WHERE id = $1 AND epoch = $2 AND owner = $3`, l.id, l.epoch+1, l.store.process).Scan(new(int))
		} else if w.err == nil {
			statements(w)
			sent = true
		}
		if errors.Is(w.err, sql.ErrNoRows) {
			return inUse(l.id)
		}
		return w.err
	})
	if err == nil {
		l.epoch++
	}
	return err
}

// forPlan reports whether a Session Workflow is folded from the event.
func forPlan(event *sessionv1.Event) bool {
	update := event.Data.GetUpdate()
	return event.Type == "plan_approved" || event.Type == "artifact_changed" ||
		update.GetSessionUpdate() == "plan" || update.GetSessionUpdate() == "user_message_chunk" || update.GetMeta().GetToolName() == "agent"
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

func (w *writer) encode(m proto.Message) []byte {
	body, err := proto.Marshal(m)
	w.err = errors.Join(w.err, err)
	return body
}

func (w *writer) put(table, sessionID, id string, m proto.Message) {
	w.exec(`INSERT INTO `+table+` (session_id, id, position, body) VALUES ($1, $2, `+nextPosition(table)+`, $3)
		ON CONFLICT (session_id, id) DO UPDATE SET body = excluded.body`, sessionID, id, w.encode(m))
}
