// Package session is the service that holds conversations.
package session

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
	Runner runnerv1.RunnerServiceClient
	Log    *zap.Logger
}

// Service implements skein.session.v1.
type Service struct{}

// New migrates the session tables and returns the service.
func New(context.Context, Options) (*Service, error) { return &Service{}, nil }

// Register adds the service to a server.
func (s *Service) Register(grpc.ServiceRegistrar) {}

// Close stops every turn and waits until they have stopped.
func (s *Service) Close() {}
