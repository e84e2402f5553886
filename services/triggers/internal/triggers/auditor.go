package triggers

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/audit"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

const auditRetryInterval = time.Minute

// Auditor brings the entries about changes to triggers from the store's outbox to the runner, which keeps the audit record.
type Auditor struct {
	Store  *store.Store
	Runner runnerv1.RunnerServiceClient
	Log    *zap.Logger
}

// auditEntry says who made a change, and what the trigger may do after it. It never holds a webhook's secret.
func auditEntry(ctx context.Context, action string, t store.Trigger) *auditv1.Entry {
	spec, when := t.Spec(), "a webhook"
	if schedule := spec.GetSchedule(); schedule != nil {
		when = schedule.GetCron()
	}
	return audit.Sign(ctx, &auditv1.Entry{
		Action: action, Workspace: t.GetTrigger().GetWorkspace(), Digest: t.GetTrigger().GetDigest(),
		Subject:      fmt.Sprintf("%s: %s on %s", spec.GetName(), spec.GetWorkflow(), when),
		ApprovalMode: spec.GetPolicy().GetApprovalMode(), Allow: spec.GetPolicy().GetAllow(),
	})
}

// Send empties the outbox. What cannot be sent stays for the next call, and the runner stores a repeat once.
func (a Auditor) Send(ctx context.Context) {
	if err := a.send(ctx); err != nil && ctx.Err() == nil {
		a.Log.Warn("a change to a trigger is not in the audit record yet", zap.Error(err))
	}
}

func (a Auditor) send(ctx context.Context) error {
	entries, err := a.Store.UnsentAudit(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := a.Runner.RecordAudit(ctx, &runnerv1.RecordAuditRequest{Entry: entry}); err != nil {
			return err
		}
		if err := a.Store.AuditSent(ctx, entry.GetId()); err != nil {
			return err
		}
	}
	return nil
}

// Run sends what a crash or an outage of the runner left behind, until ctx ends.
func (a Auditor) Run(ctx context.Context) {
	for ticks := time.Tick(auditRetryInterval); ; {
		a.Send(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
