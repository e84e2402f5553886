package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/cmd/skein/internal/expiry"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// storeWait is how long a server waits for a database that starts beside it.
const storeWait = time.Minute

func (d Depth) String() string {
	return [...]string{"config", "runner", "triggers", "session", "projection", "gateway"}[d]
}

// Calls lists the services that this one calls.
func (d Depth) Calls() []Depth {
	return [...][]Depth{
		Runner: {Config}, Triggers: {Config, Runner}, Session: {Config, Runner}, Projection: {Session},
		Gateway: {Config, Runner, Triggers, Session, Projection},
	}[d]
}

// Recover takes up the runs that a restart cut off, as soon as the config service answers.
func (s *Stack) Recover(ctx context.Context) error {
	if s.runner == nil || !rpc.Await(ctx, s.reach(Config)) {
		return nil
	}
	return s.runner.Recover(ctx)
}

// Expire removes the workspaces' old runs and sessions from time to time, until ctx ends. Only a gateway's process reaches both.
func (s *Stack) Expire(ctx context.Context, workspaces []string) {
	if s.Gateway == nil || !rpc.Await(ctx, s.reach(Config)) {
		return
	}
	expiry.Sweeper{
		Config: configv1.NewConfigServiceClient(s.reach(Config)), Runner: runnerv1.NewRunnerServiceClient(s.reach(Runner)),
		Sessions: sessionv1.NewSessionServiceClient(s.reach(Session)), Log: s.options.Log,
	}.Run(ctx, workspaces)
}

// Drain lets a runner in a cluster hand its work to the others.
func (s *Stack) Drain() {
	if s.runner != nil {
		s.runner.Drain()
	}
}

// Ready is this process's rpc.HealthCheck. Its neighbours do not count, or one failure would have them all restarted.
func (s *Stack) Ready(ctx context.Context) (warning string, err error) {
	if s.store != nil && s.store.PingContext(ctx) != nil {
		return "", errors.New("the database does not answer")
	}
	if s.runner != nil {
		warning = s.runner.Warning()
	}
	return warning, nil
}

// allReady is the gateway's health, which tells clients whether the whole server works.
func (s *Stack) allReady(ctx context.Context) (string, error) {
	var checks errgroup.Group
	var warnings [Gateway + 1]string
	checks.Go(func() (err error) {
		warnings[Gateway], err = s.Ready(ctx)
		return err
	})
	for service, conn := range s.options.Remote {
		checks.Go(func() (err error) {
			if warnings[service], err = rpc.Probe(ctx, conn); err != nil {
				return fmt.Errorf("the %s service is not ready: %w", service, err)
			}
			return nil
		})
	}
	err := checks.Wait()
	return cmp.Or(warnings[:]...), err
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
		select {
		case <-ctx.Done():
			return fmt.Errorf("reach the database: %w", err)
		case <-time.After(500 * time.Millisecond):
		}
	}
}
