// Package worktree gives isolated agents git worktrees of their own, from making one to removing it.
package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Set is the worktrees of one run or one session. It is safe for concurrent use.
type Set struct {
	workspace, owner, dir string
}

// NewSet does no I/O. home is $SKEIN_HOME, and owner is the id of the run or the session.
func NewSet(home, workspace, owner string) *Set {
	return &Set{workspace: workspace, owner: owner, dir: filepath.Join(home, "worktrees", owner)}
}

// Request says where an agent wants to work. With neither Isolated nor WorkingDir, that is the workspace.
type Request struct {
	// Name tells the agent from the owner's others: a call's id, or a subagent's.
	Name string
	// Label is what the user knows the agent by.
	Label      string
	Isolated   bool
	WorkingDir string
	// Previous is the worktree that an earlier try of this agent left, if any.
	Previous *runnerv1.Worktree
}

// Visit is an agent's stay in a folder.
type Visit struct {
	// Root is the folder that the agent is confined to; empty for the workspace.
	Root string
	// Tree is the agent's own worktree, to be recorded before the agent starts; nil if it has none.
	Tree *runnerv1.Worktree
	// Notice tells an agent that continues its transcript that its worktree was replaced.
	Notice string

	set *Set
}

// Enter makes the agent's worktree, finds it again, or verifies its working folder.
func (s *Set) Enter(ctx context.Context, req Request) (*Visit, error) {
	switch {
	case req.WorkingDir != "":
		root, err := gitrepo.LinkedWorktree(ctx, s.workspace, req.WorkingDir)
		return &Visit{Root: root, set: s}, err
	case !req.Isolated:
		return &Visit{set: s}, nil
	case req.Previous != nil && fspath.Exists(req.Previous.GetPath()):
		return &Visit{Root: plain(req.Previous).Root(s.workspace), Tree: req.Previous, set: s}, nil
	}
	name := req.Name
	for n := 2; fspath.Exists(filepath.Join(s.dir, name)) || name == filepath.Base(req.Previous.GetPath()); n++ {
		name = fmt.Sprint(req.Name, "-", n)
	}
	shortOwner, _, _ := strings.Cut(s.owner, "-")
	made, err := gitrepo.AddWorktree(ctx, s.workspace, filepath.Join(s.dir, name), "skein/"+shortOwner+"-"+name)
	if err != nil {
		return nil, err
	}
	visit := &Visit{Root: made.Root(s.workspace), Tree: &runnerv1.Worktree{Path: made.Path, Branch: made.Branch, BaseCommit: made.Base}, set: s}
	if req.Previous != nil {
		visit.Notice = fmt.Sprintf("Your worktree %s was deleted. You now work in a fresh one, %s.", req.Previous.GetPath(), visit.Root)
	}
	return visit, nil
}

// Leave ends the visit, and gives the agent's worktree if it stays: one that is unchanged is removed.
// ctx is the agent's own, and may be over already. With an error, the worktree stays.
func (v *Visit) Leave(ctx context.Context) (kept *runnerv1.Worktree, err error) {
	if v.Tree == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if removed, err := plain(v.Tree).RemoveIfUnchanged(ctx, v.set.workspace); !removed {
		return v.Tree, err
	}
	return nil, nil
}

// Note is what a text result gains when the agent's worktree stays; empty for nil.
func Note(kept *runnerv1.Worktree) string {
	if kept == nil {
		return ""
	}
	return fmt.Sprintf("\n\n[The changes are in the worktree %s, on the branch %s.]", kept.GetPath(), kept.GetBranch())
}

// Close frees what the set holds for agents yet to come. Call it once all have left, with the
// context of the attempt or the session, even if that is over.
func (s *Set) Close(context.Context) {
	_ = os.Remove(s.dir) // only if empty
}

// Exists reports whether the owner may have worktrees, at the cost of a stat.
func (s *Set) Exists() bool { return fspath.Exists(s.dir) }

// Remove is for an owner that is being deleted. It removes the worktrees that hold nothing that the
// checkout lacks, and gives the others. recorded is those that the owner's journal names.
func (s *Set) Remove(ctx context.Context, recorded []*runnerv1.Worktree) (kept []*runnerv1.Worktree, err error) {
	for _, tree := range recorded {
		if removed, _ := plain(tree).RemoveIfUnchanged(ctx, s.workspace); !removed {
			kept = append(kept, tree)
		}
	}
	s.Close(ctx)
	return kept, ctx.Err()
}

func plain(w *runnerv1.Worktree) gitrepo.Worktree {
	return gitrepo.Worktree{Path: w.GetPath(), Branch: w.GetBranch(), Base: w.GetBaseCommit()}
}
