package api

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

// Register adds the service to a server. A replica passes each call about a session on to the one that has it.
func (s *Server) Register(server grpc.ServiceRegistrar) {
	service := sessionv1.SessionService_ServiceDesc
	service.Methods = nil
	for _, method := range sessionv1.SessionService_ServiceDesc.Methods {
		handle := method.Handler
		method.Handler = func(impl any, ctx context.Context, decode func(any) error, outer grpc.UnaryServerInterceptor) (any, error) {
			return handle(impl, ctx, decode, func(ctx context.Context, request any, info *grpc.UnaryServerInfo, here grpc.UnaryHandler) (any, error) {
				routed := func(ctx context.Context, request any) (any, error) {
					return s.route(ctx, info.FullMethod, request, here)
				}
				if outer == nil {
					return routed(ctx, request)
				}
				return outer(ctx, request, info, routed)
			})
		}
		service.Methods = append(service.Methods, method)
	}
	server.RegisterService(&service, s)
}

func (s *Server) route(ctx context.Context, method string, request any, here grpc.UnaryHandler) (answer any, err error) {
	about, ok := request.(interface{ GetSessionId() string })
	if !ok {
		return here(ctx, request)
	}
	// Another replica may take the session between the look and the call.
	for range 2 {
		var owner *grpc.ClientConn
		if owner, err = s.dialOwner(ctx, about.GetSessionId()); err != nil {
			return nil, err
		} else if owner != nil {
			return forward(ctx, owner, method, request)
		}
		if answer, err = here(ctx, request); !errors.Is(err, fault.InUse) || s.sessions.Store.Address == "" {
			break
		}
	}
	return answer, err
}

// dialOwner gives nil unless another replica has the session.
func (s *Server) dialOwner(ctx context.Context, id string) (*grpc.ClientConn, error) {
	address, err := s.sessions.Replica(ctx, id)
	if address == "" {
		return nil, err
	}
	return s.peers.Dial(address)
}

func forward(ctx context.Context, owner *grpc.ClientConn, method string, request any) (proto.Message, error) {
	defer owner.Close()
	methods := sessionv1.File_skein_session_v1_session_proto.Services().ByName("SessionService").Methods()
	answer := dynamicpb.NewMessage(methods.ByName(protoreflect.Name(path.Base(method))).Output())
	return answer, owner.Invoke(ctx, method, request, answer)
}

// relay goes on from the watcher's cursor with the owner's stream, which has the text that is not stored yet.
func (w *watch) relay(ctx context.Context, owner *grpc.ClientConn, fromNow bool) error {
	defer owner.Close()
	stream, err := sessionv1.NewSessionServiceClient(owner).WatchEvents(ctx, &sessionv1.WatchEventsRequest{
		SessionId: w.query.ID, After: w.query.Cursor, FromNow: fromNow, PlanOnly: w.query.PlanOnly, WithTasks: w.withTasks,
	})
	for err == nil {
		var batch *sessionv1.WatchEventsResponse
		if batch, err = stream.Recv(); err == nil {
			err = w.send(slices.DeleteFunc(batch.Events, func(e *sessionv1.Event) bool { return w.replayed && e.Type == replayComplete }))
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
