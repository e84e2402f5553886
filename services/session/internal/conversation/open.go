package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

// The ways in which a client holds a session.
const (
	interactive    = "interactive"
	nonInteractive = "non_interactive"
	editor         = "acp"
)

func checkChoices(mode string, allow []string) error {
	for _, rule := range allow {
		if err := rules.Validate(rule); err != nil {
			return fault.Invalid("%v", err)
		}
	}
	if !slices.Contains([]string{"", interactive, nonInteractive, editor}, mode) {
		return fault.Invalid("the mode must be interactive, non_interactive or acp, not %q", mode)
	}
	return nil
}

// Create makes a session, or finds the shared one. It decides the lock.
func (m *Manager) Create(ctx context.Context, r *sessionv1.CreateSessionRequest) (id string, attached bool, err error) {
	if err := checkCreate(r); err != nil {
		return "", false, err
	}
	got, err := m.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: r.Cwd, Model: r.Model, ApprovalMode: r.ApprovalMode})
	if err != nil {
		return "", false, err
	}
	snapshot := got.Snapshot
	if _, _, err := model.Resolve(snapshot.Models, ""); err != nil && r.Model != "" {
		return "", false, fault.Invalid("%v", err)
	}

	shared := r.SessionScope != "thread"
	if shared {
		m.sharing.Lock()
		defer m.sharing.Unlock()
		if existing, found, err := m.Store.Shared(ctx, snapshot.Workspace); found || err != nil {
			return existing.ID, found, cmp.Or(err, checkAttach(r, snapshot, existing))
		}
	}
	now := time.Now()
	record := store.Record{ID: uuid.NewString(), Workspace: snapshot.Workspace, Updated: now, State: store.State{
		Created: now, Mode: cmp.Or(r.Mode, interactive), Shared: shared, Model: r.Model, Allow: r.Allow,
		ApprovalMode: snapshot.Permissions.GetApprovalMode(), NameOnly: snapshot.WorkflowNameOnly, OpenedBy: m.instance,
	}}
	if err := m.Store.Create(ctx, record); err != nil {
		return "", false, err
	}
	m.setServers(record.ID, r.McpServers)
	m.announce(SummaryChange{Summary: summarize(record)})
	return record.ID, false, nil
}

func checkCreate(r *sessionv1.CreateSessionRequest) error {
	if r.Cwd == "" {
		return fault.Invalid("a session needs a workspace: give cwd")
	}
	if !slices.Contains([]string{"", "single", "thread"}, r.SessionScope) {
		return fault.Invalid("sessionScope must be single or thread, not %q", r.SessionScope)
	}
	return checkChoices(r.Mode, r.Allow)
}

// checkAttach keeps a caller who asked for one approval mode from silently getting another.
func checkAttach(r *sessionv1.CreateSessionRequest, snapshot *configv1.Snapshot, existing store.Record) error {
	if r.ApprovalMode == "" || snapshot.Permissions.GetApprovalMode() == existing.ApprovalMode {
		return nil
	}
	return fault.Invalid("the shared session %s is in %s mode; change its mode, or create your own with sessionScope thread", existing.ID, existing.ApprovalMode)
}

// Reopen opens a closed session again, and tightens its lock. One that another process works in is left as it is.
func (m *Manager) Reopen(ctx context.Context, record store.Record, r *sessionv1.LoadSessionRequest) (wasOpen bool, err error) {
	if err := checkChoices(r.Mode, r.Allow); err != nil || record.ParentID != "" {
		return false, err
	}
	wasOpen = m.loaded(record.ID) != nil
	snapshot, _ := m.snapshot(ctx, record) // the state that the caller reads next holds the error
	err = m.use(ctx, record.ID, func(s *Session) error {
		if len(r.McpServers) > 0 {
			m.setServers(s.id, r.McpServers)
		}
		s.allow(false, r.Allow...)
		s.mu.Lock()
		defer s.mu.Unlock()
		wasClosed := s.record.Closed
		s.record.Closed, s.record.Mode = false, cmp.Or(r.Mode, s.record.Mode)
		// If the settings cannot be read now, the next turn decides the lock.
		s.record.OpenedBy = ""
		if snapshot != nil {
			s.record.NameOnly, s.record.OpenedBy = m.locked(s.record, snapshot), m.instance
		}
		s.save()
		if wasClosed {
			s.takeUp()
		}
		return nil
	})
	if errors.Is(err, fault.InUse) {
		return true, nil
	}
	return wasOpen, err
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
	// The last owner may have written between the first read and the lock.
	if record, err = m.Store.Get(ctx, id); err != nil {
		lease.Release()
		return nil, err
	}
	s := newSession(m, lease, record)
	if record.Busy {
		if err := s.repair(ctx); err != nil {
			s.cancel(err)
			lease.Release()
			return nil, err
		}
	}
	return s, nil
}

// snapshot reads the settings as they are now, under the session's own choices.
func (m *Manager) snapshot(ctx context.Context, record store.Record) (*configv1.Snapshot, error) {
	got, err := m.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: record.Workspace, Model: record.Model})
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, server := range m.servers[record.ID] {
		if !slices.ContainsFunc(got.Snapshot.McpServers, func(s *configv1.McpServer) bool { return s.Name == server.Name }) {
			got.Snapshot.McpServers = append(got.Snapshot.McpServers, server)
		}
	}
	return got.Snapshot, nil
}

// locked gives the lock: as it was decided, or for a session that another process opened, the stricter of then and now.
func (m *Manager) locked(record store.Record, snapshot *configv1.Snapshot) bool {
	return record.NameOnly || record.OpenedBy != m.instance && snapshot.GetWorkflowNameOnly()
}
