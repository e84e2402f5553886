package sessions

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/artifacts"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/subagents"
	"github.com/skein/skein/services/session/internal/turns"
)

// Session is a conversation that this process owns. Its parts do the work; it builds them, and starts and stops them together.
type Session struct {
	State   *state.Session
	Turns   *turns.Queue
	Choices *settings.Choices
	Inbox   *requests.Inbox
	Runs    *runs.Tracker

	lease        *store.Lease
	environments *settings.Environments
	subagents    *subagents.Set
	responder    *turns.Responder
	// lastUse is in nanoseconds since the epoch. expiry fires when it is time to see whether the session is still needed.
	lastUse atomic.Int64
	expiry  *time.Timer
}

func (m *Manager) newSession(lease *store.Lease, record store.Record) *Session {
	s := &Session{lease: lease}
	s.State = state.New(record, state.Options{
		Store: m.Store, Lease: lease, Runner: m.Runner, Logger: m.Log, Appended: m.transcripts.Wake,
		SummaryChanged: func(summary *sessionv1.SessionSummary) { m.Directory.announce(summaryChange{Summary: summary}) },
		// The next request loads the session anew.
		Broken: func(error) { go m.unloadIf(record.ID, func(loaded *Session, _ int) bool { return loaded == s }) },
	})
	wake := func() { s.Turns.Wake() }
	s.environments = settings.NewEnvironments(s.State, m.Settings, m.pool)
	s.Inbox = requests.NewInbox(s.State, s.environments, m.Config)
	s.Runs = runs.NewTracker(runs.Options{Session: s.State, Runner: m.Runner, Settings: m.Settings, Inbox: s.Inbox, Wake: wake})
	s.Choices = settings.NewChoices(s.environments, s.Runs.Limiter.LimitAll)
	deliverables := artifacts.NewTracker(s.State)
	s.subagents = subagents.NewSet(subagents.Options{
		Session: s.State, Inbox: s.Inbox, Artifacts: deliverables, Home: m.Home, Wake: wake,
		Publish: func(task *sessionv1.Task) { m.transcripts.Publish(record.ID, task.Id, task) },
	})
	s.responder = &turns.Responder{
		Session: s.State, Settings: m.Settings, Environments: s.environments, Choices: s.Choices,
		Inbox: s.Inbox, Subagents: s.subagents, Runs: s.Runs, Artifacts: deliverables,
	}
	s.Turns = turns.NewQueue(s.responder)
	return s
}

// repair ends the turn, the requests and the subagents that a dead owner left. It repeats none of their work.
func (s *Session) repair(ctx context.Context) error {
	left, err := recorder.ReadUnfinished(ctx, s.State.Store, s.State.Record())
	if err != nil {
		return err
	}
	news, err := s.subagents.Repair(ctx)
	if err != nil {
		return err
	}
	s.State.Log.Skip()
	s.State.Update(func(c *state.Change) {
		for _, notice := range news {
			c.Notify(notice)
		}
		c.AddEvents(left.Endings()...)
	})
	return s.State.Log.Commit()
}

// resume goes on with the runs and the news that were left when the session was last in use.
func (s *Session) resume() {
	s.Runs.Start()
	s.Turns.Wake()
}

func (s *Session) touch() { s.lastUse.Store(time.Now().UnixNano()) }

// unusedFor is the time since the session last did anything, or was asked to.
func (s *Session) unusedFor() time.Duration {
	activity := s.State.Activity()
	if activity.Working() {
		return 0
	}
	return min(time.Since(time.Unix(0, s.lastUse.Load())), time.Since(activity.IdleSince))
}

// stop ends all work and waits for it.
func (s *Session) stop(cause error) {
	s.expiry.Stop()
	s.State.Lifetime.Stop(cause)
}

// close is stop for good, at a caller's wish.
func (s *Session) close(ctx context.Context) error {
	s.stop(lifetime.CancelledBy(ctx))
	s.State.Update(func(c *state.Change) {
		if !c.Closed {
			c.Closed = true
			c.Emit(sessionevent.Closed{})
		}
	})
	return s.State.Log.Commit()
}

// release frees what a stopped session holds, and lets another process take it.
func (s *Session) release() {
	_ = s.State.Log.Commit() // the log has reported any failure
	s.environments.Close()
	s.subagents.Close()
	s.responder.Background.Close()
	s.lease.Release()
}
