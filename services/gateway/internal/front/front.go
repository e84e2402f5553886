// Package front answers gRPC on the gateway's port by passing calls on to the services.
package front

import (
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/skein/skein/services/gateway/internal/scope"
)

// Register adds every published method to a server.
func Register(server grpc.ServiceRegistrar, conn *scope.Conn) error {
	services := map[protoreflect.FullName]*grpc.ServiceDesc{}
	for _, method := range conn.Methods() {
		request, requestErr := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
		reply, replyErr := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
		if err := errors.Join(requestErr, replyErr); err != nil {
			return err
		}
		r := relay{conn: conn, method: scope.Path(method), request: request, reply: reply}
		desc := grpc.StreamDesc{StreamName: string(method.Name()), Handler: r.unary}
		if method.IsStreamingServer() {
			desc.Handler, desc.ServerStreams = r.stream, true
		}
		name := method.Parent().FullName()
		if services[name] == nil {
			services[name] = &grpc.ServiceDesc{ServiceName: string(name), Metadata: method.ParentFile().Path()}
		}
		// On the wire a unary call is a stream of one message.
		services[name].Streams = append(services[name].Streams, desc)
	}
	for _, service := range services {
		server.RegisterService(service, nil)
	}
	return nil
}

type relay struct {
	conn           *scope.Conn
	method         string
	request, reply protoreflect.MessageType
}

func (r relay) unary(_ any, caller grpc.ServerStream) error {
	request, reply := r.request.New().Interface(), r.reply.New().Interface()
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	if err := r.conn.Invoke(caller.Context(), r.method, request, reply); err != nil {
		return err
	}
	return caller.SendMsg(reply)
}

func (r relay) stream(_ any, caller grpc.ServerStream) error {
	request := r.request.New().Interface()
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	source, err := r.conn.NewStream(caller.Context(), &grpc.StreamDesc{ServerStreams: true}, r.method)
	if err != nil {
		return err
	}
	if err := source.SendMsg(request); err != nil {
		return err
	}
	for {
		reply := r.reply.New().Interface()
		if err := source.RecvMsg(reply); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := caller.SendMsg(reply); err != nil {
			return err
		}
	}
}
