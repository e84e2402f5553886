package runs

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/state"
)

// Limiter tells a session's live runs of its approval mode, so that none works under a laxer one.
type Limiter struct {
	session *state.Session
	runner  runnerv1.RunnerServiceClient
	// mu keeps an earlier mode from reaching a run after a later one.
	mu sync.Mutex
}

// LimitAll passes the present mode on to every run that the session follows.
func (l *Limiter) LimitAll() {
	for _, id := range l.session.Record().Runs {
		l.limit(id)
	}
}

func (l *Limiter) limit(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(l.session.Lifetime.Context(), RunnerTimeout)
	defer cancel()
	_, err := l.runner.LimitRun(ctx, &runnerv1.LimitRunRequest{Id: id, ApprovalMode: l.session.Record().ApprovalMode})
	notLive := status.Code(err) == codes.FailedPrecondition || status.Code(err) == codes.NotFound
	if err != nil && !notLive && !l.session.Lifetime.Stopped() {
		text := "The run " + id + " could not be told of the approval mode: " + status.Convert(err).Message()
		l.session.Emit(sessionevent.Warning{Text: text})
	}
}
