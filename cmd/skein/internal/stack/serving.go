package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sleep"
)

// storeWait is how long a server waits for a database that starts beside it.
const storeWait = time.Minute

func (d Depth) String() string {
	return [...]string{"config", "runner", "session", "projection", "gateway"}[d]
}

// Calls lists the services that this one calls.
func (d Depth) Calls() []Depth {
	return [...][]Depth{Runner: {Config}, Session: {Config, Runner}, Projection: {Session}, Gateway: {Config, Runner, Session, Projection}}[d]
}

// Recover takes up the runs that a restart cut off, as soon as the config service answers.
func (s *Stack) Recover(ctx context.Context) error {
	if s.runner == nil || !rpc.Await(ctx, s.reach(Config)) {
		return nil
	}
	return s.runner.Recover(ctx)
}

// Drain lets a runner in a cluster hand its work to the others.
func (s *Stack) Drain() {
	if s.runner != nil {
		s.runner.Drain()
	}
}

// Ready gives nil if this process can work. Its neighbours do not count, or one failure would have them all restarted.
func (s *Stack) Ready(ctx context.Context) error {
	if s.store != nil && s.store.PingContext(ctx) != nil {
		return errors.New("the database does not answer")
	}
	return nil
}

// allReady is the gateway's health, which tells clients whether the whole server works.
func (s *Stack) allReady(ctx context.Context) error {
	var checks errgroup.Group
	checks.Go(func() error { return s.Ready(ctx) })
	for service, conn := range s.options.Remote {
		checks.Go(func() error {
			if err := rpc.Probe(ctx, conn); err != nil {
				return fmt.Errorf("the %s service is not ready: %w", service, err)
			}
			return nil
		})
	}
	return checks.Wait()
}

func (s *Stack) awaitStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	for attempt := 0; ; attempt++ {
		err := s.store.PingContext(ctx)
		if err == nil {
			return nil
		}
		if attempt == 0 {
			s.options.Log.Warn("waiting for the database", zap.Error(err))
		}
		if !sleep.For(ctx, 500*time.Millisecond) {
			return fmt.Errorf("reach the database: %w", err)
		}
	}
}
