package engine

import (
	"context"
	"fmt"

	"github.com/skein/skein/pkg/worktree"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// enterFolder gives a started agent the folder that it is confined to.
func (k *agents) enterFolder(ctx context.Context, c *call) (*worktree.Visit, error) {
	options := c.script.GetAgent()
	visit, err := k.worktrees.Enter(ctx, worktree.Request{
		Name: fmt.Sprint(c.script.GetId()), Label: c.view.GetLabel(), Previous: c.record.GetWorktree(),
		Isolated: options.GetIsolation() == "worktree", WorkingDir: options.GetWorkingDir(),
	})
	if err != nil || visit.Root == "" {
		return visit, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tell(c, visit.Notice)
	c.record.Root = visit.Root
	k.setWorktree(c, visit.Tree)
	return visit, nil
}

// leaveFolder gives the agent's worktree if it stays. An unchanged one is removed.
func (k *agents) leaveFolder(ctx context.Context, c *call, visit *worktree.Visit) *runnerv1.Worktree {
	if visit.Tree != nil && !k.stillOwnsRun(c) {
		return nil
	}
	kept, err := visit.Leave(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		k.tally.warn(fmt.Sprintf("The worktree %s was left in place: %v", visit.Root, err))
	}
	if visit.Tree != nil {
		k.setWorktree(c, kept)
	}
	return kept
}

// stillOwnsRun proves by a commit that the run, and so the agent's worktree, has not passed to another process.
func (k *agents) stillOwnsRun(c *call) bool {
	k.mu.Lock()
	k.calls.ledger.Save(c.record)
	k.mu.Unlock()
	return k.journal.Commit(context.Background()) == nil
}

// setWorktree needs mu.
func (k *agents) setWorktree(c *call, tree *runnerv1.Worktree) {
	c.record.Worktree, c.view.Worktree = tree, tree
	k.calls.ledger.Save(c.record)
}
