package api

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// checkOwner keeps a member from controlling another's run. It is here and not
// in the gateway because a member's session calls the runner directly.
func (s *Server) checkOwner(ctx context.Context, method string, request any) error {
	person := rpc.CallerOf(ctx).Person
	if !person.IsLimited() {
		return nil
	}
	methods := runnerv1.File_skein_runner_v1_runner_proto.Services().ByName("RunnerService").Methods()
	if accessv1.RoleOf(methods.ByName(protoreflect.Name(path.Base(method)))) == accessv1.Role_ROLE_VIEWER {
		return nil
	}
	if dry, ok := request.(*runnerv1.DryRunRequest); ok && dry.GetResume() != nil {
		request = dry.GetResume()
	}
	fields := request.(proto.Message).ProtoReflect()
	id := accessv1.Resource_RESOURCE_RUN.FieldIn(fields.Descriptor())
	if id == nil {
		return nil
	}
	stored, err := s.runs.Store.Runs.Get(ctx, fields.Get(id).String())
	if err != nil || person.MayControl(stored.Run.GetOwner()) {
		return toStatus(err)
	}
	owner := cmp.Or(stored.Run.GetOwner().GetName(), accessv1.AdminName)
	return rpc.Reasoned(codes.PermissionDenied, "not_owner",
		fmt.Sprintf("run %s is %s's; only its owner or an admin may do that", stored.Run.GetId(), owner))
}
