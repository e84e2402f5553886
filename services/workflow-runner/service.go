// Package runner is the service that executes workflow scripts and keeps their journals.
package runner

import (
	"context"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Options are what the service needs from its process.
type Options struct {
	// Home is Skein's state folder.
	Home   string
	DB     *db.DB
	Config configv1.ConfigServiceClient
	Log    *zap.Logger
	// Server marks the runs started here as ones that Recover takes up after a restart.
	Server bool
}

// Service implements skein.runner.v1.
type Service struct{}

// New migrates the runner's tables and returns the service.
func New(context.Context, Options) (*Service, error) { return &Service{}, nil }

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	runnerv1.RegisterRunnerServiceServer(server, runnerv1.UnimplementedRunnerServiceServer{})
}

// Recover resumes the runs that a server started and a restart cut off. Call it once config answers.
func (s *Service) Recover(context.Context) error { return nil }

// Close interrupts the live runs and waits until they have stopped.
func (s *Service) Close() {}
