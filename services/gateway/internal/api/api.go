// Package api implements the calls that the gateway answers itself.
package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Service implements skein.gateway.v1. Like the other services, it is called through package scope.
type Service struct {
	gatewayv1.UnimplementedGatewayServiceServer
	Server *gatewayv1.GetServerResponse
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
}

// GetServer says what this server serves.
func (s *Service) GetServer(ctx context.Context, _ *gatewayv1.GetServerRequest) (*gatewayv1.GetServerResponse, error) {
	server := proto.CloneOf(s.Server)
	server.Caller = rpc.CallerOf(ctx).Person
	return server, nil
}

// GetRunResult gives what a completed run returned.
func (s *Service) GetRunResult(ctx context.Context, req *gatewayv1.GetRunResultRequest) (*gatewayv1.GetRunResultResponse, error) {
	reply, err := s.Runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: req.GetId()})
	if err != nil {
		return nil, err
	}
	if run := reply.GetRun(); run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		state := plaintext.EnumWord(run.GetStatus())
		return nil, status.Errorf(codes.FailedPrecondition, "run %s has no result: its status is %s", req.GetId(), state)
	}
	return &gatewayv1.GetRunResultResponse{ResultJson: cmp.Or(reply.GetResultJson(), "null")}, nil
}

// SetWorkspaceSetting edits one setting.
func (s *Service) SetWorkspaceSetting(
	ctx context.Context, req *gatewayv1.SetWorkspaceSettingRequest,
) (*gatewayv1.SetWorkspaceSettingResponse, error) {
	scopes := map[string]configv1.Scope{"user": configv1.Scope_SCOPE_USER, "workspace": configv1.Scope_SCOPE_WORKSPACE}
	scope, known := scopes[req.GetScope()]
	if !known {
		return nil, status.Errorf(codes.InvalidArgument, "scope must be user or workspace, not %q", req.GetScope())
	}
	// To the config service no value means removal, which a forgotten field must not bring about.
	if req.GetValueJson() == "" {
		return nil, status.Error(codes.InvalidArgument, "value is required")
	}
	set, err := s.Config.SetSetting(ctx, &configv1.SetSettingRequest{
		Workspace: req.GetCwd(), Scope: scope, Key: req.GetKey(), ValueJson: req.GetValueJson(),
	})
	if err != nil {
		return nil, err
	}
	reply := &gatewayv1.SetWorkspaceSettingResponse{Scope: req.GetScope(), Key: req.GetKey(), ValueJson: req.GetValueJson()}
	if set.GetWarning() != "" {
		reply.Warning = &set.Warning
	}
	return reply, nil
}
