package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/pkg/plaintext"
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

// MadeUp gives a dry run's answer to worktree(), which makes nothing.
func (s *Set) MadeUp(name string) *runnerv1.Worktree {
	return &runnerv1.Worktree{Path: filepath.Join(s.treesDir(), name), Branch: s.branchFor(name)}
}

// Release is for a script that has ended for good. It removes the worktrees that it held, or that were
// made again for its calls, if they have nothing left to apply.
func (s *Set) Release(ctx context.Context) error {
	records, err := s.records()
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, r := range records {
		if r.present() && (r.AppliedTree != "" || r.Purpose == forScript && !r.hadChanges()) {
			group.Go(func() error { return s.release(ctx, r) })
		}
	}
	return group.Wait()
}

// Kept counts the worktrees that had changes when their last agent left. It starts no process.
func (s *Set) Kept() (count int32) {
	records, _ := s.records() // a failure shows when the changes are read
	for _, r := range records {
		if r.open() && r.hadChanges() {
			count++
		}
	}
	return count
}

func (s *Set) release(ctx context.Context, r *record) error {
	unlock, free := r.reserve()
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
	return s.heldChanges(ctx, root, nil)
}

// HeldPatch gives those changes as a diff for a person to approve. What is too long to show, it says is missing.
func (s *Set) HeldPatch(ctx context.Context, root string) string {
	files, err := s.heldChanges(ctx, root, newPatchBudget(maxApprovalBytes))
	if err != nil {
		return "The diff cannot be shown: " + plaintext.Valid(err.Error())
	}
	var patch strings.Builder
	var omitted []string
	for _, file := range files {
		if patch.WriteString(file.Patch); file.PatchOmitted {
			omitted = append(omitted, file.Path)
		}
	}
	if len(omitted) > 0 {
		return fmt.Sprintf("Not shown here, but by `skein diff %s`: %s\n%s", s.owner, plaintext.List(omitted, 50), &patch)
	}
	return patch.String()
}

func (s *Set) heldChanges(ctx context.Context, root string, patches *patchBudget) ([]*changesv1.FileChange, error) {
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
	return c.files(ctx, r, w, patches)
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
