package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// errLost means that a worktree's folder was deleted, and git no longer has its work.
var errLost = errors.New("its worktree and its commits were deleted")

// work is what a worktree holds at one moment.
type work struct {
	// status is empty, and git nil, if the folder is gone.
	status
	git    *gitrepo.Repo
	gitDir string

	// The change is from the tree base to the tree tree. start is the commit that it builds on.
	base, tree, start string
	// fingerprint is that of the folder from which tree was made; "" if tree is not simply the folder's files.
	fingerprint string
	// origin is the tree that the agent started from. It is base until a script applies the work.
	origin string
	// last is the latest commit of the agent's, or start.
	last string
	// tip is where the worktree's branch is.
	tip       string
	untracked []untracked.File
	inventory *untracked.Inventory
	// scan found the untracked files. It is nil if the folder is gone.
	scan *untracked.Scan
	// ownBranches are those that the agent made, and whose commits are part of the change.
	ownBranches []string
	// madeBranches gives the commit of each branch that the agent made, if the worktree started from uncommitted edits.
	madeBranches map[string]string
	// branchIsOurs means that the branch is where Skein put it, or holds no commit besides those up to last.
	branchIsOurs bool
}

func (w *work) noFiles() bool { return w.base == w.tree && len(w.untracked) == 0 }

// nothing reports whether removing the worktree would lose nothing, not even an empty commit.
func (w *work) nothing(r *record) bool {
	return w.noFiles() && (w.last == w.start || r.AppliedTree != "")
}

// reusable reports whether the files and the index are as they were checked out.
func (w *work) reusable(r *record) bool {
	if w.git == nil || !w.clean() || w.head != r.Base || !w.noFiles() || len(w.repositories) > 0 {
		return false
	}
	splitIndex, _ := filepath.Glob(filepath.Join(w.gitDir, "sharedindex.*"))
	sparse := fspath.Exists(filepath.Join(w.gitDir, "info/sparse-checkout"))
	fetchedSubmodules := fspath.Exists(filepath.Join(w.gitDir, "modules"))
	return len(splitIndex) == 0 && !sparse && !fetchedSubmodules
}

// capture reads a worktree's work, from its saved commit if the folder is gone. With alone, no one
// else is in the worktree, so git may store in its index what it has learned about the files.
func capture(ctx context.Context, c *checkout, r *record, alone bool) (*work, error) {
	known, err := c.readRefs(ctx, r)
	if err != nil {
		return nil, err
	}
	return captureWith(ctx, c, r, known, alone)
}

func captureWith(ctx context.Context, c *checkout, r *record, known *refs, alone bool) (w *work, err error) {
	w = &work{tip: known.tip(r)}
	if w.inventory, err = r.inventory(); err != nil {
		return nil, err
	}
	if r.present() {
		err = w.readFolder(ctx, c, r, known, alone)
	} else {
		err = w.readSaved(ctx, c, r)
	}
	if err != nil {
		return nil, err
	}
	if err := w.findBase(ctx, c, r); err != nil {
		return nil, err
	}
	return w, w.keepSubmodulesInPlace(ctx, c)
}

func (w *work) readSaved(ctx context.Context, c *checkout, r *record) (err error) {
	if r.Saved.Commit != "" {
		if w.tree, err = resolve(ctx, c.git, r.Saved.Commit+"^{tree}"); err != nil {
			return err
		}
	}
	if w.tree == "" {
		return errLost
	}
	w.last = r.Saved.Head
	return nil
}

