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
	"github.com/skein/skein/services/config"
	"github.com/skein/skein/services/session"
	runner "github.com/skein/skein/services/workflow-runner"
)

// Depth names the last service to start. Each needs the ones before it.
type Depth int

// The services, in the order in which they depend on each other.
const (
	Config Depth = iota
	Runner
	Session
)

// Options say what to start.
type Options struct {
	Depth       Depth
	Home        string
	DatabaseURL string
	Environ     []string
	Log         *zap.Logger
}

// Stack is a set of running services.
type Stack struct {
	// Conn reaches all of them.
	Conn    *grpc.ClientConn
	closers []func()
}

// Start starts the services.
func Start(ctx context.Context, o Options) (*Stack, error) {
	listener, conn, err := rpc.Pipe()
	if err != nil {
		return nil, err
	}
	server := rpc.NewServer(o.Log)
	s := &Stack{Conn: conn, closers: []func(){server.Stop, func() { _ = conn.Close() }}}
	if err := s.register(ctx, server, o); err != nil {
		s.Close()
		return nil, err
	}
	go func() { _ = server.Serve(listener) }() // an in-memory listener fails only when stopped
	return s, nil
}

func (s *Stack) register(ctx context.Context, server *grpc.Server, o Options) error {
	config.New(config.Options{Home: o.Home, Environ: o.Environ, Log: o.Log}).Register(server)
	if o.Depth < Runner {
		return nil
	}
	store, err := db.Open(ctx, o.Home, o.DatabaseURL)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = store.Close() })

	configClient := configv1.NewConfigServiceClient(s.Conn)
	runs, err := runner.New(ctx, runner.Options{Home: o.Home, DB: store, Config: configClient, Log: o.Log})
	if err != nil {
		return err
	}
	runs.Register(server)
	s.closers = append(s.closers, runs.Close)
	if o.Depth < Session {
		return nil
	}
	sessions, err := session.New(ctx, session.Options{
		Home: o.Home, DB: store, Config: configClient, Runner: runnerv1.NewRunnerServiceClient(s.Conn), Log: o.Log,
	})
	if err != nil {
		return err
	}
	sessions.Register(server)
	s.closers = append(s.closers, sessions.Close)
	return nil
}

// Close stops the services, callers first.
func (s *Stack) Close() {
	for _, closeOne := range slices.Backward(s.closers) {
		closeOne()
	}
}
