package grpcproxy

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/skein/skein/pkg/apijson"
)

// decode receives a request, and counts its values before it builds them:
// two bytes on the wire can stand for a message that takes a hundred in memory.
func decode(receive func(any) error, kind protoreflect.MessageType) (proto.Message, error) {
	var raw emptypb.Empty
	if err := receive(&raw); err != nil {
		return nil, err
	}
	wire := raw.ProtoReflect().GetUnknown()
	if budget := apijson.MaxValues; !fits(wire, kind.Descriptor(), &budget) {
		return nil, status.Error(codes.InvalidArgument, apijson.ErrTooManyValues.Error())
	}
	request := kind.New().Interface()
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, request); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the request is malformed: %v", err)
	}
	return request, nil
}

// fits takes one from the budget for each field, and reports whether it lasted. It leaves malformed input to Unmarshal.
func fits(wire []byte, message protoreflect.MessageDescriptor, budget *int) bool {
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return true
		}
		if *budget--; *budget < 0 {
			return false
		}
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			nested, _ := protowire.ConsumeBytes(wire[protowire.SizeTag(number):size])
			if !fits(nested, field.Message(), budget) {
				return false
			}
		}
		wire = wire[size:]
	}
	return true
}
