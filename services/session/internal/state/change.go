package state

import (
	"context"
	"slices"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// Change is one edit of a session, which is stored whole or not at all. It is valid only inside Update.
// The record's slices must be replaced and never changed in place, because earlier snapshots share them.
type Change struct {
	*store.Record
	Activity *Activity

	batch store.Batch
}

// Emit adds an event that belongs to no turn.
func (c *Change) Emit(p sessionevent.Payload) { c.EmitInTurn("", p) }

// EmitInTurn adds an event of a prompt's turn.
func (c *Change) EmitInTurn(promptID string, p sessionevent.Payload) {
	c.AddEvents(sessionevent.InTurn(promptID, p))
}

// AddEvents adds events that are encoded already.
func (c *Change) AddEvents(events ...*sessionv1.Event) {
	c.batch.Events = append(c.batch.Events, events...)
}

// AddMessage adds to what the model sees.
func (c *Change) AddMessage(m *agentv1.Message) { c.batch.Messages = append(c.batch.Messages, m) }

// Audit records an entry in the name of ctx's caller.
func (c *Change) Audit(ctx context.Context, entry *auditv1.Entry) {
	c.batch.Audit = append(c.batch.Audit, Sign(ctx, *c.Record, entry))
}

// Sign completes an audit entry about a session.
func Sign(ctx context.Context, record store.Record, entry *auditv1.Entry) *auditv1.Entry {
	entry.Workspace, entry.SessionId, entry.ApprovalMode = record.Workspace, record.ID, record.ApprovalMode
	return audit.Sign(ctx, entry)
}

// Notify leaves news of background work for the model's next turn.
// Unless it is quiet, it starts that turn once the caller has woken the turn queue.
func (c *Change) Notify(n store.Notice) {
	n.Summary, n.Text = plaintext.Valid(n.Summary), plaintext.Valid(n.Text)
	c.Notices = append(slices.Clip(c.Notices), n)
}

// HasUrgentNotice reports whether news waits that starts a turn of its own.
func (c *Change) HasUrgentNotice() bool {
	return slices.ContainsFunc(c.Notices, func(n store.Notice) bool { return !n.Quiet })
}
