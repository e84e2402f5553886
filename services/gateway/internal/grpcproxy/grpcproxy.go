// Package grpcproxy answers gRPC on the gateway's port by passing calls on to the services.
package grpcproxy

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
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
		name := method.Parent().FullName()
		if services[name] == nil {
			services[name] = &grpc.ServiceDesc{ServiceName: string(name), Metadata: method.ParentFile().Path()}
		}
		switch service, call := services[name], string(method.Name()); {
		case method.IsStreamingServer():
			service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: call, Handler: r.stream, ServerStreams: true})
		case method.IsStreamingClient():
			service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: call, Handler: r.upload, ClientStreams: true})
		default:
			service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: call, Handler: r.unary})
		}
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

// unary expects an interceptor, which every server from package rpc has.
func (r relay) unary(_ any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	request, err := decode(receive, r.request)
	if err != nil {
		return nil, err
	}
	return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: r.method}, func(ctx context.Context, request any) (any, error) {
		reply := r.reply.New().Interface()
		return reply, r.conn.Invoke(ctx, r.method, request, reply)
	})
}

func (r relay) stream(_ any, caller grpc.ServerStream) error {
	request, err := decode(caller.RecvMsg, r.request)
	if err != nil {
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

// upload passes on a stream of requests that has one reply.
func (r relay) upload(_ any, caller grpc.ServerStream) error {
	backend, err := r.conn.NewStream(caller.Context(), &grpc.StreamDesc{ClientStreams: true}, r.method)
	// io.EOF says that the caller has sent all, or that the service has answered already.
	for err == nil {
		var request proto.Message
		if request, err = decode(caller.RecvMsg, r.request); err == nil {
			err = backend.SendMsg(request)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	reply := r.reply.New().Interface()
	if err := cmp.Or(backend.CloseSend(), backend.RecvMsg(reply)); err != nil {
		return err
	}
	return caller.SendMsg(reply)
}
