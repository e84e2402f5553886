// Package rpc sets up gRPC the same way for every service and client.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/telemetry"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// maxMessageBytes leaves room for the largest result and args together.
const maxMessageBytes = 256 << 20

// NewServer returns a server that survives a handler's panic and keeps unexpected causes in the log.
func NewServer(log *zap.Logger, options ...grpc.ServerOption) *grpc.Server {
	aroundCall := func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (resp any, err error) {
		ctx, call := telemetry.StartCall(receiveContext(ctx), info.FullMethod, false)
		defer func() { call.End(err) }()
		defer conclude(log, info.FullMethod, req, &err)
		return next(ctx, req)
	}
	aroundStream := func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
		ctx, call := telemetry.StartCall(receiveContext(stream.Context()), info.FullMethod, true)
		defer func() { call.End(err) }()
		served := &servedStream{ServerStream: stream, ctx: ctx}
		defer conclude(log, info.FullMethod, served, &err)
		return next(service, served)
	}
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.ChainUnaryInterceptor(aroundCall), grpc.ChainStreamInterceptor(aroundStream),
	}, options...)...)
}

// conclude logs an error that is no status instead of returning it: it may hold SQL or a provider's response.
func conclude(log *zap.Logger, method string, request any, err *error) {
	if cause := recover(); cause != nil {
		about(log, request).Error("handler panicked", zap.String("method", method), zap.Stack("stack"))
		*err = fmt.Errorf("panic: %v", cause)
	}
	if _, isStatus := status.FromError(*err); isStatus {
		return
	}
	if errors.Is(*err, context.Canceled) || errors.Is(*err, context.DeadlineExceeded) {
		*err = status.FromContextError(*err).Err()
		return
	}
	about(log, request).Error("request failed", zap.String("method", method), zap.Error(*err))
	*err = status.Error(codes.Internal, "internal error; see the server log")
}

// about adds the run and the session that a request, or a stream's, names.
func about(log *zap.Logger, request any) *zap.Logger {
	if stream, ok := request.(*servedStream); ok {
		request = stream.request
	}
	message, ok := request.(proto.Message)
	if !ok {
		return log
	}
	fields := message.ProtoReflect()
	resources := map[string]accessv1.Resource{"run": accessv1.Resource_RESOURCE_RUN, "session": accessv1.Resource_RESOURCE_SESSION}
	for name, resource := range resources {
		if id := resource.FieldIn(fields.Descriptor()); id != nil && fields.Has(id) {
			log = log.With(telemetry.IDField(name, fields.Get(id).String()))
		}
	}
	return log
}

// servedStream has the call's trace in its context, and keeps its first message.
type servedStream struct {
	grpc.ServerStream
	ctx     context.Context
	request any
}

func (s *servedStream) Context() context.Context { return s.ctx }

func (s *servedStream) RecvMsg(message any) error {
	if s.request == nil {
		s.request = message
	}
	return s.ServerStream.RecvMsg(message)
}

// Dial connects when first used, in the clear unless options say otherwise.
func Dial(target string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(sendUnary), grpc.WithChainStreamInterceptor(sendStream),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
	}, options...)...)
}

// Pipe joins services and clients in one process: serve on the listener, and call through the connection.
func Pipe() (net.Listener, *grpc.ClientConn, error) {
	listener := bufconn.Listen(64 << 10)
	conn, err := Dial("passthrough:///in-process", grpc.WithContextDialer(
		func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) },
	))
	return listener, conn, err
}
