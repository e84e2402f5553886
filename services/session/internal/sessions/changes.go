package sessions

import (
	"context"

	"github.com/skein/skein/pkg/changes"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/worktree"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// Changes gives the handler for one call about what a session's isolated agents changed.
func (m *Manager) Changes(ctx context.Context, id string) (changes.Handler, error) {
	view, err := m.View(ctx, id)
	if err != nil {
		return changes.Handler{}, err
	}
	tasks, err := view.Agents(ctx)
	if err != nil {
		return changes.Handler{}, err
	}
	review := worktree.Review{Set: worktree.NewSet(m.Home, view.Workspace, view.ID), Unclaimed: worktree.Unfinished}
	for _, task := range tasks {
		call := worktree.Call{Name: task.Id, Label: task.Label, State: worktree.Unfinished}
		switch task.Status {
		case sessionevent.TaskRunning:
			call.State = worktree.Working
		case sessionevent.TaskCompleted:
			call.State = worktree.Ready
		}
		review.Calls = append(review.Calls, call)
	}
	return changes.Handler{
		Review:   review,
		Settings: func(ctx context.Context) (*configv1.Snapshot, error) { return m.Settings.Snapshot(ctx, view.Record) },
		Audit: func(ctx context.Context, entry *auditv1.Entry) error {
			return m.Store.Audit(ctx, state.Sign(ctx, view.Record, entry))
		},
	}, nil
}

// removeWorktrees leaves those of a deleted session that hold changes which the checkout lacks, and gives their paths
// and that of the files that were set aside.
func (m *Manager) removeWorktrees(ctx context.Context, record store.Record) (paths []string, err error) {
	set := worktree.NewSet(m.Home, record.Workspace, record.ID)
	kept, err := set.Remove(ctx, nil)
	for _, tree := range kept {
		paths = append(paths, tree.GetPath())
	}
	if folder := set.SetAside(); folder != "" {
		paths = append(paths, folder)
	}
	return paths, err
}
