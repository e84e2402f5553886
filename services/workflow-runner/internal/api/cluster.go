package api

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// guardTimeout is how long a start or resume waits for Temporal.
const guardTimeout = 20 * time.Second

func (s *Server) joinCluster() (err error) {
	if s.Temporal.Address == "" {
		return nil
	}
	if !s.DB.Postgres() || s.Advertise == "" {
		return errors.New("with Temporal, a runner needs PostgreSQL and an address to advertise")
	}
	s.cluster, err = cluster.Join(cluster.Options{Temporal: s.Temporal, ID: s.id, Address: s.Advertise, Peers: s.Peers, Runs: guarded{s}, Models: s.models, Log: s.Log})
	return err
}

// guard has Temporal watch over an attempt before it starts, so that no death can leave it unwatched.
func (s *Server) guard(ctx context.Context, runID string, attempt int32) error {
	ctx, cancel := context.WithTimeout(ctx, guardTimeout)
	defer cancel()
	if err := s.cluster.Guard(ctx, runID, attempt, s.id); err != nil {
		return status.Errorf(codes.Unavailable, "Temporal at %s did not take the run: %v", s.Temporal.Address, err)
	}
	return nil
}

// stopIfReplaced ends an attempt that was taken over, even if it has nothing to commit.
func (s *Server) stopIfReplaced(h *holding) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-h.released; cancel() }()
	s.cluster.KeepGuarded(ctx, h.lease, h.attempt.Number())
	h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "")
}

// moving reports whether a run that no one works on is about to be taken up.
func (s *Server) moving(at location) bool {
	return s.cluster != nil && at.Recover && at.here == nil && at.owner == ""
}

// shown is a run as clients see it: one that is moving has not stopped.
func (s *Server) shown(at location) *runnerv1.Run {
	if s.moving(at) {
		at.Run.Status, at.Run.Error, at.Run.EndTime = runnerv1.RunStatus_RUN_STATUS_RUNNING, "", nil
	}
	return at.Run
}

// guarded is the server as its cluster sees it.
type guarded struct{ *Server }

func (s guarded) Lease(ctx context.Context, runID string) (journal.Lease, error) {
	stored, err := s.store.Run(ctx, runID)
	return stored.Lease, err
}

func (s guarded) Holding(runID string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.held[runID]; h != nil {
		return h.released
	}
	return nil
}

func (s guarded) TakeUp(ctx context.Context, runID string, attempt int32) (over bool, err error) {
	at, err := s.locate(ctx, runID)
	if errors.Is(err, journal.ErrRunNotFound) || err == nil && !at.Recover {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if at.here != nil || at.Lease.Token != "" && at.Lease.Owner != s.id && s.cluster.Answers(ctx, at.Lease.Address, runID) {
		if at.Run.GetAttempt() == attempt {
			return false, nil
		}
		return true, s.cluster.Guard(ctx, runID, at.Run.GetAttempt(), at.Lease.Owner)
	}

	err = s.recover(ctx, runID, at.Lease)
	if code := status.Code(err); code != codes.InvalidArgument && code != codes.FailedPrecondition || errors.Is(err, errTaken) {
		return true, withoutDetail(s.Log, runID, err)
	}
	// Trying again would not help, as with settings that no longer parse.
	cause := "it could not go on after its runner stopped: " + status.Convert(err).Message()
	_, err = s.amend(ctx, runID, journal.Lease{}, func(run *runnerv1.Run, w *journal.Writer) error {
		w.StoppedOnPurpose()
		run.Error = cause
		return nil
	})
	return true, withoutDetail(s.Log, runID, err)
}

// withoutDetail keeps a cause out of Temporal's history.
func withoutDetail(log *zap.Logger, runID string, err error) error {
	if err == nil {
		return nil
	}
	log.Warn("a run was not taken up; trying on", zap.String("run", runID), zap.Error(err))
	return errors.New("the run was not taken up; see the runner's log")
}
