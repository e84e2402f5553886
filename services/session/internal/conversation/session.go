package conversation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// Why work stops early.
var (
	errCancelled   = errors.New("the user cancelled it")
	errInterrupted = errors.New("the process that it ran in stopped")
)

// Session is a conversation that this process owns.
type Session struct {
	manager *Manager
	id      string
	lease   *store.Lease
	log     *transcript.Log

	// ctx lasts until the session is unloaded, and work counts the goroutines that use it.
	ctx    context.Context
	cancel context.CancelCauseFunc
	work   sync.WaitGroup

	// background holds the conversation's own background commands, which outlast a change of settings.
	background tools.Background

	// limiting keeps an earlier mode from reaching a run after a later one. It is taken before mu.
	limiting sync.Mutex

	// mu guards the rest. It is never held across I/O.
	mu     sync.Mutex
	record store.Record
	// environments holds the latest last. Subagents may still work in earlier ones.
	environments []*environment
	active       *turn
	queue        []*turn
	requests     []*request
	agents       map[string]*subagent
	// following counts the runs that are being watched.
	following int
	// stopResting ends the watch on resting runs, if there has been one.
	stopResting context.CancelFunc
	// acting holds the keys of host actions, and of the model's resumes, that are under way.
	acting map[string]bool
	// modeChanges makes an approval stale even if the mode comes back.
	modeChanges int

	lastUse time.Time
	expiry  *time.Timer
	summary *sessionv1.SessionSummary
}

func newSession(m *Manager, lease *store.Lease, record store.Record) *Session {
	s := &Session{
		manager: m, id: record.ID, lease: lease, record: record, lastUse: time.Now(),
		agents: map[string]*subagent{}, acting: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.log = s.openLog(record.ID, record.LastEvent)
	return s
}

func (s *Session) openLog(id string, last uint32) *transcript.Log {
	m := s.manager
	return transcript.NewLog(s.lease, id, last, func() { m.Transcripts.Wake(id) }, func(err error) {
		// Nothing may act on what is not stored. The next request loads the session anew.
		m.Log.Error("session could not be stored", zap.String("session", s.id), zap.Error(err))
		s.cancel(errInterrupted)
		go m.unloadIf(s.id, func(loaded *Session, _ int) bool { return loaded == s })
	})
}

func (s *Session) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry = time.AfterFunc(s.manager.Linger, func() { s.manager.unloadIf(s.id, (*Session).expired) })
	if !s.record.Closed {
		s.takeUp()
	}
}

// takeUp goes on with the runs and the news that were left when the session was last in use. It needs mu.
func (s *Session) takeUp() {
	for _, id := range s.record.Runs {
		s.followInBackground(id)
	}
	s.watchResting()
	s.advance()
}

func (s *Session) touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUse = time.Now()
}

// expired sets the next check if the session is still needed.
func (s *Session) expired(users int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	linger := s.manager.Linger
	if users > 0 || s.working() || s.manager.Transcripts.Watched(s.id) {
		s.lastUse = time.Now()
	}
	if left := linger - time.Since(s.lastUse); left > 0 {
		s.expiry.Reset(left)
		return false
	}
	return true
}

// spawn runs work unless the session has stopped. It needs mu.
func (s *Session) spawn(work func()) bool {
	if s.ctx.Err() != nil {
		return false
	}
	s.work.Go(work)
	return true
}

func (s *Session) stop(cause error) {
	s.mu.Lock()
	s.cancel(cause)
	s.expiry.Stop()
	s.mu.Unlock()
	s.work.Wait()
}

func (s *Session) close(ctx context.Context) error {
	s.stop(cancelledBy(ctx))
	s.mu.Lock()
	if !s.record.Closed {
		s.record.Closed = true
		s.save(event("session_closed", &sessionv1.EventData{}))
	}
	s.mu.Unlock()
	return s.log.Commit()
}

// release follows stop.
func (s *Session) release() {
	_ = s.log.Commit() // the log has reported any failure
	s.mu.Lock()
	environments := s.environments
	s.environments = nil
	s.mu.Unlock()
	for _, env := range environments {
		env.kit.Close()
	}
	s.background.Close()
	s.lease.Release()
}

// Record gives the session's state.
func (s *Session) Record() store.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// working needs mu.
func (s *Session) working() bool {
	return s.active != nil || len(s.queue) > 0 || len(s.agents) > 0 || s.following > 0
}

// save queues the state with the events that tell of it, for one commit. It needs mu.
func (s *Session) save(events ...*sessionv1.Event) { s.saveWith(store.Batch{Events: events}) }

func (s *Session) saveWith(batch store.Batch) {
	if s.working() && !s.record.Busy {
		s.record.Busy, s.record.BusyFrom = true, s.log.Last()
	}
	if len(batch.Events) > 0 {
		s.record.Updated = time.Now()
	}
	state := s.record.State
	batch.State = &state
	s.log.Add(batch)

	if summary := s.summarize(); !proto.Equal(summary, s.summary) {
		s.summary = summary
		s.manager.announce(SummaryChange{Summary: summary})
	}
}

// advance starts the next turn if one is due, and otherwise notes that the session has become idle. It needs mu.
func (s *Session) advance() {
	if s.active != nil {
		return
	}
	if len(s.queue) == 0 && s.ctx.Err() == nil && slices.ContainsFunc(s.record.Notices, func(n store.Notice) bool { return !n.Quiet }) {
		s.queue = append(s.queue, newTurn(""))
	}
	for len(s.queue) > 0 {
		next := s.queue[0]
		if s.queue = s.queue[1:]; s.begin(next) {
			return
		}
		s.save(turnDropped(next.id, context.Cause(s.ctx)))
	}
	if s.record.Busy && !s.working() && len(s.record.Runs) == 0 {
		s.record.Busy, s.lastUse = false, time.Now()
		s.save(event("session_idle", &sessionv1.EventData{}))
	}
}

// Summary is the session's line in a list.
func (s *Session) Summary() *sessionv1.SessionSummary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summarize()
}

func (s *Session) summarize() *sessionv1.SessionSummary {
	summary := summarize(s.record)
	summary.HasActivePrompt, summary.IsWaitingForPermission = s.active != nil, len(s.requests) > 0
	return summary
}

// Summary is a stored session's line in a list.
func (m *Manager) Summary(record store.Record) *sessionv1.SessionSummary {
	if s := m.loaded(record.ID); s != nil {
		return s.Summary()
	}
	return summarize(record)
}

func summarize(record store.Record) *sessionv1.SessionSummary {
	return &sessionv1.SessionSummary{
		SessionId: record.ID, DisplayName: record.Name, WorkspaceCwd: record.Workspace,
		CreatedAt: timestamppb.New(record.Created), UpdatedAt: timestamppb.New(record.Updated),
	}
}
