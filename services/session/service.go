// Package session is the service that holds conversations.
package session

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/api"
	"github.com/skein/skein/services/session/internal/sessions"
	"github.com/skein/skein/services/session/internal/store"
)

// Options are what the service needs from its process.
type Options struct {
	// Home is Skein's state folder.
	Home   string
	DB     *db.DB
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
	Log    *zap.Logger
	// Linger is how long an idle session that nobody watches stays in memory; a minute by default.
	Linger time.Duration
	// Advertise, if set, is where other replicas reach this one, and Peers is how to call them.
	Advertise string
	Peers     rpc.Remote
}

// Service implements skein.session.v1.
type Service struct {
	sessions *sessions.Manager
	server   *api.Server
}

// New migrates the session tables and returns the service.
func New(ctx context.Context, o Options) (*Service, error) {
	stored, err := store.Open(ctx, o.DB, o.Advertise)
	if err != nil {
		return nil, err
	}
	options := sessions.Options{
		Home: o.Home, Store: stored, Config: o.Config, Runner: o.Runner, Log: o.Log, Linger: cmp.Or(o.Linger, time.Minute),
	}
	if o.Advertise != "" {
		options.Others = o.DB.Channel("skein_sessions")
	}
	manager := sessions.NewManager(options)
	return &Service{manager, api.New(manager, o.Peers)}, nil
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) { s.server.Register(server) }

// Close stops every turn and waits until they have stopped.
func (s *Service) Close() { s.sessions.Stop() }
