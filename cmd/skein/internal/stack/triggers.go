package stack

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/triggers"
)

func (s *Stack) startTriggers(ctx context.Context) (_ *triggers.Service, err error) {
	o := s.options
	s.triggers, err = triggers.New(ctx, triggers.Options{
		DB: s.store, Config: configv1.NewConfigServiceClient(s.reach(Config)), Runner: runnerv1.NewRunnerServiceClient(s.reach(Runner)),
		Log: o.Log, Server: o.Only != nil, Workspaces: o.Runner.Workspaces, PublicURL: o.PublicURL,
	})
	return s.triggers, err
}

// Fire has triggers fire and notices go out, until ctx ends.
func (s *Stack) Fire(ctx context.Context) {
	if s.triggers != nil {
		s.triggers.Run(ctx)
	}
}

// reachTriggers allows for a server that is split, and has no use for that service.
func (s *Stack) reachTriggers() grpc.ClientConnInterface {
	if s.options.Remote[Triggers] == nil && s.options.Only != nil && !slices.Contains(s.options.Only, Triggers) {
		const advice = "this server runs no triggers service; start one, and set SKEIN_TRIGGERS_ADDRESS"
		return absentService{status.Error(codes.FailedPrecondition, advice)}
	}
	return s.reach(Triggers)
}

// absentService fails every call.
type absentService struct{ err error }

func (a absentService) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	return a.err
}

func (a absentService) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, a.err
}
