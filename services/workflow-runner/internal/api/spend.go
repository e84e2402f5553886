package api

import (
	"context"

	"github.com/skein/skein/pkg/rpc"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
)

func (s *Server) ListSpend(ctx context.Context, req *spendv1.ListSpendRequest) (*spendv1.ListSpendResponse, error) {
	list, err := s.runs.Spend.List(ctx, req)
	return list, toStatus(err)
}

func (s *Server) RecordSpend(ctx context.Context, req *spendv1.RecordSpendRequest) (*spendv1.RecordSpendResponse, error) {
	payer := spend.Payer(rpc.CallerOf(ctx).Person)
	for _, spent := range req.GetSpend() {
		spent.Person = payer
		s.runs.Spend.Add(spent)
	}
	if len(req.GetSpend()) > 0 {
		return &spendv1.RecordSpendResponse{}, nil
	}
	cost, err := s.runs.Spend.CostToday(ctx, payer)
	return &spendv1.RecordSpendResponse{CostToday: cost}, toStatus(err)
}
