// Package api is the runner's gRPC handlers. Each checks its request, calls package runs, and turns errors into statuses.
package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/runs"
)

// ownersOnly are the calls that, about a live run, only its owner can answer. Each may safely be sent twice.
var ownersOnly = map[string]bool{
	runnerv1.RunnerService_PauseRun_FullMethodName:      true,
	runnerv1.RunnerService_CancelRun_FullMethodName:     true,
	runnerv1.RunnerService_CancelCall_FullMethodName:    true,
	runnerv1.RunnerService_LimitRun_FullMethodName:      true,
	runnerv1.RunnerService_AnswerRequest_FullMethodName: true,
}

// Server implements skein.runner.v1.RunnerService.
type Server struct {
	runnerv1.UnimplementedRunnerServiceServer
	runs   *runs.Runner
	router *ownership.Router
}

// New returns the handlers of a runner. Peers is how to call the owners of runs on other machines.
func New(runner *runs.Runner, peers rpc.Remote) *Server {
	s := &Server{runs: runner}
	s.router = &ownership.Router{Peers: peers, Locate: s.locate, Contended: ownedElsewhere, Patience: runs.OwnerPatience}
	return s
}

// Register adds the runner's services to a server.
func (s *Server) Register(server grpc.ServiceRegistrar) {
	server.RegisterService(s.router.Wrap(runnerv1.RunnerService_ServiceDesc), s)
	s.runs.Placement.Register(server)
}

func (s *Server) locate(ctx context.Context, method string, request any) (ownership.Route, error) {
	if err := s.checkOwner(ctx, method, request); err != nil {
		return ownership.Route{}, err
	}
	if !ownersOnly[method] {
		return ownership.Route{}, nil
	}
	route, err := s.runs.Locator.Route(ctx, request.(interface{ GetId() string }).GetId())
	return route, toStatus(err)
}
