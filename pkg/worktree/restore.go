package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Intact is for a resume that is about to reuse a result that names a worktree. It reports whether the result
// still holds: the work is there, or Restore can bring it back, or it was applied or discarded, and stays so.
func (s *Set) Intact(ctx context.Context, tree *runnerv1.Worktree) (bool, error) {
	r := recordAround(s.home, tree.GetPath())
	switch {
	case r == nil:
		return fspath.Exists(tree.GetPath()), nil
	case r.present() || !r.open():
		return true, nil
	case r.Saved.Untracked:
		return false, nil
	}
	c, err := s.openCheckout(ctx)
	if err == nil {
		err = new(work).readSaved(ctx, c, r)
	}
	if errors.Is(err, errLost) {
		return false, nil
	}
	return err == nil, err
}

// Settled reports whether dir was in a worktree whose changes have been applied or discarded.
func (s *Set) Settled(dir string) bool {
	r := recordAround(s.home, dir)
	return r != nil && (r.Outcome == applied || r.Outcome == discarded)
}

// Restore makes an intact worktree again if its folder was deleted.
func (s *Set) Restore(ctx context.Context, tree *runnerv1.Worktree) error {
	s.tidyAfterCrash(ctx)
	r := recordAround(s.home, tree.GetPath())
	if r == nil {
		return nil
	}
	defer s.lockRecord(r)()
	if r.present() || !r.open() {
		return nil
	}
	unlock, _, err := s.replace(ctx, r, false)
	if err == nil {
		unlock()
	}
	return err
}

// restore makes a deleted worktree again from its saved commit.
func (s *Set) restore(ctx context.Context, c *checkout, shot *snapshot, r *record) (disk.Unlock, error) {
	w, err := s.capture(ctx, c, r, false)
	if err != nil {
		return nil, err
	}
	unlock, err := s.make(ctx, c, shot, r, r.Saved.Commit)
	if err != nil {
		return nil, err
	}
	// The branch may have been deleted too.
	if err := s.publish(ctx, c, r, w); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// replace puts a worktree where one is gone: the same if git still has its work, else one that starts from
// the checkout. Only the worktree's own agent may go on after a loss, and news is what to tell it.
func (s *Set) replace(ctx context.Context, r *record, own bool) (unlock disk.Unlock, news string, err error) {
	c, shot, err := s.sharedSnapshot(ctx)
	if err == nil && r.Unsettled {
		err = s.tidyOne(ctx, c, r)
	}
	if err != nil {
		return nil, "", err
	}
	old := *r
	if r.open() {
		if !own && r.Saved.Untracked {
			return nil, "", fmt.Errorf("the worktree %s was deleted, with files that git does not have", r.Path)
		}
		switch unlock, err := s.restore(ctx, c, shot, r); {
		case !errors.Is(err, errLost):
			return unlock, "Your worktree was deleted, and restored from git. Ignored files, and your latest edits, may be missing.", err
		case !own:
			return nil, "", fmt.Errorf("%s: %w", r.Path, err)
		}
		if err := s.dropLost(ctx, c, r); err != nil {
			return nil, "", err
		}
	}
	*r = *s.newRecord(filepath.Base(old.Path), old.Label, old.Purpose, shot)
	switch old.Outcome {
	case applied:
		r.AppliedTree = shot.tree
		news = "Your earlier changes were applied to the checkout. Your worktree has been made anew from it."
	case unchanged:
	default:
		news = "Your worktree was deleted, with your changes. You now work in a fresh one, " + s.root(r) + "."
	}
	unlock, err = s.make(ctx, c, shot, r, shot.commit)
	return unlock, news, err
}
