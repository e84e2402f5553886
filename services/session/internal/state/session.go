// Package state holds what the parts of a loaded session share: its stored record and its transcript, which change together.
//
// Each part (turns, subagents, runs, requests, settings) has a lock of its own, which it takes
// before it calls Update. This package never calls back into a part, so that order cannot invert.
package state

import (
	"context"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/sessionevent"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// Options are what a Session needs from the process that has loaded it.
type Options struct {
	Store  *store.Store
	Lease  *store.Lease
	Runner runnerv1.RunnerServiceClient
	Logger *zap.Logger
	// Appended wakes the watchers of a transcript: the session's, or a subagent's.
	Appended func(transcriptID string)
	// SummaryChanged is called with the session's lock held.
	SummaryChanged func(*sessionv1.SessionSummary)
	// Broken is called once a commit has failed, after which nothing more is stored.
	Broken func(error)
}

// Session is the state of a session that this process owns.
type Session struct {
	ID, Workspace string
	Store         *store.Store
	Runner        runnerv1.RunnerServiceClient
	Logger        *zap.Logger
	Lifetime      *lifetime.Group
	Log           *transcript.Log

	options Options

	// mu is never held across I/O.
	mu       sync.Mutex
	record   store.Record
	activity Activity
	summary  *sessionv1.SessionSummary
	// jobs ends the background commands of each WatchJobs.
	jobs map[context.Context]context.CancelFunc
}

// Activity is what a session is doing in this process. It is not stored.
type Activity struct {
	Turn          bool
	QueuedPrompts int
	Subagents     int
	FollowedRuns  int
	OpenRequests  int
	// ModeChanges lets the approval of a plan go stale even if the mode is changed and changed back.
	ModeChanges int
	IdleSince   time.Time
	// Ceilings are those of the settings that the latest turn read.
	Ceilings *configv1.Ceilings
}

// Background reports whether subagents or runs are at work.
func (a Activity) Background() bool { return a.Subagents > 0 || a.FollowedRuns > 0 }

// Working reports whether anything runs or waits to run.
func (a Activity) Working() bool { return a.Turn || a.QueuedPrompts > 0 || a.Background() }

// New takes up a record that was read under the lease.
func New(record store.Record, o Options) *Session {
	s := &Session{
		ID: record.ID, Workspace: record.Workspace, Store: o.Store, Runner: o.Runner,
		Logger:   o.Logger.With(zap.String("session", record.ID)),
		Lifetime: lifetime.NewGroup(), options: o, record: record, jobs: map[context.Context]context.CancelFunc{},
	}
	s.Log = s.OpenLog(record.ID, record.LastEvent)
	return s
}

// OpenLog gives the writer of a subagent's transcript, which goes on after the event last.
func (s *Session) OpenLog(id string, last uint32) *transcript.Log {
	return transcript.NewLog(s.options.Lease, id, last, func() { s.options.Appended(id) }, func(err error) {
		// Nothing may act on what is not stored.
		s.Logger.Error("session could not be stored", zap.Error(err))
		s.Lifetime.Cancel(lifetime.ErrInterrupted)
		s.options.Broken(err)
	})
}

// Record gives a snapshot of the stored state.
func (s *Session) Record() store.Record {
	record, _ := s.Snapshot()
	return record
}

// Activity gives what the session is doing.
func (s *Session) Activity() Activity {
	_, activity := s.Snapshot()
	return activity
}

// Snapshot gives Record and Activity as they were at one moment.
func (s *Session) Snapshot() (store.Record, Activity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record, s.activity
}

// Emit adds an event that changes no state and belongs to no turn.
func (s *Session) Emit(p sessionevent.Payload) {
	s.Log.Add(store.Batch{Events: []*sessionv1.Event{sessionevent.New(p)}})
}

// Update runs edit under the session's lock, and queues the new state with the events that tell of it for one commit.
func (s *Session) Update(edit func(*Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.record.State
	change := &Change{Record: &s.record, Activity: &s.activity}
	edit(change)
	s.trackBusy(change)

	batch, after := change.batch, s.record.State
	if len(batch.Events) > 0 {
		s.record.Updated = time.Now()
	}
	if len(batch.Events)+len(batch.Messages)+len(batch.Audit) > 0 || !reflect.DeepEqual(before, after) {
		batch.State = &after
		s.Log.Add(batch)
	}
	if summary := Summarize(s.record, s.activity); !proto.Equal(summary, s.summary) {
		s.summary = summary
		s.options.SummaryChanged(summary)
	}
}

// trackBusy marks the record while there is work, so that the next owner can tell if it was cut off.
func (s *Session) trackBusy(c *Change) {
	turnIsDue := c.HasUrgentNotice() && !s.Lifetime.Stopped()
	switch working := c.Activity.Working(); {
	case working && !c.Busy:
		c.Busy, c.BusyFrom = true, s.Log.Last()
	case c.Busy && !working && !turnIsDue && len(c.Runs) == 0 && !c.Closed:
		if s.endJobsOfHeadless() {
			return
		}
		c.Busy, c.Activity.IdleSince = false, time.Now()
		c.Emit(sessionevent.Idle{})
	}
}

// Summarize gives a session's line in a list.
func Summarize(record store.Record, activity Activity) *sessionv1.SessionSummary {
	return &sessionv1.SessionSummary{
		SessionId: record.ID, DisplayName: record.Name, WorkspaceCwd: record.Workspace, Owner: record.Owner(),
		CreatedAt: timestamppb.New(record.Created), UpdatedAt: timestamppb.New(record.Updated),
		HasActivePrompt: activity.Turn, IsWaitingForPermission: activity.OpenRequests > 0,
	}
}

// The ways in which a client holds a session, as Record.Mode has them.
const (
	Interactive = "interactive"
	// Headless means that there is no one to ask.
	Headless = "non_interactive"
	Editor   = "acp"
)

// Optional gives nil for a zero value, for the contracts' optional fields.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
