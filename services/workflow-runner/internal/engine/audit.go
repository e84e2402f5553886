package engine

import (
	"context"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// AuditAnswer is the audit entry for an answer that fits its request.
func AuditAnswer(ctx context.Context, run *runnerv1.Run, request *runnerv1.Request, answer *runnerv1.AnswerRequestRequest) *auditv1.Entry {
	ctx = audit.Declared(ctx, answer.GetActor())
	if action := request.GetAction(); action != nil {
		return journal.AuditEntry(ctx, run, audit.Approval(action, plaintext.EnumWord(answer.GetApproval()), request.GetAllowRule()))
	}
	choice, _ := Choice(request, answer.GetAnswer())
	return journal.AuditEntry(ctx, run, &auditv1.Entry{Action: "approval.checkpoint", Subject: request.GetQuestion(), Answer: choice})
}

// auditSilence records an approval that was refused for want of an answer.
func (a *Attempt) auditSilence(action *agentv1.Action, why string) {
	a.journal.Audit(journal.AuditEntry(context.Background(), a.setup.Run, audit.Approval(action, why, "")))
}
