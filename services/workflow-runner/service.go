// Package runner is the service that executes workflow scripts and keeps their journals.
package runner

import (
	"context"
	"os"
	"strings"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/services/workflow-runner/internal/api"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
	"github.com/skein/skein/services/workflow-runner/internal/runs"
)

// Options are what the service needs from its process.
type Options = runs.Options

// Temporal says how a runner joins others.
type Temporal = cluster.Temporal

// TemporalFromEnv reads where Temporal is. The address is empty outside a cluster.
func TemporalFromEnv() Temporal {
	return Temporal{
		Address:   strings.TrimSpace(os.Getenv("SKEIN_TEMPORAL_ADDRESS")),
		Namespace: strings.TrimSpace(os.Getenv("SKEIN_TEMPORAL_NAMESPACE")),
	}
}

// Service implements skein.runner.v1.
type Service struct {
	runs   *runs.Runner
	server *api.Server
}

// New migrates the runner's tables and returns the service.
func New(ctx context.Context, o Options) (_ *Service, err error) {
	s := &Service{}
	s.runs, err = runs.New(ctx, o, func() *grpc.Server {
		server := rpc.NewServer(o.Log)
		s.Register(server)
		return server
	})
	if err != nil {
		return nil, err
	}
	s.server = api.New(s.runs, o.Peers)
	return s, nil
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) { s.server.Register(server) }

// Recover resumes the runs that a server started and a restart cut off. Call it once config answers.
func (s *Service) Recover(ctx context.Context) error { return s.runs.Recovery.RecoverAll(ctx) }

// Warning says what does not work although runs do; empty if all is well.
func (s *Service) Warning() string { return s.runs.Placement.Warning() }

// Drain hands a cluster runner's work to the others. Call it while its server still
// carries streams, which agents on other runners need to finish their turn.
func (s *Service) Drain() {
	if s.runs.Placement.MovesRuns() {
		s.Close()
	}
}

// Close interrupts the live runs and waits until they have stopped.
func (s *Service) Close() { s.runs.Close() }
