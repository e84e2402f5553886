// Package runs is the life of a run: starting and resuming it, controlling it
// while it is live, recovering it after a restart, and reading and watching it.
//
// A run has one or more attempts. Package engine carries one out, in the process that has the run's lease: its owner.
package runs

import (
	"context"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/telemetry"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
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
	// Workspaces, if not empty, are the only ones whose runs Recover takes up.
	Workspaces []string
	// MaxLiveRuns bounds the runs that callers can have live here at once; 0 for no bound.
	MaxLiveRuns int
	// Advertise is where runners on other machines reach this one, and Peers is
	// how to call them. Without it, this one answers on a Unix socket.
	Advertise string
	Peers     rpc.Remote
	// Temporal, if it has an address, spreads runs and agents over the runners.
	Temporal cluster.Temporal
}

// Runner is one process's parts, wired together.
type Runner struct {
	Store      *journal.Store
	Locator    *Locator
	Preparer   *Preparer
	Launcher   *Launcher
	Controller *Controller
	Recovery   *Recovery
	Reader     *Reader
	Importer   *Importer
	Changes    *Changes
	Watcher    *Watcher
	Feed       *Feed
	Placement  Placement
	Spend      *spend.Ledger

	// Close interrupts the live runs and waits until they have stopped.
	Close func()
}

// New migrates the runner's tables. serve makes the server that other processes on this machine reach this one through.
func New(ctx context.Context, o Options, serve func() *grpc.Server) (*Runner, error) {
	store, err := journal.Open(ctx, o.DB, ownership.Options{Advertise: o.Advertise, Home: o.Home, Serve: serve})
	if err != nil {
		return nil, err
	}
	models, held, peers := model.NewPool(), newHoldings(store.Leases, o.Server), &ownership.Router{Peers: o.Peers}
	recovery := &Recovery{store: store, workspaces: o.Workspaces, log: o.Log}

	places := &places{limit: int64(o.MaxLiveRuns)}
	var placement Placement = &singleMachine{recovery: recovery, held: held}
	join := func() error { return nil }
	if o.Temporal.Address != "" {
		spread := &clustered{store: store, recovery: recovery, held: held, places: places, peers: peers, log: o.Log}
		placement, join = spread, func() error { return spread.join(o, models) }
	}

	locator := &Locator{store: store, held: held, placement: placement}
	feed := newFeed(locator, o.DB.Channel("skein_runs"), o.Log)
	ledger := spend.NewLedger(o.DB, o.Log)
	preparer := &Preparer{spend: ledger, places: places, store: store, config: o.Config, models: models, home: o.Home}
	launcher := &Launcher{
		store: store, held: held, locator: locator, preparer: preparer, placement: placement, feed: feed, server: o.Server, log: o.Log,
	}
	controller := &Controller{store: store, held: held, locator: locator, feed: feed, home: o.Home}
	recovery.locator, recovery.launcher, recovery.controller, recovery.placement = locator, launcher, controller, placement
	if err := join(); err != nil {
		return nil, err
	}

	reader := &Reader{store: store, locator: locator}
	stopSampling := telemetry.Sample(func(gauges telemetry.Gauges) {
		sample(held.live(), gauges)
		placement.sample(gauges)
	})
	return &Runner{
		Store: store, Locator: locator, Preparer: preparer, Launcher: launcher, Controller: controller, Recovery: recovery,
		Reader: reader, Watcher: &Watcher{store: store, held: held, locator: locator, peers: peers},
		Feed: feed, Placement: placement, Spend: ledger,
		Importer: &Importer{store: store, held: held, locator: locator, feed: feed, config: o.Config, home: o.Home},
		Changes:  &Changes{store: store, reader: reader, config: o.Config, home: o.Home},
		Close: sync.OnceFunc(func() {
			placement.shutDown()
			ledger.Close()
			store.Close()
			stopSampling()
			models.Close()
		}),
	}, nil
}
