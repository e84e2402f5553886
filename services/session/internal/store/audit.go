package store

import (
	"context"
	"database/sql"

	"github.com/skein/skein/pkg/audit"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
)

const auditTable audit.Table = "session_audit"

// ListAudit returns a page of the sessions' entries.
func (s *Store) ListAudit(ctx context.Context, req *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	return auditTable.List(ctx, s.db, req)
}

func (w *writer) audit(entries ...*auditv1.Entry) {
	if w.err == nil {
		w.err = auditTable.Insert(w.ctx, w.tx, entries...)
	}
}

// Audit stores an entry about something that changed nothing in the session, and so needs no lease.
func (s *Store) Audit(ctx context.Context, entry *auditv1.Entry) error {
	if err := s.db.RetryTx(ctx, func(tx *sql.Tx) error { return auditTable.Insert(ctx, tx, entry) }); err != nil {
		return err
	}
	return s.db.Sync()
}
