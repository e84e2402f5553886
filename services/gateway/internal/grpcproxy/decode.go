package grpcproxy

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/rpc"
)

// decode receives a request, and counts its values before it builds them.
func decode(receive func(any) error, kind protoreflect.MessageType) (proto.Message, error) {
	var raw emptypb.Empty
	if err := receive(&raw); err != nil {
		return nil, err
	}
	wire := raw.ProtoReflect().GetUnknown()
	if !rpc.HasFieldsWithin(wire, kind.Descriptor(), apijson.MaxValues) {
		return nil, status.Error(codes.InvalidArgument, apijson.ErrTooManyValues.Error())
	}
	request := kind.New().Interface()
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, request); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the request is malformed: %v", err)
	}
	return request, nil
}
