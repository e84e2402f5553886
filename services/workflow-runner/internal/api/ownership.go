package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// releaseRetry paces the tries to give up a lease while the store fails.
const releaseRetry = 2 * time.Second

// holding is a run that this process has the lease of.
type holding struct {
	lease journal.Lease
	// settled is closed once attempt is set, or will never be.
	settled chan struct{}
	attempt *engine.Attempt
	// ended reports how the attempt stopped.
	ended func(*runnerv1.Run)
	// released is closed when the process has let go of the run.
	released chan struct{}
}

// location is a run, and who works on it: this process, the one at owner, or none.
type location struct {
	journal.Stored
	here  *holding
	owner string
	// cutOff says that the journal lacks the ending, so Run's was inferred.
	cutOff bool
}

// locate waits while this process is busy with a run short of running it.
func (s *Server) locate(ctx context.Context, id string) (location, error) {
	for {
		stored, err := s.store.Run(ctx, id)
		if err != nil {
			return location{}, err
		}
		at, err := s.place(ctx, stored)
		if err != nil || at.here == nil {
			return at, err
		}
		select {
		case <-at.here.settled:
			if at.here.attempt != nil && at.here.attempt.Number() == at.Run.GetAttempt() {
				return at, nil
			}
			if at.here.attempt == nil {
				<-at.here.released
			}
		case <-ctx.Done():
			return location{}, ctx.Err()
		}
	}
}

// stopped returns a run that is not live, without taking its lease.
func (s *Server) stopped(ctx context.Context, id string) (*runnerv1.Run, error) {
	at, err := s.locate(ctx, id)
	if err == nil && at.Run.IsLive() {
		err = errLive(id)
	}
	return at.Run, err
}

// place finds out who works on a stored run.
func (s *Server) place(ctx context.Context, stored journal.Stored) (location, error) {
	for {
		at, lease := location{Stored: stored}, stored.Lease
		s.mu.Lock()
		h, unstored := s.held[lease.RunID], s.unstored[lease.RunID]
		s.mu.Unlock()
		if h != nil && h.lease.Token == lease.Token {
			at.here = h
			return at, nil
		}
		if lease.Token != "" && lease.Owner != s.id {
			if present, err := s.DB.Present(ctx, lease.Owner); err != nil || present {
				at.owner = lease.Address
				return at, err
			}
		}
		if !stored.Run.IsLive() {
			return at, nil
		}
		// Its owner may have ended it in good order since it was read.
		again, err := s.store.Run(ctx, lease.RunID)
		if err != nil {
			return at, err
		}
		if again.Lease.Token != lease.Token || again.Run.GetCursor() != stored.Run.GetCursor() {
			stored = again
			continue
		}
		at.cutOff = true
		inferEnding(at.Run, unstored)
		return at, nil
	}
}

// inferEnding shows a run whose process could not store its ending. It changes nothing in the store.
func inferEnding(run, unstored *runnerv1.Run) {
	run.Status, run.Error = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "its process died"
	if unstored.GetAttempt() == run.GetAttempt() {
		// The stored counts trail the work by a moment, and this process knows how it ended.
		ended := proto.CloneOf(unstored)
		run.Status, run.Error, run.Agents, run.Usage, run.Phases = ended.GetStatus(), ended.GetError(), ended.GetAgents(), ended.GetUsage(), ended.GetPhases()
	}
	run.Cursor++
	run.Requests = slices.DeleteFunc(run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil })
	all := []*runnerv1.AgentCounts{run.GetAgents()}
	for _, phase := range run.GetPhases() {
		all = append(all, phase.GetAgents())
	}
	for _, counts := range all {
		counts.Cancelled, counts.Running, counts.Queued = counts.GetCancelled()+counts.GetRunning()+counts.GetQueued(), 0, 0
	}
}

// hold registers a lease that is about to be stored.
func (s *Server) hold(ctx context.Context, id string) (*holding, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed() {
		return nil, errClosing
	}
	if s.held[id] != nil {
		return nil, errLive(id)
	}
	presence, err := s.attend(ctx)
	if err != nil {
		return nil, errors.Join(journal.ErrUnwritable, err)
	}
	h := &holding{lease: journal.NewLease(id, s.id, presence.address), settled: make(chan struct{}), released: make(chan struct{})}
	s.held[id] = h
	return h, nil
}

var errTaken = errors.New("still running; pause or cancel it first")

func errLive(id string) error { return fmt.Errorf("run %s is %w", id, errTaken) }

// acquire takes the lease of a run that no one works on, or whose owner was found
// silent under the given lease. The caller passes the holding to launch or to letGo.
func (s *Server) acquire(ctx context.Context, id string, silent journal.Lease) (*holding, location, error) {
	at, err := s.locate(ctx, id)
	if err != nil {
		return nil, at, err
	}
	if at.here != nil || at.owner != "" && at.Lease.Token != silent.Token {
		return nil, at, errLive(id)
	}
	s.mu.Lock()
	ending := s.held[id]
	s.mu.Unlock()
	if ending != nil && ending.over() {
		<-ending.released // it has stored its ending, and is about to let go
	}
	h, err := s.hold(ctx, id)
	if err != nil {
		return nil, at, err
	}
	previous := at.Lease
	err = s.store.Take(ctx, previous, h.lease)
	if err == nil {
		// Another process may have run it, or removed it, between the look and the lease.
		var now journal.Stored
		if now, err = s.store.Run(ctx, id); err == nil && !now.Run.IsLive() {
			at.Stored, at.cutOff = now, false
		} else if err == nil && (!at.cutOff || now.Run.GetAttempt() != at.Run.GetAttempt()) {
			at.Stored, at.cutOff = now, true
			inferEnding(at.Run, nil)
		}
	}
	if err != nil {
		s.letGo(h)
		return nil, at, err
	}
	if previous.Owner != s.id {
		removeSocket(previous.Address)
	}
	return h, at, nil
}

// over reports whether the holding has no work left, so that it will let go by itself.
func (h *holding) over() bool {
	select {
	case <-h.settled:
	default:
		return false
	}
	if h.attempt == nil {
		return true
	}
	return h.attempt.Closed()
}

// letGo gives up a holding that has no attempt.
func (s *Server) letGo(h *holding) {
	close(h.settled)
	s.release(h.lease)
	s.forget(h)
}

// keep holds a run until its attempt has stopped.
func (s *Server) keep(h *holding, attempt *engine.Attempt) {
	h.attempt = attempt
	close(h.settled)
	go func() {
		<-attempt.Done()
		h.ended(attempt.Summary())
		if err := attempt.Unstored(); err != nil && !errors.Is(err, journal.ErrLeaseLost) {
			ending := attempt.Summary()
			s.mu.Lock()
			s.unstored[h.lease.RunID] = ending
			s.mu.Unlock()
			s.release(h.lease)
		}
		s.forget(h)
	}()
}

func (s *Server) forget(h *holding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, h.lease.RunID)
	close(h.released)
}

// release keeps trying, because other processes take the run for live while this one holds its lease.
func (s *Server) release(lease journal.Lease) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseRetry)
	defer cancel()
	if err := s.store.Release(ctx, lease); err != nil && !s.closed() {
		s.Log.Debug("the lease is still held", zap.String("run", lease.RunID), zap.Error(err))
		time.AfterFunc(releaseRetry, func() { s.release(lease) })
	}
}
