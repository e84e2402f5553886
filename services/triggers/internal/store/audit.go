package store

import (
	"cmp"
	"context"
	"database/sql"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
)

// Audit adds an entry to the outbox, if the change is committed.
func (c *Change) Audit(entry *auditv1.Entry) error {
	data, err := proto.Marshal(entry)
	if err == nil {
		_, err = c.tx.ExecContext(c.ctx, "INSERT INTO trigger_audit_outbox VALUES ($1, $2) ON CONFLICT DO NOTHING", entry.GetId(), data)
	}
	return err
}

// UnsentAudit gives the entries in the outbox, the oldest first.
func (s *Store) UnsentAudit(ctx context.Context) (entries []*auditv1.Entry, err error) {
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var data []byte
		entry := &auditv1.Entry{}
		entries = append(entries, entry)
		return cmp.Or(rows.Scan(&data), proto.Unmarshal(data, entry))
	}, "SELECT entry FROM trigger_audit_outbox ORDER BY id")
	return entries, err
}

// AuditSent takes an entry out of the outbox.
func (s *Store) AuditSent(ctx context.Context, id string) error {
	_, err := s.exec(ctx, "DELETE FROM trigger_audit_outbox WHERE id = $1", id)
	return err
}
