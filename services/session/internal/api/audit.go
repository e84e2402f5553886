package api

import (
	"context"

	"github.com/skein/skein/pkg/audit"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
)

func (s *Server) ListAudit(ctx context.Context, r *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	ofSessions, err := s.sessions.Store.ListAudit(ctx, r)
	if err != nil {
		return nil, err
	}
	ofRuns, err := s.sessions.Runner.ListAudit(ctx, r)
	if err != nil {
		return nil, err
	}
	return audit.Merge(r, ofSessions, ofRuns), nil
}
