package runs

import (
	"cmp"
	"context"

	"github.com/skein/skein/pkg/plaintext"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// auditEntry is the entry for what the caller has done to a run.
func auditEntry(ctx context.Context, verb string, run *runnerv1.Run) *auditv1.Entry {
	return journal.AuditEntry(ctx, run, &auditv1.Entry{Action: "run." + verb, Subject: run.GetName(), Digest: run.GetDigest()})
}

// startEntry is the entry for who began an attempt, and with what permissions.
func startEntry(ctx context.Context, p *preparation) *auditv1.Entry {
	run := p.Run
	return journal.AuditEntry(ctx, run, &auditv1.Entry{
		Action:  "run." + plaintext.EnumWord(run.GetStartMode()),
		Subject: cmp.Or(run.GetScriptPath(), run.GetName()), Digest: run.GetDigest(),
		ApprovalMode: run.GetApprovalMode(), Allow: p.Resume.Policy.GetAllow(), ByModel: run.GetOrigin().GetModel(),
	})
}
