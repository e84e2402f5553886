package worktree

import (
	"cmp"
	"context"
	"slices"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

const maxSubjectRunes = 72

// publish saves a worktree's work as a commit, and puts it on the branch. HEAD stays where it is, off the
// branch if need be, so that `git diff HEAD` in the worktree still shows what is uncommitted.
func publish(ctx context.Context, c *checkout, r *record, w *work) error {
	message := plaintext.ClipRunes(plaintext.OneLine(plaintext.Storable(cmp.Or(r.Label, r.Name))), maxSubjectRunes)
	work, err := c.commitOn(ctx, w.last, w.tree, message)
	if err != nil {
		return err
	}
	tip, err := withoutUsersEdits(ctx, c, r, w, work, message)
	if err != nil {
		return err
	}
	rewrites, err := c.planRewrites(ctx, r, w)
	if err != nil {
		return err
	}
	if len(w.added) > 0 {
		// This makes `git diff HEAD` show new files. It fails only if another agent holds the index.
		_, _ = w.git.With("GIT_LITERAL_PATHSPECS=1").Feed(ctx, nulTerminated(w.added),
			"add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
	}

	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	hasIgnored := slices.ContainsFunc(w.untracked, func(file untracked.File) bool { return file.After != "" })
	r.Saved = saved{Commit: work, Head: w.last, Tip: r.Saved.Tip, Untracked: hasIgnored, Fingerprint: w.fingerprint}
	if w.branchIsOurs {
		r.Saved.Tip = tip
	}
	r.Rewritten = rewrites
	_, headIsRewritten := rewrites[w.branch]
	if headIsRewritten {
		r.DetachedFrom = w.branch
	}
	if err := r.save(); err != nil {
		return err
	}
	if _, err := c.git.Run(ctx, "update-ref", r.savedRef(), work); err != nil {
		return err
	}
	branchMoves := w.branchIsOurs && tip != w.tip
	if headIsRewritten || branchMoves && w.branch == r.Branch {
		if _, err := w.git.Run(ctx, "update-ref", "--no-deref", "HEAD", w.head); err != nil {
			return err
		}
	}
	for name, rewritten := range rewrites {
		c.moveBranch(ctx, name, rewritten.From, rewritten.To)
	}
	if branchMoves {
		if _, err := c.git.Run(ctx, "branch", "--force", "--no-track", "--", r.Branch, tip); err != nil {
			return err
		}
	}
	if !r.Exposed {
		return nil
	}
	r.Exposed = false
	return r.save()
}

// commitOn gives a commit with that tree: parent, if it has it already.
func (c *checkout) commitOn(ctx context.Context, parent, tree, message string) (string, error) {
	parentTree, err := resolve(ctx, c.git, parent+"^{tree}")
	if err != nil || parentTree == tree {
		return parent, err
	}
	return commit(ctx, c.git, tree, message, parent)
}

// withoutUsersEdits moves work that started from uncommitted edits onto the checkout's commit, so that merging or pushing
// the branch does not commit those edits. If the work builds on them, the files that the agent changed are taken whole.
func withoutUsersEdits(ctx context.Context, c *checkout, r *record, w *work, work, message string) (string, error) {
	if !r.holdsUsersEdits() {
		return work, nil
	}
	onto := w.start
	if onto == r.Base {
		onto = r.Head
	}
	ontoTree, err := resolve(ctx, c.git, onto+"^{tree}")
	if err != nil || ontoTree == w.origin && onto == w.start {
		return work, err
	}
	tree, err := c.transplant(ctx, w.origin, w.tree, ontoTree)
	if err != nil {
		return "", err
	}
	return c.commitOn(ctx, onto, tree, message)
}

// reattach undoes what publish did to HEAD and to the agent's own branches, so that work goes on where it stopped.
func (c *checkout) reattach(ctx context.Context, r *record) error {
	gitDir := c.gitDirOf(r)
	if r.Saved.Tip == "" || gitDir == "" {
		return nil
	}
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	branch, tip := r.Branch, r.Saved.Tip
	for name, rewritten := range r.Rewritten {
		if c.moveBranch(ctx, name, rewritten.To, rewritten.From) && name == r.DetachedFrom {
			branch, tip = name, rewritten.From
		}
	}
	git := c.git.In(gitDir, r.Path)
	if _, err := git.Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		return nil
	}
	head, err := resolve(ctx, git, "HEAD")
	if err != nil || !c.moveBranch(ctx, branch, tip, head) {
		return err // the user has moved the branch on, or has it checked out
	}
	if _, err := git.Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch); err != nil || r.DetachedFrom == "" {
		return err
	}
	r.DetachedFrom = ""
	return r.save()
}
