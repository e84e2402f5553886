package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// ListAudit gives the runner's part of the audit record.
func (s *Server) ListAudit(ctx context.Context, req *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	return s.runs.Store.Audit.List(ctx, req)
}

// RecordAudit stores an entry that another service has signed.
func (s *Server) RecordAudit(ctx context.Context, req *runnerv1.RecordAuditRequest) (*runnerv1.RecordAuditResponse, error) {
	if req.GetEntry().GetId() == "" {
		return nil, status.Error(codes.InvalidArgument, "give a signed entry")
	}
	return &runnerv1.RecordAuditResponse{}, s.runs.Store.Audit.Add(ctx, req.GetEntry())
}

// ReportApproval records an answer that a client got by itself.
func (s *Server) ReportApproval(ctx context.Context, req *runnerv1.ReportApprovalRequest) (*runnerv1.ReportApprovalResponse, error) {
	if req.GetAction() == nil || req.GetApproval() <= 0 || req.GetApproval() > runnerv1.Approval_APPROVAL_ALWAYS {
		return nil, status.Error(codes.InvalidArgument, "give an action and an approval")
	}
	e := audit.Approval(req.GetAction(), plaintext.EnumWord(req.GetApproval()), req.GetAllowRule())
	e.Workspace = req.GetWorkspace()
	return &runnerv1.ReportApprovalResponse{}, s.runs.Store.Audit.Add(ctx, audit.Sign(ctx, e))
}
