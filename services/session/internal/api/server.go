// Package api serves skein.session.v1. Its handlers check a request, call the sessions, and convert the answer.
package api

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/sessions"
)

// Server implements the session service.
type Server struct {
	sessionv1.UnimplementedSessionServiceServer
	sessions *sessions.Manager
	router   *ownership.Router
}

// New serves a manager's sessions. peers is how to call other replicas.
func New(manager *sessions.Manager, peers rpc.Remote) *Server {
	s := &Server{sessions: manager}
	s.router = &ownership.Router{Peers: peers, Locate: s.locate, Contended: func(err error) bool { return errors.Is(err, fault.InUse) }}
	return s
}

// Register adds the service to a server. A replica passes each call about a session on to the one that has it.
func (s *Server) Register(server grpc.ServiceRegistrar) {
	server.RegisterService(s.router.Wrap(sessionv1.SessionService_ServiceDesc), s)
}

func (s *Server) locate(ctx context.Context, _ string, request any) (route ownership.Route, err error) {
	if about, ok := request.(interface{ GetSessionId() string }); ok {
		route.Address, err = s.sessions.Directory.Replica(ctx, about.GetSessionId())
	}
	return route, err
}

// inSession calls work with an open session, and answers once what it did is stored.
func inSession[Reply any](
	ctx context.Context, s *Server, id string, work func(*sessions.Session) (*Reply, error),
) (reply *Reply, err error) {
	err = s.sessions.Use(ctx, id, func(session *sessions.Session) (err error) {
		reply, err = work(session)
		return err
	})
	return reply, err
}

func pageSize(requested int32, usual, most int) int {
	return min(cmp.Or(int(max(requested, 0)), usual), most)
}

func workspaceFilter(cwd string) string {
	if cwd == "" {
		return ""
	}
	return fspath.Real(cwd)
}
