package runs

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/worktree"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// Delete removes a run's journal, the file made for its inline script, and those of its worktrees that hold no changes.
func (c *Controller) Delete(ctx context.Context, id string) (*runnerv1.DeleteRunResponse, error) {
	deleted := &runnerv1.DeleteRunResponse{}
	err := c.store.Remover.WithRoom(ctx, func() (err error) {
		deleted.KeptWorktrees, err = c.delete(ctx, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	deleted.SetAside = worktree.NewSet(c.home, "", id).SetAside()
	// The run is gone whatever happens now, so a caller who gives up must not leave its rows behind.
	if err := c.store.Remover.Purge(context.WithoutCancel(ctx)); err != nil {
		deleted.Warning = "the store's files still hold what was removed, until the next removal: " + err.Error()
	}
	return deleted, nil
}

func (c *Controller) delete(ctx context.Context, id string) (kept []*runnerv1.Worktree, err error) {
	h, at, err := c.locator.acquire(ctx, id, ownership.Holder{})
	if err != nil {
		return nil, err
	}
	defer c.held.release(h)
	if kept, err = c.removeWorktrees(ctx, at.Run); err != nil {
		return nil, err
	}
	if err := c.removeInlineScript(ctx, at.Run); err != nil {
		return nil, err
	}
	if !tidyCheckout(ctx, c.home, at.Run) {
		kept = append(kept, &runnerv1.Worktree{Path: at.Run.Folder(), BaseCommit: at.Run.GetCheckout().GetCommit()})
	}
	if err := c.store.Remover.Delete(ctx, h.lease, auditEntry(ctx, "delete", at.Run)); err != nil {
		return nil, err
	}
	c.held.forgetEnding(id)
	c.feed.deleted(at.Run)
	return kept, nil
}

// removeInlineScript removes the file that storeInline had made. It bears the run's id, so no other run's script is touched.
func (c *Controller) removeInlineScript(ctx context.Context, run *runnerv1.Run) error {
	paths, err := c.store.Definitions.ScriptPaths(ctx, run.GetId())
	if err != nil && !errors.Is(err, journal.ErrDamaged) {
		return err
	}
	for _, path := range append(paths, run.GetScriptPath()) {
		if !strings.HasSuffix(path, "/workflows/generated/inline/"+run.GetId()+".js") || !fspath.Exists(path) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return Refused.errorf("the script of run %s cannot be removed: %v", run.GetId(), err)
		}
	}
	return nil
}

func (c *Controller) removeWorktrees(ctx context.Context, run *runnerv1.Run) (kept []*runnerv1.Worktree, err error) {
	set := worktree.NewSet(c.home, run.Folder(), run.GetId())
	if !set.Exists() {
		return nil, nil
	}
	var history resume.History
	if err := c.store.History.Each(ctx, run.GetId(), history.Apply); err != nil && !errors.Is(err, journal.ErrDamaged) {
		return nil, err
	}
	var recorded []*runnerv1.Worktree
	for _, record := range history.Records() {
		if tree := record.GetWorktree(); tree != nil {
			recorded = append(recorded, tree)
		}
	}
	return set.Remove(ctx, recorded)
}
