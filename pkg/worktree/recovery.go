package worktree

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
)

// recovery finishes what a crash cut off.
type recovery struct {
	registry  *registry
	workspace *workspace
	intents   *intentLog
	remover   *remover
	once      sync.Once
}

// run finishes what a crash cut off: an apply, and the making, leaving or removal of the owner's worktrees.
// It also follows a checkout that has moved.
func (rec *recovery) run(ctx context.Context, c *checkout) error {
	if fspath.Exists(rec.intents.fileFor(c)) {
		unlock, err := rec.intents.lockFiles(ctx, c)
		if err != nil {
			return err
		}
		unlock()
	}
	records, err := rec.registry.records()
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Unsettled || r.Purpose == forTest {
			err = rec.remover.settleIfAbandoned(ctx, c, r)
		} else if r.present() && r.Checkout != c.top {
			err = c.relink(r)
		}
		if err != nil {
			return err
		}
		if r.Exposed && r.present() {
			_ = publishIfAbandoned(ctx, c, r) // a worktree that cannot be read must not hide the others
		}
	}
	return nil
}

// publishIfAbandoned does what an agent that was killed could not do as it left.
func publishIfAbandoned(ctx context.Context, c *checkout, r *record) error {
	// Whoever makes a worktree holds this lock until it is marked as in use.
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	release, free := r.reserve()
	defer release()
	unlock()
	if r.reload(); !free || !r.Exposed || !r.present() {
		return nil
	}
	w, err := capture(ctx, c, r, true)
	if err != nil {
		return err
	}
	return publish(ctx, c, r, w)
}

// runOnce is best effort: a failure here shows again in the work that follows.
func (rec *recovery) runOnce(ctx context.Context) {
	rec.once.Do(func() {
		if !rec.registry.hasWorktrees() {
			return
		}
		if c, err := rec.workspace.openCheckout(ctx); err == nil {
			_ = rec.run(ctx, c)
		}
	})
}

// relink leads a worktree back to its repository if that has moved, so that git works in it again.
// `git worktree repair` would do the same to the user's own worktrees, which may belong to a copy at the old place.
func (c *checkout) relink(r *record) error {
	gitDir := c.gitDirOf(r)
	if gitDir == "" || r.GitDir == "" || gitDir == r.GitDir {
		return nil
	}
	if err := files.Replace(filepath.Join(r.Path, ".git"), []byte("gitdir: "+gitDir+"\n"), 0o644); err != nil {
		return err
	}
	r.Checkout, r.CheckoutGitDir, r.GitDir, r.CommonDir = c.top, c.gitDir, gitDir, c.commonDir
	return r.save()
}