func (w *work) readFolder(ctx context.Context, c *checkout, r *record, known *refs, alone bool) (err error) {
	if w.gitDir = c.gitDirOf(r); w.gitDir == "" {
		return fmt.Errorf("git no longer lists the worktree %s", r.Path)
	}
	if w.git, err = c.git.OpenLinked(ctx, w.gitDir, r.Path); err != nil {
		return err
	}
	git := w.git
	if alone {
		git = git.With("GIT_OPTIONAL_LOCKS=1")
	}
	if w.status, err = readStatus(ctx, git, w.inventory.Holds); err != nil {
		return err
	}
	if w.last = w.head; w.head == "" {
		w.last, w.staged = r.Base, true // the agent is on a branch with no commit yet
	}
	if w.fingerprint = w.fingerprintOf(r.Path); w.fingerprint != "" && w.fingerprint == r.Saved.Fingerprint {
		w.tree = known.savedTree(r)
	}
	if w.tree == "" {
		if w.tree, err = c.indexes.writeTree(ctx, w.git, w.gitDir, r.Path, w.status); err != nil {
			return err
		}
	}
	w.scan = &untracked.Scan{Top: r.Path, Inventory: w.inventory, Ignored: w.ignored, Repositories: w.repositories}
	if w.scan.Written, err = r.written(); err != nil {
		return err
	}
	if w.untracked, err = w.scan.Run(ctx, w.git); err != nil {
		return err
	}
	return w.findCommitsElsewhere(ctx, c, r, known)
}

func (c *checkout) isAncestor(ctx context.Context, ancestor, commit string) bool {
	if ancestor == commit {
		return true
	}
	_, err := c.git.Run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

// findBase measures from where the agent's history leaves the worktree's. An agent that starts over from
// main drops the user's uncommitted edits from its files, and that must not count as undoing them.
func (w *work) findBase(ctx context.Context, c *checkout, r *record) (err error) {
	w.start = r.Base
	if w.last != r.Base {
		common, err := c.git.Line(ctx, "merge-base", r.Base, w.last)
		if unrelated := gitrepo.ExitCode(err) == 1; err != nil && !unrelated {
			return err
		} else if !unrelated {
			w.start = common
		}
	}
	w.branchIsOurs = w.tip == "" || w.tip == r.Base || w.tip == r.Saved.Tip || c.isAncestor(ctx, w.tip, w.last)
	switch {
	case w.git != nil && w.clean() && w.head == w.start && w.last == w.start:
		w.origin = w.tree
	case r.holdsUsersEdits() && w.start != r.Base:
		w.origin, err = w.withRetainedEdits(ctx, c, r)
	default:
		w.origin, err = c.treeOf(ctx, w.start)
	}
	w.base = cmp.Or(r.AppliedTree, w.origin)
	return err
}

// withRetainedEdits gives start's tree with those of the user's uncommitted edits that the worktree still has.
// `git commit --amend` and `git reset --soft` drop the commit that held them, and that must not make them the agent's.
func (w *work) withRetainedEdits(ctx context.Context, c *checkout, r *record) (string, error) {
	edits, err := c.retainedEdits(ctx, r, w.tree)
	if err != nil {
		return "", err
	}
	return c.indexes.editTree(ctx, c.git, w.start, edits)
}

// contains reports whether the checkout already has all of the work.
func (c *checkout) contains(ctx context.Context, shot *snapshot, w *work) bool {
	for _, file := range w.untracked {
		if untracked.Digest(filepath.Join(c.top, file.Path)) != file.After {
			return false
		}
	}
	tree, conflicts, err := c.merge(ctx, w.base, shot.tree, w.tree)
	return err == nil && len(conflicts) == 0 && tree == shot.tree
}

// keepSubmodulesInPlace undoes a move of a submodule to a commit that only the worktree's copy of it
// has. What the agent changed in there is among the untracked files.
func (w *work) keepSubmodulesInPlace(ctx context.Context, c *checkout) error {
	if len(w.inventory.Submodules) == 0 {
		return nil
	}
	undo, err := differences(ctx, c.git, w.tree, w.base)
	undo = slices.DeleteFunc(undo, func(e entry) bool {
		return e.oldMode != submoduleMode || e.newMode != submoduleMode || !slices.Contains(w.inventory.Submodules, e.path)
	})
	if err != nil || len(undo) == 0 {
		return err
	}
	w.fingerprint = ""
	w.tree, err = c.indexes.editTree(ctx, c.git, w.tree, undo)
	return err
}
