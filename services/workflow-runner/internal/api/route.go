package api

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/sleep"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
)

const (
	// ownerRetry paces the calls to an owner that does not answer, until its death shows.
	ownerRetry = 50 * time.Millisecond
	// ownerPatience outlasts a run's move to another runner.
	ownerPatience = cluster.DrainTime + 15*time.Second
)

// route has the run's owner answer a request, or answers it here if there is no other owner.
func route[Req interface{ GetId() string }, Resp any](
	ctx context.Context, s *Server, req Req,
	remote func(runnerv1.RunnerServiceClient, context.Context, Req, ...grpc.CallOption) (Resp, error),
	local func(location) (Resp, error),
) (resp Resp, err error) {
	for patience := time.Now().Add(ownerPatience); ; {
		at, err := s.locate(ctx, req.GetId())
		switch late := time.Now().After(patience); {
		case err != nil:
			return resp, toStatus(err)
		case at.owner != "":
			err = s.callOwner(ctx, at.Lease, func(ctx context.Context, owner runnerv1.RunnerServiceClient) (err error) {
				resp, err = remote(owner, ctx, req)
				return err
			})
			if late || !ownerGone(err) {
				return resp, err
			}
		case late || !s.moving(at):
			resp, err = local(at)
			return resp, toStatus(err)
		}
		if !sleep.For(ctx, ownerRetry) {
			return resp, ctx.Err()
		}
	}
}
