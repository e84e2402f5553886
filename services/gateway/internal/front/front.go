// Package front answers gRPC on the gateway's port by passing calls on to the services.
package front

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/skein/skein/services/gateway/internal/scope"
)

// Register adds every published method to a server. Streams end when draining does.
func Register(draining context.Context, server grpc.ServiceRegistrar, conn *scope.Conn) error {
	services := map[protoreflect.FullName]*grpc.ServiceDesc{}
	for _, method := range conn.Methods() {
		request, requestErr := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
		reply, replyErr := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
		if err := errors.Join(requestErr, replyErr); err != nil {
			return err
		}
		r := relay{conn: conn, method: scope.Path(method), request: request, reply: reply}
		handler := func(_ any, caller grpc.ServerStream) error { return r.unary(caller) }
		if method.IsStreamingServer() {
			handler = func(_ any, caller grpc.ServerStream) error { return r.stream(draining, caller) }
		}
		name := method.Parent().FullName()
		if services[name] == nil {
			services[name] = &grpc.ServiceDesc{ServiceName: string(name), Metadata: method.ParentFile().Path()}
		}
		// On the wire a unary call is a stream of one message.
		services[name].Streams = append(services[name].Streams, grpc.StreamDesc{StreamName: string(method.Name()), Handler: handler, ServerStreams: true})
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

func (r relay) unary(caller grpc.ServerStream) error {
	request, reply := r.request.New().Interface(), r.reply.New().Interface()
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	if err := r.conn.Invoke(caller.Context(), r.method, request, reply); err != nil {
		return err
	}
	return caller.SendMsg(reply)
}

func (r relay) stream(draining context.Context, caller grpc.ServerStream) error {
	request := r.request.New().Interface()
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(caller.Context())
	defer cancel()
	defer context.AfterFunc(draining, cancel)()

	source, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, r.method)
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
		} else if draining.Err() != nil {
			return context.Cause(draining)
		} else if err != nil {
			return err
		}
		if err := caller.SendMsg(reply); err != nil {
			return err
		}
	}
}
