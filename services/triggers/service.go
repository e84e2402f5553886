// Package triggers is the service that starts runs on schedules and from webhooks, and sends notices about runs.
package triggers

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/api"
	"github.com/skein/skein/services/triggers/internal/notices"
	"github.com/skein/skein/services/triggers/internal/store"
	"github.com/skein/skein/services/triggers/internal/triggers"
)

// Options are what the service needs from its process.
type Options struct {
	DB     *db.DB
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
	Log    *zap.Logger

	// Server says that Run will be called.
	Server bool
	// Workspaces, if not empty, are the only ones whose triggers fire and whose runs make notices.
	Workspaces []string
	// PublicURL is where people open the web shell. Without it a notice has no link.
	PublicURL string
}

// Service implements skein.triggers.v1.
type Service struct {
	server     *api.Server
	dispatcher *triggers.Dispatcher
	auditor    triggers.Auditor
	watcher    notices.Watcher
	sender     *notices.Sender
}

// New migrates the service's tables. It answers calls at once, but nothing fires by itself until Run.
func New(ctx context.Context, o Options) (*Service, error) {
	tables, err := store.Open(ctx, o.DB)
	if err != nil {
		return nil, err
	}
	serves := func(workspace string) bool { return len(o.Workspaces) == 0 || slices.Contains(o.Workspaces, workspace) }
	outbox := notices.NewOutbox(tables, o.Config, o.Runner, o.PublicURL)
	starter := &triggers.Starter{Store: tables, Config: o.Config, Runner: o.Runner, Outbox: outbox, Log: o.Log}
	dispatcher := triggers.NewDispatcher(triggers.Scheduler{Store: tables, Serves: serves}, starter)
	auditor := triggers.Auditor{Store: tables, Runner: o.Runner, Log: o.Log}
	s := &Service{
		server: &api.Server{
			Reader: &triggers.Reader{Store: tables, Config: o.Config, Runner: o.Runner},
			Editor: &triggers.Editor{
				Store: tables, Config: o.Config, Runner: o.Runner, Dispatcher: dispatcher, Auditor: auditor, Log: o.Log,
			},
			Starter: starter, Inbox: triggers.Inbox{Store: tables, Dispatcher: dispatcher},
		},
		dispatcher: dispatcher,
		auditor:    auditor,
		watcher:    notices.Watcher{Outbox: outbox, Runner: o.Runner, Workspaces: o.Workspaces, Log: o.Log},
		sender:     &notices.Sender{Outbox: outbox, Log: o.Log},
	}
	if o.Server {
		err = s.watcher.Begin(ctx)
	}
	return s, err
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	triggersv1.RegisterTriggerServiceServer(server, s.server)
}

// Run fires triggers and sends notices until ctx ends. Any number of replicas may, on one store.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.dispatcher.Run(ctx) })
	loops.Go(func() { s.auditor.Run(ctx) })
	loops.Go(func() { s.watcher.Run(ctx) })
	loops.Go(func() { s.sender.Run(ctx) })
	loops.Wait()
}
