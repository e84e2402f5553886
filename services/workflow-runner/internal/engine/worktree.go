package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skein/skein/pkg/worktree"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// What the end of a run waits for. A worktree that is not released stays listed, and deleting goes on by itself.
const (
	releaseTimeout = 30 * time.Second
	deleteTimeout  = time.Second
)

// worktreeName comes from the call's record, since its id changes when the script is edited.
func worktreeName(c *call) string { return fmt.Sprint("w", c.record.GetId()) }

// namesWorktree reports whether a result that is about to be reused speaks of a worktree. It needs mu.
func namesWorktree(c *call) bool {
	return c.plan.Step == resume.Reuse && c.plan.Record.GetWorktree() != nil
}

// restoreWorktree brings back the worktree of such a result if it was deleted. If its work is lost, the call runs again.
func (c *core) restoreWorktree(ctx context.Context, reused *call) error {
	tree := reused.plan.Record.GetWorktree()
	isolatedAgent := reused.script.GetAgent() != nil && reused.script.GetAgent().GetWorkingDir() == ""
	if isolatedAgent && c.worktrees.Settled(tree.GetPath()) {
		// The result stays word for word, since later prompts may hold it.
		c.mu.Lock()
		c.tally.warn("Reused results name worktrees that have since been applied or discarded. The run's changes say which.")
		c.mu.Unlock()
	}
	switch intact, err := c.worktrees.Intact(ctx, tree); {
	case err != nil:
		return err
	case !intact:
		reused.plan = reused.plan.Lost("its worktree was deleted, with its changes")
		return nil
	case c.setup.DryRun:
		return nil
	}
	return c.worktrees.Restore(ctx, tree)
}

// closeWorktrees removes those that a script held and left unchanged, unless it has only been stopped for now.
func (c *core) closeWorktrees() {
	c.mu.Lock()
	status := c.life.ending.status
	c.mu.Unlock()
	closing := c.life.ctx
	var err error
	if ended := status != statusPaused && status != statusInterrupted; ended && !c.setup.DryRun {
		ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
		defer cancel()
		err = c.worktrees.Held().Release(ctx)
		closing, cancel = context.WithTimeout(ctx, deleteTimeout)
		defer cancel()
	}
	c.worktrees.Close(closing)
	kept, setAside := c.worktrees.Kept(), c.worktrees.SetAside()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.run.KeptWorktrees = kept
	if setAside != "" {
		c.tally.warn("Files that agents left in caches or other ignored folders are set aside in " + setAside + ".")
	}
	if err != nil {
		c.tally.warn(fmt.Sprintf("A worktree was left in place: %v", err))
	}
}

// enterFolder gives a started agent the folder that it is confined to.
func (k *agents) enterFolder(ctx context.Context, c *call) (*worktree.Visit, error) {
	options := c.script.GetAgent()
	typeIsolates := options.GetWorkingDir() == "" && k.kit.Isolates(options.GetAgentType())
	visit, err := k.worktrees.Enter(ctx, worktree.Request{
		Name: worktreeName(c), Label: c.view.GetLabel(), Previous: c.record.GetWorktree(), OwnOnly: k.setup.Snapshot.GetMember(),
		Isolated: options.GetIsolation() == "worktree" || typeIsolates, WorkingDir: options.GetWorkingDir(),
	})
	if err != nil || visit.Root == "" {
		return visit, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tell(c, visit.Notice)
	c.record.Root, c.view.Isolated = visit.Root, visit.Tree != nil
	k.setWorktree(c, cmp.Or(visit.Tree, visit.Shared))
	return visit, nil
}

// leaveFolder gives the agent's worktree if it stays. An unchanged one is removed.
func (k *agents) leaveFolder(ctx context.Context, c *call, visit *worktree.Visit) *runnerv1.Worktree {
	if visit.Tree != nil && !k.stillOwnsRun(c) {
		visit.Abandon()
		return nil
	}
	kept := k.leave(ctx, visit)
	if visit.Tree != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.setWorktree(c, kept)
	}
	return kept
}

// leave turns a failure into a warning, since the work is still in the worktree.
func (c *core) leave(ctx context.Context, visit *worktree.Visit) *runnerv1.Worktree {
	kept, err := visit.Leave(ctx)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tally.warn(fmt.Sprintf("The worktree %s was left as it is, and its branch may lack the changes: %v", visit.Root, err))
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
