package acpagent

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/apijson"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// hostMethods are Qwen Code's additions to the protocol. Their results are the bodies that REST gives.
func (a *agent) hostMethods() map[string]method {
	return map[string]method{
		"qwen/control/session/task/workflow-action": forward(a.Sessions.RunWorkflowAction),
		"qwen/control/session/task/cancel":          typed(a.cancelTask),
		"qwen/status/session/tasks":                 forward(a.Sessions.ListTasks),
		"qwen/status/session/supported_commands":    forward(a.Sessions.GetSupportedCommands),
		"qwen/status/session/saved_workflow":        forward(a.Sessions.GetSavedWorkflow),
	}
}

func forward[Request any, Pointer interface {
	*Request
	proto.Message
}, Reply proto.Message](call func(context.Context, Pointer, ...grpc.CallOption) (Reply, error)) method {
	return func(ctx context.Context, params json.RawMessage) (any, error) {
		request := Pointer(new(Request))
		if err := apijson.Decode(params, request, protojson.UnmarshalOptions{DiscardUnknown: true}); err != nil {
			return nil, invalid("%v", err)
		}
		return body(call(ctx, request))
	}
}

func (a *agent) cancelTask(ctx context.Context, request *struct{ SessionID, TaskID, TaskKind string }) (any, error) {
	task := &sessionv1.CancelTaskRequest{SessionId: request.SessionID, TaskId: request.TaskID, Kind: request.TaskKind}
	return body(a.Sessions.CancelTask(ctx, task))
}

func body(reply proto.Message, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return apijson.Object(reply), nil
}
