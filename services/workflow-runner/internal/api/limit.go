package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rules"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// LimitRun holds a live attempt to an approval mode.
func (s *Server) LimitRun(ctx context.Context, req *runnerv1.LimitRunRequest) (*runnerv1.LimitRunResponse, error) {
	mode, err := rules.ParseMode(req.GetApprovalMode())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return route(ctx, s, req, runnerv1.RunnerServiceClient.LimitRun, func(at location) (*runnerv1.LimitRunResponse, error) {
		if at.here == nil {
			return nil, errState(at.Run, "limited")
		}
		at.here.attempt.Limit(mode)
		return &runnerv1.LimitRunResponse{}, at.here.attempt.Journal().Commit(ctx)
	})
}
