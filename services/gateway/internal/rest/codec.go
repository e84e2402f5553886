package rest

import (
	"fmt"
	"io"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/apijson"
	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// codec is the JSON of one set of routes, as a runtime.Marshaler.
type codec struct {
	runtime.JSONPb
	marshal func(proto.Message) ([]byte, error)
}

func (c *codec) Marshal(value any) ([]byte, error) {
	switch reply := value.(type) {
	case *sessionv1.ReadArtifactResponse:
		return reply.GetContent(), nil
	case *gatewayv1.GetRunResultResponse:
		return []byte(reply.GetResultJson()), nil
	case proto.Message:
		return c.marshal(reply)
	}
	return nil, fmt.Errorf("cannot send a %T", value)
}

func (c *codec) NewDecoder(body io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(request any) error {
		return apijson.Decode(body.(*heldBody).take(), request.(proto.Message), c.UnmarshalOptions)
	})
}

func canonicalCodec() *codec {
	return &codec{marshal: protojson.MarshalOptions{EmitDefaultValues: true}.Marshal}
}

func qwenCodec() *codec {
	return &codec{JSONPb: runtime.JSONPb{UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: true}}, marshal: apijson.Marshal}
}
