package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

func checkChoices(mode string, allow []string) error {
	for _, rule := range allow {
		if err := rules.Validate(rule); err != nil {
			return fault.Invalid("%v", err)
		}
	}
	if !slices.Contains([]string{"", state.Interactive, state.Headless, state.Editor}, mode) {
		return fault.Invalid("the mode must be interactive, non_interactive or acp, not %q", mode)
	}
	return nil
}

// Create makes a session, or finds the shared one. It decides the name-only lock.
func (m *Manager) Create(ctx context.Context, r *sessionv1.CreateSessionRequest) (id string, attached bool, err error) {
	if err := checkCreate(r); err != nil {
		return "", false, err
	}
	got, err := m.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{
		Workspace: r.Cwd, Model: r.Model, ApprovalMode: r.ApprovalMode, Allow: r.Allow,
	})
	if err != nil {
		return "", false, err
	}
	snapshot := got.Snapshot
	if _, _, err := model.Resolve(snapshot.Models, ""); err != nil && r.Model != "" {
		return "", false, fault.Invalid("%v", err)
	}

	if r.SessionScope != "thread" {
		m.sharing.Lock()
		defer m.sharing.Unlock()
		if existing, found, err := m.Store.Shared(ctx, snapshot.Workspace, rpc.CallerOf(ctx).Person); found || err != nil {
			return existing.ID, found, cmp.Or(err, checkAttach(r, snapshot, existing))
		}
	}
	record := m.newRecord(ctx, r, snapshot)
	if err := m.Store.Create(ctx, record); err != nil {
		return "", false, err
	}
	m.Settings.SetEditorServers(record.ID, r.McpServers)
	m.Directory.announce(summaryChange{Summary: state.Summarize(record, state.Activity{})})
	return record.ID, false, nil
}

// Preview gives the record that a new session would start with. It stores nothing.
func (m *Manager) Preview(ctx context.Context, workspace string) (store.Record, error) {
	got, err := m.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: workspace})
	if err != nil {
		return store.Record{}, err
	}
	return m.newRecord(ctx, &sessionv1.CreateSessionRequest{}, got.Snapshot), nil
}

func (m *Manager) newRecord(ctx context.Context, r *sessionv1.CreateSessionRequest, snapshot *configv1.Snapshot) store.Record {
	now := time.Now()
	record := store.Record{ID: uuid.NewString(), Workspace: snapshot.Workspace, Updated: now, State: store.State{
		Created: now, Mode: cmp.Or(r.Mode, state.Interactive), Shared: r.SessionScope != "thread", Model: r.Model, Allow: r.Allow,
		ApprovalMode: snapshot.Permissions.GetApprovalMode(),
	}}
	record.SetOwner(rpc.CallerOf(ctx).Person)
	m.Settings.DecideNameOnly(&record, snapshot)
	return record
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
	return fault.Invalid("the shared session %s is in %s mode; change its mode, or create your own with sessionScope thread",
		existing.ID, existing.ApprovalMode)
}

// Reopen opens a closed session again, and tightens its lock. One that another process works in is left as it is.
func (m *Manager) Reopen(ctx context.Context, record store.Record, r *sessionv1.LoadSessionRequest) (wasOpen bool, err error) {
	if err := checkChoices(r.Mode, r.Allow); err != nil || record.ParentID != "" {
		return false, err
	}
	wasOpen = m.slots.loaded(record.ID) != nil
	snapshot, _ := m.Settings.Snapshot(ctx, record) // the state that the caller reads next holds the error
	if err := rules.CheckAllowRules(snapshot.GetCeilings(), r.Allow); err != nil {
		return false, fault.Invalid("%v", err)
	}
	err = m.UseEvenIfClosed(ctx, record.ID, func(s *Session) error {
		if len(r.McpServers) > 0 {
			m.Settings.SetEditorServers(record.ID, r.McpServers)
		}
		s.environments.AllowForSession(r.Allow...)
		wasClosed := false
		s.State.Update(func(c *state.Change) {
			wasClosed, c.Closed, c.Mode = c.Closed, false, cmp.Or(r.Mode, c.Mode)
			// The lock is decided anew: now or, if the settings cannot be read, at the next turn.
			c.OpenedBy = ""
			if snapshot != nil {
				m.Settings.DecideNameOnly(c.Record, snapshot)
			}
		})
		if wasClosed {
			s.resume()
		}
		return nil
	})
	if errors.Is(err, fault.InUse) {
		return true, nil
	}
	return wasOpen, err
}
