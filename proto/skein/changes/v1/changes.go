package changesv1

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// Client is what the runner's client and the session service's have in common.
type Client interface {
	GetChanges(context.Context, *GetChangesRequest, ...grpc.CallOption) (*GetChangesResponse, error)
	ApplyChanges(context.Context, *ApplyChangesRequest, ...grpc.CallOption) (*ApplyChangesResponse, error)
	DiscardChanges(context.Context, *DiscardChangesRequest, ...grpc.CallOption) (*DiscardChangesResponse, error)
}

// IsSessionID tells a session's id, which is a UUID, from a run's.
func IsSessionID(id string) bool { return strings.Count(id, "-") == 4 }

// Addressed names the run or the session with that id in one of this package's requests, and returns the request.
func Addressed[Request proto.Message](request Request, id string) Request {
	owner := accessv1.Resource_RESOURCE_RUN
	if IsSessionID(id) {
		owner = accessv1.Resource_RESOURCE_SESSION
	}
	fields := request.ProtoReflect()
	fields.Set(owner.FieldIn(fields.Descriptor()), protoreflect.ValueOfString(id))
	return request
}
