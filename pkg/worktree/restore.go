package worktree

import (
	"context"
	"errors"

	"github.com/skein/skein/pkg/fspath"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Intact is for a resume that is about to reuse a result that names a worktree. It reports whether the result
// still holds: the work is there, or Restore can bring it back, or it was applied or discarded, and stays so.
func (s *Set) Intact(ctx context.Context, tree *runnerv1.Worktree) (bool, error) {
	r := recordAround(s.registry.home, tree.GetPath())
	switch {
	case r == nil:
		return fspath.Exists(tree.GetPath()), nil
	case r.present() || !r.open():
		return true, nil
	case r.Saved.Untracked:
		return false, nil
	}
	c, err := s.workspace.openCheckout(ctx)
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
	r := recordAround(s.registry.home, dir)
	return r != nil && (r.Outcome == applied || r.Outcome == discarded)
}

// Restore makes an intact worktree again if its folder was deleted.
func (s *Set) Restore(ctx context.Context, tree *runnerv1.Worktree) error {
	s.recovery.runOnce(ctx)
	r := recordAround(s.registry.home, tree.GetPath())
	if r == nil {
		return nil
	}
	defer s.registry.lock(r)()
	if r.present() || !r.open() {
		return nil
	}
	unlock, _, err := s.maker.replace(ctx, r, false)
	if err == nil {
		unlock()
	}
	return err
}
