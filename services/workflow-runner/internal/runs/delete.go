package runs

import (
	"context"
	"os"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// Delete removes a run's journal, and those of its worktrees that hold no changes. It returns the others.
func (c *Controller) Delete(ctx context.Context, id string) (kept []*runnerv1.Worktree, err error) {
	h, at, err := c.locator.acquire(ctx, id, ownership.Holder{})
	if err != nil {
		return nil, err
	}
	defer c.held.release(h)
	if kept, err = c.removeWorktrees(ctx, at.Run); err != nil {
		return nil, err
	}
	if err := c.store.Delete(ctx, h.lease, auditEntry(ctx, "delete", at.Run)); err != nil {
		return nil, err
	}
	c.held.forgetEnding(id)
	c.feed.deleted(at.Run)
	return kept, nil
}

func (c *Controller) removeWorktrees(ctx context.Context, run *runnerv1.Run) (kept []*runnerv1.Worktree, err error) {
	folder := worktreeFolder(c.home, run.GetId())
	if _, err := os.Stat(folder); err != nil {
		return nil, nil
	}
	var history ledger.History
	if err := c.store.History(ctx, run.GetId(), history.Apply); err != nil {
		return nil, err
	}
	for _, record := range history.Records() {
		if worktree := record.GetWorktree(); worktree != nil {
			if removed, _ := engine.GitWorktree(worktree).RemoveIfUnchanged(ctx, run.GetWorkspace()); !removed {
				kept = append(kept, worktree)
			}
		}
	}
	_ = os.Remove(folder) // only if empty
	return kept, nil
}
