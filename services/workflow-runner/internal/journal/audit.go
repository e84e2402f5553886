package journal

import (
	"context"
	"database/sql"
	"time"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/db"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const auditTable audit.Table = "run_audit"

// AuditEntry signs an entry about a run. It reads only what stays the same through an attempt.
func AuditEntry(ctx context.Context, run *runnerv1.Run, e *auditv1.Entry) *auditv1.Entry {
	e.Workspace, e.RunId, e.SessionId = run.GetWorkspace(), run.GetId(), run.GetOrigin().GetSessionId()
	return audit.Sign(ctx, e)
}

// Audit adds an entry to the next commit. It drops one that comes after End, as what it asked for had no effect.
func (w *Writer) Audit(e *auditv1.Entry) {
	w.log.Append(func(s *logState) (time.Duration, error) {
		if !w.ended {
			s.Pending.audit = append(s.Pending.audit, e)
		}
		return linger, nil
	})
}

// AuditLog is the runner's part of the audit record.
type AuditLog struct{ db *db.DB }

// Add stores an entry that concerns no run's journal.
func (a *AuditLog) Add(ctx context.Context, e *auditv1.Entry) error {
	if err := a.db.RetryTx(ctx, func(tx *sql.Tx) error { return auditTable.Insert(ctx, tx, e) }); err != nil {
		return err
	}
	return a.db.Sync()
}

// List returns a page of the runner's entries.
func (a *AuditLog) List(ctx context.Context, req *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	return auditTable.List(ctx, a.db, req)
}
