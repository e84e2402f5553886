// Package conversation runs sessions: their turns, tools, subagents, runs and requests for approval.
//
// A session is in memory only while it works or is watched, and its history
// only during a turn. All else is read from the store.
package conversation

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/model"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// Options are a Manager's neighbours.
type Options struct {
	Home   string
	Store  *store.Store
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
	Log    *zap.Logger
	// Others, if not nil, reaches the other replicas.
	Others *db.Channel
	// Linger is how long an idle session that nobody watches stays loaded, with its MCP servers and background commands.
	Linger time.Duration
}

// Manager loads sessions when they are needed, and lets them go.
type Manager struct {
	Options
	// Transcripts wakes a session's watchers, and gives them its subagents' changes.
	Transcripts transcript.Hub[*sessionv1.Task]
	// Summaries has the one topic "".
	Summaries transcript.Hub[SummaryChange]

	// instance tells a reopened session from one that this process only let go for a while.
	instance string
	pool     *model.Pool
	// sharing keeps two requests from each making the shared session.
	sharing sync.Mutex
	stopped chan struct{}

	mu    sync.Mutex
	slots map[string]*slot
	// servers are an editor's MCP servers by session. They may hold keys, so they are not stored.
	servers map[string][]*configv1.McpServer
}

// SummaryChange is news for a list of sessions.
type SummaryChange struct {
	Summary *sessionv1.SessionSummary
	Deleted bool
}

// slot orders the loading and unloading of one session.
type slot struct {
	mu      sync.Mutex
	session atomic.Pointer[Session]
	// users is guarded by the manager's mutex.
	users int
}

// ErrStopping refuses work once the manager has stopped.
var ErrStopping = status.Error(codes.Unavailable, "the session service is stopping")

// NewManager returns a manager with no session loaded.
func NewManager(o Options) *Manager {
	m := &Manager{
		Options: o, instance: uuid.NewString(), pool: model.NewPool(), stopped: make(chan struct{}),
		slots: map[string]*slot{}, servers: map[string][]*configv1.McpServer{},
	}
	if o.Others != nil {
		go m.listenToOthers()
	}
	return m
}

// Stopped is closed when the manager stops.
func (m *Manager) Stopped() <-chan struct{} { return m.stopped }

// Stop interrupts every session's work and waits for it.
func (m *Manager) Stop() {
	m.mu.Lock()
	select {
	case <-m.stopped:
	default:
		close(m.stopped)
	}
	var stopping sync.WaitGroup
	for id := range m.slots {
		stopping.Go(func() { m.unloadIf(id, func(*Session, int) bool { return true }) })
	}
	m.mu.Unlock()
	stopping.Wait()
	m.Store.Close()
	m.pool.Close()
}

func (m *Manager) enter(id string) (place *slot, leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if place = m.slots[id]; place == nil {
		place = &slot{}
		m.slots[id] = place
	}
	place.users++
	return place, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if place.users--; place.users == 0 && place.session.Load() == nil {
			delete(m.slots, id)
		}
	}
}

// loaded gives nil for a session that this process does not own now.
func (m *Manager) loaded(id string) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if place := m.slots[id]; place != nil {
		return place.session.Load()
	}
	return nil
}

// Use takes an open session, if no other process has it, and returns once what work did is stored.
func (m *Manager) Use(ctx context.Context, id string, work func(*Session) error) error {
	return m.use(ctx, id, func(s *Session) error {
		if s.Record().Closed {
			return fault.Closed.Errorf("session %s is closed; load it to go on", id)
		}
		return work(s)
	})
}

func (m *Manager) use(ctx context.Context, id string, work func(*Session) error) error {
	place, leave := m.enter(id)
	defer leave()
	place.mu.Lock()
	s, err := m.fill(ctx, id, place)
	place.mu.Unlock()
	if err != nil {
		return err
	}
	err = work(s)
	if stored := s.log.Commit(); err == nil {
		err = stored
	}
	return err
}

// fill needs the slot's mutex.
func (m *Manager) fill(ctx context.Context, id string, place *slot) (*Session, error) {
	select {
	case <-m.stopped:
		return nil, ErrStopping
	default:
	}
	if s := place.session.Load(); s != nil {
		s.touch()
		return s, nil
	}
	s, err := m.load(ctx, id)
	if err != nil {
		return nil, err
	}
	place.session.Store(s)
	s.start()
	return s, nil
}

// unloadIf tells the condition how many requests are using the session.
func (m *Manager) unloadIf(id string, condition func(s *Session, users int) bool) {
	place, leave := m.enter(id)
	defer leave()
	place.mu.Lock()
	defer place.mu.Unlock()
	m.mu.Lock()
	others := place.users - 1
	m.mu.Unlock()
	if s := place.session.Load(); s != nil && condition(s, others) {
		s.stop(errInterrupted)
		s.release()
		place.session.Store(nil)
	}
}

// Close stops a session's work. With erase it deletes the session too.
func (m *Manager) Close(ctx context.Context, id string, erase bool) error {
	place, leave := m.enter(id)
	defer leave()
	place.mu.Lock()
	defer place.mu.Unlock()
	s, err := m.fill(ctx, id, place)
	if err != nil {
		return err
	}
	defer place.session.Store(nil)
	defer s.release()
	m.setServers(id, nil)

	if err := s.close(ctx); err != nil || !erase {
		return err
	}
	if err := s.lease.Erase(ctx, sign(ctx, s.Record(), &auditv1.Entry{Action: "session.delete"})...); err != nil {
		return err
	}
	m.Transcripts.Wake(id)
	m.announce(SummaryChange{Summary: s.Summary(), Deleted: true})
	return os.RemoveAll(m.outputFolder(s.id))
}

// View reads a session without taking it, except to clear up after an owner that died at work.
func (m *Manager) View(ctx context.Context, id string) (View, error) {
	v, err := m.peek(ctx, id)
	if err != nil || v.Local() || v.Closed || !v.Busy && v.ParentID == "" {
		return v, err
	}
	if err := m.use(ctx, cmp.Or(v.ParentID, id), func(*Session) error { return nil }); err != nil {
		if errors.Is(err, fault.InUse) {
			return v, nil
		}
		return View{}, err
	}
	return m.peek(ctx, id)
}

func (m *Manager) peek(ctx context.Context, id string) (View, error) {
	if s := m.loaded(id); s != nil {
		return View{Record: s.Record(), manager: m, session: s, log: s.log}, nil
	}
	if parent, taskID, ok := splitTranscriptID(id); ok {
		if log := m.loaded(parent).agentLog(taskID); log != nil {
			record, err := m.Store.Get(ctx, id)
			return View{Record: record, manager: m, log: log}, err
		}
	}
	record, err := m.Store.Get(ctx, id)
	return View{Record: record, manager: m}, err
}

func (m *Manager) setServers(id string, servers []*sessionv1.McpServer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.servers, id)
	for _, s := range servers {
		m.servers[id] = append(m.servers[id], &configv1.McpServer{
			Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Url: s.Url, Headers: s.Headers,
		})
	}
}
