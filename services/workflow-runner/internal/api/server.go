// Package api answers the runner's calls. It starts attempts in this process,
// and passes on to their owners the calls about runs that are live elsewhere.
package api

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/telemetry"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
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
	// Advertise is where runners on other machines reach this one, and Peers is
	// how to call them. Without it, this one answers on a Unix socket.
	Advertise string
	Peers     rpc.Remote
	// Temporal, if it has an address, spreads runs and agents over the runners.
	Temporal cluster.Temporal
}

// Server implements skein.runner.v1.RunnerService.
type Server struct {
	runnerv1.UnimplementedRunnerServiceServer
	Options

	// id names this process in leases.
	id           string
	store        *journal.Store
	models       *model.Pool
	feed         *feed
	stopSampling func()
	// cluster is nil without Temporal.
	cluster *cluster.Cluster

	mu sync.Mutex
	// presence is set up when the first lease is taken.
	presence *presence
	held     map[string]*holding
	// unstored has the endings that the journal could not take.
	unstored map[string]*runnerv1.Run
	closing  chan struct{}
}

// New migrates the runner's tables.
func New(ctx context.Context, o Options) (*Server, error) {
	store, err := journal.Open(ctx, o.DB, o.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Options: o, id: rand.Text()[:16], store: store, models: model.NewPool(),
		held: map[string]*holding{}, unstored: map[string]*runnerv1.Run{}, closing: make(chan struct{}),
	}
	s.stopSampling = telemetry.Sample(s.sample)
	s.feed = newFeed(s.activeRuns, o.DB.Channel("skein_runs"), o.Log)
	return s, s.joinCluster()
}

// Register adds the runner's services to a server.
func (s *Server) Register(server grpc.ServiceRegistrar) {
	runnerv1.RegisterRunnerServiceServer(server, s)
	if s.cluster != nil {
		workv1.RegisterWorkServiceServer(server, s.cluster)
	}
}

// Close interrupts the live runs and waits until they have stopped.
func (s *Server) Close() {
	s.mu.Lock()
	if s.closed() {
		s.mu.Unlock()
		return
	}
	close(s.closing)
	var stopping sync.WaitGroup
	for _, h := range s.held {
		stopping.Go(func() {
			if <-h.settled; h.attempt != nil {
				s.interrupt(h)
			}
			<-h.released
		})
	}
	if s.cluster != nil {
		stopping.Go(s.cluster.Leave)
	}
	presence := s.presence
	s.mu.Unlock()
	stopping.Wait()
	if s.cluster != nil {
		s.cluster.Close()
	}
	if presence != nil {
		presence.leave()
	}
	s.stopSampling()
	s.store.Close()
	s.models.Close()
}

// interrupt lets the agents of a cluster finish their turn, since the run goes on at once elsewhere.
func (s *Server) interrupt(h *holding) {
	const cause = "Skein was stopped"
	if s.cluster != nil {
		h.attempt.WindDown(cause)
		select {
		case <-h.released:
		case <-time.After(cluster.DrainTime):
		}
	}
	h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, cause)
}

// Drain is Close for a runner in a cluster, whose agents need its open streams to finish their turn. Others need none.
func (s *Server) Drain() {
	if s.cluster != nil {
		s.Close()
	}
}

func (s *Server) closed() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

var errClosing = status.Error(codes.Unavailable, "the runner is shutting down")

// toStatus leaves what it does not know to the interceptor, which logs it.
func toStatus(err error) error {
	_, unknownLabel := errors.AsType[*ledger.UnknownLabelError](err)
	switch {
	case errors.Is(err, journal.ErrRunNotFound), errors.Is(err, journal.ErrCallNotFound), errors.Is(err, engine.ErrNoRequest):
		return status.Error(codes.NotFound, err.Error())
	case unknownLabel, errors.Is(err, journal.ErrPageToken), errors.Is(err, engine.ErrBadAnswer):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, errTaken), errors.Is(err, journal.ErrLeaseLost):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, journal.ErrUnwritable):
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}
