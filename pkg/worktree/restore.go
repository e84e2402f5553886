package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// Restore is for a resume that is about to reuse a call that finished at some time, and whose work is in
// the worktree around dir. It brings that worktree back if it was deleted, and reports whether the result still
// holds. If not, the call must run again. Changes that were applied or discarded stay so, and their results hold.
func (s *Set) Restore(ctx context.Context, dir string, finished time.Time) (holds bool, err error) {
	dir = fspath.Abs(s.workspace, dir)
	if !fspath.Inside(s.treesDir(), dir) {
		return true, nil // it is not this owner's to answer for
	}
	s.tidyAfterCrash(ctx)
	r := recordAround(s.home, dir)
	if r == nil {
		return fspath.Exists(dir), nil
	}
	defer s.lockRecord(r)()
	switch {
	case r.Created.After(finished):
		return false, nil // another call has already found it lost
	case r.present() || !r.open():
		return true, nil
	case r.Saved.Untracked:
		return false, nil
	}
	c, shot, err := s.sharedSnapshot(ctx)
	if err != nil {
		return false, err
	}
	unlock, err := s.restore(ctx, c, shot, r)
	if err != nil {
		if errors.Is(err, errLost) {
			err = nil
		}
		return false, err
	}
	unlock()
	return true, nil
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
// the checkout. news is for an agent that remembers the old one.
func (s *Set) replace(ctx context.Context, r *record) (unlock disk.Unlock, news string, err error) {
	c, shot, err := s.sharedSnapshot(ctx)
	if err == nil && r.Unsettled {
		err = s.tidyOne(ctx, c, r)
	}
	if err != nil {
		return nil, "", err
	}
	old := *r
	if r.open() {
		unlock, err := s.restore(ctx, c, shot, r)
		if err == nil && old.Saved.Untracked {
			r.Created = time.Now() // results that speak of the ignored files no longer hold
			err = r.save()
		}
		if !errors.Is(err, errLost) {
			return unlock, "Your worktree was deleted, and has been restored from git. Files that git ignores, and your latest edits, may be missing.", err
		}
		if err := s.dropLost(ctx, c, r); err != nil {
			return nil, "", err
		}
	}
	*r = *s.newRecord(filepath.Base(old.Path), old.Label, old.Purpose, shot)
	switch old.Outcome {
	case applied:
		r.Created, r.AppliedTree = old.Created, shot.tree
		news = "Your earlier changes were applied to the checkout. Your worktree has been made anew from it."
	case unchanged:
		r.Created = old.Created
	default:
		news = "Your worktree was deleted, with your changes. You now work in a fresh one, " + s.root(r) + "."
	}
	unlock, err = s.make(ctx, c, shot, r, shot.commit)
	return unlock, news, err
}
