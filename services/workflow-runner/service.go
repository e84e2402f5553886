// Package runner is the service that executes workflow scripts and keeps their journals.
package runner

import (
	"context"

	"google.golang.org/grpc"

	"github.com/skein/skein/services/workflow-runner/internal/api"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
)

// Options are what the service needs from its process.
type Options = api.Options

// Temporal says how a runner joins others.
type Temporal = cluster.Temporal

// Service implements skein.runner.v1.
type Service struct{ server *api.Server }

// New migrates the runner's tables and returns the service.
func New(ctx context.Context, o Options) (*Service, error) {
	server, err := api.New(ctx, o)
	if err != nil {
		return nil, err
	}
	return &Service{server}, nil
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) { s.server.Register(server) }

// Recover resumes the runs that a server started and a restart cut off. Call it once config answers.
func (s *Service) Recover(ctx context.Context) error { return s.server.Recover(ctx) }

// Drain hands a cluster runner's work to the others. Call it while its server still carries streams.
func (s *Service) Drain() { s.server.Drain() }

// Close interrupts the live runs and waits until they have stopped.
func (s *Service) Close() { s.server.Close() }
