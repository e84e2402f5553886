// Package sessions creates sessions, loads them into this process while they are needed, and reads them wherever they are.
//
// A session is in memory only while it works or is watched. All else is read from the store.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/eventlog"
	"github.com/skein/skein/pkg/model"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/subagents"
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
	Settings  *settings.Reader
	Directory *Directory

	// transcripts wakes a session's watchers, and gives them its subagents' changes.
	transcripts eventlog.Hub[*sessionv1.Task]
	pool        *model.Pool
	slots       slots
	// sharing keeps two requests from each making the shared session.
	sharing sync.Mutex
	// running ends when the manager stops.
	running context.Context
	stop    context.CancelFunc
}

// NewManager returns a manager with no session loaded.
func NewManager(o Options) *Manager {
	m := &Manager{Options: o, Settings: settings.NewReader(o.Config, o.Runner), pool: model.NewPool()}
	m.running, m.stop = context.WithCancel(context.Background())
	m.Directory = &Directory{store: o.Store, others: o.Others, slots: &m.slots, stopped: m.running.Done()}
	if o.Others != nil {
		// A woken watcher looks for the replica that has taken its session.
		go m.Directory.listen(m.running, m.transcripts.Wake)
	}
	return m
}

// Stop interrupts every session's work and waits for it.
func (m *Manager) Stop() {
	m.stop()
	var stopping sync.WaitGroup
	for _, id := range m.slots.ids() {
		stopping.Go(func() { m.unloadIf(id, func(*Session, int) bool { return true }) })
	}
	stopping.Wait()
	m.Store.Close()
	m.pool.Close()
}

// Use takes an open session, if no other process has it, and returns once what work did is stored.
func (m *Manager) Use(ctx context.Context, id string, work func(*Session) error) error {
	return m.UseEvenIfClosed(ctx, id, func(s *Session) error {
		if s.State.Record().Closed {
			return fault.Closed.Errorf("session %s is closed; load it to go on", id)
		}
		return work(s)
	})
}

// UseEvenIfClosed is Use for work that starts nothing.
func (m *Manager) UseEvenIfClosed(ctx context.Context, id string, work func(*Session) error) error {
	place, leave := m.slots.enter(id)
	defer leave()
	place.mu.Lock()
	s, err := m.ensureLoaded(ctx, id, place)
	place.mu.Unlock()
	if err != nil {
		return err
	}
	return cmp.Or(work(s), s.State.Log.Commit())
}

// ensureLoaded needs the slot's mutex.
func (m *Manager) ensureLoaded(ctx context.Context, id string, place *slot) (s *Session, err error) {
	if m.running.Err() != nil {
		return nil, fault.ErrStopping
	}
	if s = place.session.Load(); s == nil {
		if s, err = m.load(ctx, id); err != nil {
			return nil, err
		}
		place.session.Store(s)
		s.expiry = time.AfterFunc(m.Linger, func() { m.unloadIf(id, m.expired) })
		if !s.State.Record().Closed {
			s.resume()
		}
	}
	s.touch()
	return s, nil
}

// load takes ownership, and ends whatever the last owner left unfinished.
func (m *Manager) load(ctx context.Context, id string) (*Session, error) {
	record, err := m.Store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.ParentID != "" {
		return nil, fault.Invalid("%s is a subagent's transcript, which is read-only", id)
	}
	lease, err := m.Store.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	// The last owner may have written between the first read and the lease.
	if record, err = m.Store.Get(ctx, id); err != nil || record.Damage != nil {
		lease.Release()
		return nil, cmp.Or(err, record.Damage)
	}
	s := m.newSession(lease, record)
	if record.Busy {
		if err := s.repair(ctx); err != nil {
			s.State.Lifetime.Cancel(err)
			lease.Release()
			return nil, err
		}
	}
	return s, nil
}

// expired sets the next check if the session is still needed.
func (m *Manager) expired(s *Session, users int) bool {
	if users > 0 || m.transcripts.Watched(s.State.ID) {
		s.touch()
	}
	left := m.Linger - s.unusedFor()
	if left > 0 {
		s.expiry.Reset(left)
	}
	return left <= 0
}

// unloadIf tells the condition how many requests are using the session.
func (m *Manager) unloadIf(id string, condition func(s *Session, users int) bool) {
	place, leave := m.slots.enter(id)
	defer leave()
	place.mu.Lock()
	defer place.mu.Unlock()
	if s := place.session.Load(); s != nil && condition(s, m.slots.users(place)-1) {
		s.stop(lifetime.ErrInterrupted)
		s.release()
		place.session.Store(nil)
	}
}

// Close stops a session's turn and subagents, and keeps its transcript.
func (m *Manager) Close(ctx context.Context, id string) error {
	return m.closeThen(ctx, id, func(*Session) error { return nil })
}

// Delete closes a session, cancels its runs and erases it. If a run cannot be stopped, the session is kept.
func (m *Manager) Delete(ctx context.Context, id string) (keptWorktrees []string, err error) {
	erase := func(lease *store.Lease, record store.Record) (err error) {
		if err := runs.CancelAll(ctx, m.Runner, record); err != nil {
			return err
		}
		if err := lease.Erase(ctx, state.Sign(ctx, record, &auditv1.Entry{Action: "session.delete"})); err != nil {
			return err
		}
		m.transcripts.Wake(id)
		m.Directory.announce(summaryChange{Summary: state.Summarize(record, state.Activity{}), Deleted: true})
		keptWorktrees, err = m.removeWorktrees(ctx, record)
		return errors.Join(err, os.RemoveAll(subagents.OutputFolder(m.Home, record.ID)))
	}
	record, err := m.Store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if cannotLoad := record.Damage != nil && record.ParentID == "" && m.slots.loaded(id) == nil; !cannotLoad {
		err = m.closeThen(ctx, id, func(s *Session) error { return erase(s.lease, s.State.Record()) })
		return keptWorktrees, err
	}
	lease, err := m.Store.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	err = erase(lease, record)
	return keptWorktrees, err
}

// closeThen calls last once the session is closed, while this process still has its lease.
func (m *Manager) closeThen(ctx context.Context, id string, last func(*Session) error) error {
	place, leave := m.slots.enter(id)
	defer leave()
	place.mu.Lock()
	defer place.mu.Unlock()
	s, err := m.ensureLoaded(ctx, id, place)
	if err != nil {
		return err
	}
	defer place.session.Store(nil)
	defer s.release()
	m.Settings.SetEditorServers(id, nil)
	if err := s.close(ctx); err != nil {
		return err
	}
	return last(s)
}
