// Package config is the service that reads settings, trust and the catalog.
package config

import (
	"go.uber.org/zap"
	"google.golang.org/grpc"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/server"
	"github.com/skein/skein/services/config/internal/tokens"
)

// Options are what the service needs from its process.
type Options struct {
	// Home is Skein's state folder.
	Home string
	// Environ is the environment to read, as NAME=value.
	Environ []string
	// Log gets a line for each change to settings, trust or extensions. It may be nil.
	Log *zap.Logger
}

// Service implements skein.config.v1.
type Service struct{ server *server.Server }

// New returns the service. It reads nothing until it is called.
func New(o Options) *Service {
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	return &Service{&server.Server{StateDir: o.Home, Environ: o.Environ, Log: o.Log, Tokens: &tokens.Store{StateDir: o.Home}}}
}

// Register adds the service to a server.
func (s *Service) Register(registrar grpc.ServiceRegistrar) {
	configv1.RegisterConfigServiceServer(registrar, s.server)
}
