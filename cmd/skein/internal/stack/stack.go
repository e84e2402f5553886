// Package stack starts services in this process and joins them over gRPC.
package stack

import (
	"context"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/config"
	"github.com/skein/skein/services/gateway"
	"github.com/skein/skein/services/session"
	projection "github.com/skein/skein/services/session-projection"
	"github.com/skein/skein/services/triggers"
	runner "github.com/skein/skein/services/workflow-runner"
)

// Depth names a service, and as a depth the last one to start.
type Depth int

// The services. Each calls only ones before it.
const (
	Config Depth = iota
	Runner
	Triggers
	Session
	Projection
	Gateway
)

// Options say what to start.
type Options struct {
	Depth       Depth
	Home        string
	DatabaseURL string
	Environ     []string
	Log         *zap.Logger

	// The rest is for servers.

	// Only, if not nil, starts these services in place of all down to Depth.
	Only []Depth
	// Remote reaches the services that are needed and run elsewhere.
	Remote map[Depth]*grpc.ClientConn
	// Exposed, if not nil, offers the services to other processes too.
	Exposed grpc.ServiceRegistrar
	// Advertise is where Exposed answers, for replicas to pass calls on. Peers is how to call theirs.
	Advertise string
	Peers     rpc.Remote
	// PublicURL is what the links in notices start with.
	PublicURL string
	// Runner holds the runner's options other than those above.
	Runner  runner.Options
	Gateway gateway.Options
}

// Stack is a set of running services.
type Stack struct {
	// Conn reaches all of them.
	Conn *grpc.ClientConn
	// Gateway is nil unless it was started.
	Gateway *gateway.Service

	options  Options
	store    *db.DB
	runner   *runner.Service
	triggers *triggers.Service
	closers  []func()
}

// Start starts the services.
func Start(ctx context.Context, o Options) (*Stack, error) {
	listener, conn, err := rpc.Pipe()
	if err != nil {
		return nil, err
	}
	server := rpc.NewServer(o.Log)
	s := &Stack{Conn: conn, options: o, closers: []func(){server.Stop, func() { _ = conn.Close() }}}
	for service := Config; service <= Gateway; service++ {
		if !o.wants(service) {
			continue
		}
		started, err := s.start(ctx, service)
		if err != nil {
			s.Close()
			return nil, err
		}
		started.Register(server)
		if o.Exposed != nil && service != Gateway {
			started.Register(o.Exposed)
		}
	}
	go func() { _ = server.Serve(listener) }() // an in-memory listener fails only when stopped
	return s, nil
}

func (o Options) wants(service Depth) bool {
	if o.Only != nil {
		return slices.Contains(o.Only, service)
	}
	// No service that a command starts calls the triggers service.
	return service == o.Depth || service < o.Depth && service != Triggers
}

func (s *Stack) start(ctx context.Context, service Depth) (started interface{ Register(grpc.ServiceRegistrar) }, err error) {
	o := s.options
	if (service == Runner || service == Triggers || service == Session) && s.store == nil {
		if err := s.openStore(ctx); err != nil {
			return nil, err
		}
	}
	switch service {
	case Config:
		return config.New(config.Options{Home: o.Home, Environ: o.Environ, Log: o.Log}), nil
	case Runner:
		options := o.Runner
		options.Advertise, options.Peers = o.Advertise, o.Peers
		options.Home, options.DB, options.Config, options.Log = o.Home, s.store, configv1.NewConfigServiceClient(s.reach(Config)), o.Log
		if s.runner, err = runner.New(ctx, options); err == nil {
			s.closers = append(s.closers, s.runner.Close)
		}
		return s.runner, err
	case Triggers:
		return s.startTriggers(ctx)
	case Session:
		sessions, err := session.New(ctx, session.Options{
			Home: o.Home, DB: s.store, Log: o.Log, Advertise: o.Advertise, Peers: o.Peers,
			Config: configv1.NewConfigServiceClient(s.reach(Config)), Runner: runnerv1.NewRunnerServiceClient(s.reach(Runner)),
		})
		if err == nil {
			s.closers = append(s.closers, sessions.Close)
		}
		return sessions, err
	case Projection:
		return projection.New(sessionv1.NewSessionServiceClient(s.reach(Session))), nil
	default:
		s.Gateway, err = gateway.New(o.Gateway, gateway.Backends{
			Config: s.reach(Config), Runner: s.reach(Runner), Session: s.reach(Session), Projection: s.reach(Projection),
			Triggers: s.reachTriggers(), Self: s.Conn, Ready: s.allReady,
		})
		return s.Gateway, err
	}
}

func (s *Stack) reach(service Depth) *grpc.ClientConn {
	if remote := s.options.Remote[service]; remote != nil {
		return remote
	}
	return s.Conn
}

func (s *Stack) openStore(ctx context.Context) (err error) {
	if s.store, err = db.Open(ctx, s.options.Home, s.options.DatabaseURL, db.WithLog(s.options.Log)); err != nil {
		return err
	}
	s.store.SuspendBetweenCommits()
	// The store closes last, once the calls that still read it have been cancelled.
	s.closers = slices.Insert(s.closers, 0, func() { _ = s.store.Close() })
	if s.options.Only != nil && s.store.Postgres() {
		return s.awaitStore(ctx)
	}
	return nil
}

// Close stops the services, callers first.
func (s *Stack) Close() {
	for _, closeOne := range slices.Backward(s.closers) {
		closeOne()
	}
}
