package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/gitrepo"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

const worktreeCleanupTimeout = time.Minute

// enterWorktree returns the folder that the agent is confined to; empty for the workspace.
func (a *Attempt) enterWorktree(c *call) (string, error) {
	options, workspace := c.script.GetAgent(), a.setup.Snapshot.GetWorkspace()
	if options.GetWorkingDir() != "" {
		return gitrepo.LinkedWorktree(a.ctx, workspace, options.GetWorkingDir())
	}
	if options.GetIsolation() != "worktree" {
		return "", nil
	}
	own := c.record.GetWorktree()
	if own != nil && exists(own.GetPath()) {
		return GitWorktree(own).Root(workspace), nil
	}

	// An agent whose unchanged worktree was removed gets the same path again, which its transcript mentions.
	name := fmt.Sprint(c.record.GetId())
	if own != nil || exists(filepath.Join(a.setup.Worktrees, name)) {
		name += fmt.Sprint("-", a.setup.Run.GetAttempt())
	}
	tree, err := gitrepo.AddWorktree(a.ctx, workspace, filepath.Join(a.setup.Worktrees, name), "skein/"+a.setup.Run.GetId()+"-"+name)
	if err != nil {
		return "", err
	}
	root := tree.Root(workspace)

	a.mu.Lock()
	defer a.mu.Unlock()
	if own != nil && c.plan.Step != ledger.Afresh {
		a.journal.Message(c.record.GetId(), &agentv1.Message{
			Role: agentv1.Role_ROLE_RESTART, Time: timestamppb.Now(),
			Text: fmt.Sprintf("Your worktree %s was deleted; what you committed may be on the branch %s. You now work in a fresh one, %s.", own.GetPath(), own.GetBranch(), root),
		})
	}
	a.setWorktree(c, &runnerv1.Worktree{Path: tree.Path, Branch: tree.Branch, BaseCommit: tree.Base})
	return root, nil
}

// leaveWorktree removes the agent's worktree if it is unchanged, and otherwise returns a line that says where it is.
func (a *Attempt) leaveWorktree(c *call) string {
	own := c.record.GetWorktree()
	if own == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), worktreeCleanupTimeout)
	defer cancel()
	// A commit proves that the run, and so the worktree, has not passed to another process.
	a.mu.Lock()
	a.ledger.Save(c.record)
	a.mu.Unlock()
	if a.journal.Commit(ctx) != nil {
		return ""
	}
	removed, err := GitWorktree(own).RemoveIfUnchanged(ctx, a.setup.Snapshot.GetWorkspace())

	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.tally.warn(fmt.Sprintf("The worktree %s was left in place: %v", own.GetPath(), err))
	}
	if removed {
		a.setWorktree(c, nil)
		return ""
	}
	return fmt.Sprintf("\n\n[The changes are in the worktree %s, on the branch %s.]", own.GetPath(), own.GetBranch())
}

func (a *Attempt) setWorktree(c *call, worktree *runnerv1.Worktree) {
	c.record.Worktree, c.view.Worktree = worktree, worktree
	a.ledger.Save(c.record)
}

// GitWorktree is a recorded worktree as gitrepo knows it.
func GitWorktree(w *runnerv1.Worktree) gitrepo.Worktree {
	return gitrepo.Worktree{Path: w.GetPath(), Branch: w.GetBranch(), Base: w.GetBaseCommit()}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
