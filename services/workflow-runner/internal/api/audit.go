package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// ListAudit gives the runner's part of the audit record.
func (s *Server) ListAudit(ctx context.Context, req *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	return s.store.ListAudit(ctx, req)
}

// ReportApproval records an answer that a client got by itself.
func (s *Server) ReportApproval(ctx context.Context, req *runnerv1.ReportApprovalRequest) (*runnerv1.ReportApprovalResponse, error) {
	if req.GetAction() == nil || req.GetApproval() <= 0 || req.GetApproval() > runnerv1.Approval_APPROVAL_ALWAYS {
		return nil, status.Error(codes.InvalidArgument, "give an action and an approval")
	}
	e := audit.Approval(req.GetAction(), plaintext.EnumWord(req.GetApproval()), req.GetAllowRule())
	e.Workspace = req.GetWorkspace()
	return &runnerv1.ReportApprovalResponse{}, s.store.Audit(ctx, audit.Sign(ctx, e))
}

// auditEntry is the entry for what the caller has done to a run.
func auditEntry(ctx context.Context, verb string, run *runnerv1.Run) *auditv1.Entry {
	return journal.AuditEntry(ctx, run, &auditv1.Entry{Action: "run." + verb, Subject: run.GetName(), Digest: run.GetDigest()})
}

func (d *draft) started(ctx context.Context) *auditv1.Entry {
	run := d.Run
	return journal.AuditEntry(ctx, run, &auditv1.Entry{
		Action: "run." + plaintext.EnumWord(run.GetStartMode()), Subject: cmp.Or(run.GetScriptPath(), run.GetName()), Digest: run.GetDigest(),
		ApprovalMode: run.GetApprovalMode(), Allow: d.Resume.Policy.GetAllow(), ByModel: run.GetOrigin().GetModel(),
	})
}
