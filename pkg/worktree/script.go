package worktree

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/pkg/worktree/internal/disk"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Hold makes a worktree for a script's worktree() call, and gives the workspace's twin in it.
// It stays until Release, even if it is unchanged or applied.
func (s *Set) Hold(ctx context.Context, name, label string) (root string, tree *runnerv1.Worktree, err error) {
	s.tidyAfterCrash(ctx)
	r, unlock, err := s.makeNamed(ctx, name, label, forScript)
	if err != nil {
		return "", nil, err
	}
	unlock()
	return s.root(r), r.proto(), nil
}

// Release is for a script that has ended for good. It removes the worktrees that it held, or that were
// made again for its calls, if they have nothing left to apply.
func (s *Set) Release(ctx context.Context) error {
	records, err := s.records()
	var failures []error
	for _, r := range records {
		if r.present() && (r.Purpose == forScript || r.AppliedTree != "") {
			failures = append(failures, s.release(ctx, r))
		}
	}
	return errors.Join(err, errors.Join(failures...))
}

func (s *Set) release(ctx context.Context, r *record) error {
	unlock, free := disk.TryLock(r.Path)
	defer unlock()
	if !free {
		return nil
	}
	c, err := s.openCheckout(ctx)
	if err != nil {
		return err
	}
	w, err := s.capture(ctx, c, r, true)
	switch {
	case err != nil:
		return err
	case w.nothing(r):
		return s.end(ctx, c, r, w, unchanged)
	}
	return s.publish(ctx, c, r, w)
}

// heldAt gives the record of a script's worktree.
func (s *Set) heldAt(root string) (*record, error) {
	r := recordAround(s.home, root)
	if r == nil {
		return nil, fmt.Errorf("the worktree %s is gone", root)
	}
	return r, nil
}

// HeldChanges gives what a script's worktree has that has not been applied.
func (s *Set) HeldChanges(ctx context.Context, root string) ([]*changesv1.FileChange, error) {
	r, err := s.heldAt(root)
	if err != nil || !r.open() {
		return nil, err
	}
	c, err := s.openCheckout(ctx)
	if err != nil {
		return nil, err
	}
	w, err := s.capture(ctx, c, r, false)
	if err != nil {
		return nil, fmt.Errorf("read the changes in %s: %w", root, err)
	}
	return c.files(ctx, r, w, nil)
}

// ApplyHeld applies a script's worktree, which stays. Its changes are from then on measured from what was applied.
func (s *Set) ApplyHeld(ctx context.Context, root string, options ApplyOptions) (*changesv1.ApplyOutcome, error) {
	r, err := s.heldAt(root)
	switch {
	case err != nil:
		return nil, err
	case r.Outcome == discarded:
		return nil, fmt.Errorf("the worktree %s was discarded", root)
	case !r.open():
		return &changesv1.ApplyOutcome{}, nil
	}
	c, err := s.openCheckout(ctx)
	if err != nil {
		return nil, err
	}
	held := &change{record: r}
	if held.work, err = s.capture(ctx, c, r, false); err != nil {
		return nil, fmt.Errorf("read the changes in %s: %w", root, err)
	}
	return (&application{set: s, checkout: c, options: options, changes: []*change{held}, keepWorktrees: true}).run(ctx)
}
