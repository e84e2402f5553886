// Package config is the service that reads settings, trust and the catalog.
package config

import (
	"go.uber.org/zap"
	"google.golang.org/grpc"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Options are what the service needs from its process.
type Options struct {
	// Home is Skein's state folder.
	Home string
	// Environ is the environment to read, as NAME=value.
	Environ []string
	Log     *zap.Logger
}

// Service implements skein.config.v1.
type Service struct{}

// New returns the service. It reads nothing until it is called.
func New(Options) *Service { return &Service{} }

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	configv1.RegisterConfigServiceServer(server, configv1.UnimplementedConfigServiceServer{})
}
