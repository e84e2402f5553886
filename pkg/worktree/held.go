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

// Held is the worktrees that a script holds as values. Its methods name one by the folder that Make gave.
type Held struct{ set *Set }

// Make makes a worktree for a script's worktree() call, and gives the workspace's twin in it.
// It stays until Release, even if it is unchanged or applied.
func (h Held) Make(ctx context.Context, name, label string) (root string, tree *runnerv1.Worktree, err error) {
	h.set.recovery.runOnce(ctx)
	r, unlock, err := h.set.maker.makeNamed(ctx, name, label, forScript)
	if err != nil {
		return "", nil, err
	}
	visit := &Visit{set: h.set, record: r, unlock: unlock}
	if r.holdsUsersEdits() {
		_, err = visit.Leave(ctx) // this takes them off the branch
	} else {
		visit.Abandon()
	}
	return h.set.workspace.twinIn(r), r.proto(), err
}

// MadeUp gives a dry run's answer to worktree(), which makes nothing.
func (h Held) MadeUp(name string) *runnerv1.Worktree {
	return &runnerv1.Worktree{Path: filepath.Join(h.set.registry.treesDir(), name), Branch: h.set.registry.branchFor(name)}
}

// Release is for a script that has ended for good. It removes the worktrees that it held, or that were
// made again for its calls, if they have nothing left to apply.
func (h Held) Release(ctx context.Context) error {
	records, err := h.set.registry.records()
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, r := range records {
		if r.present() && (r.AppliedTree != "" || r.Purpose == forScript && !r.hadChanges()) {
			group.Go(func() error { return h.release(ctx, r) })
		}
	}
	return group.Wait()
}

func (h Held) release(ctx context.Context, r *record) error {
	unlock, free := r.reserve()
	defer unlock()
	if !free {
		return nil
	}
	c, err := h.set.workspace.openCheckout(ctx)
	if err != nil {
		return err
	}
	w, err := capture(ctx, c, r, true)
	switch {
	case err != nil:
		return err
	case w.nothing(r):
		return h.set.remover.end(ctx, c, r, w, unchanged)
	}
	return publish(ctx, c, r, w)
}

// recordAt gives the record of a script's worktree.
func (h Held) recordAt(root string) (*record, error) {
	r := recordAround(h.set.registry.home, root)
	if r == nil {
		return nil, fmt.Errorf("the worktree %s is gone", root)
	}
	return r, nil
}

// Changes gives what a script's worktree has that has not been applied.
func (h Held) Changes(ctx context.Context, root string) ([]*changesv1.FileChange, error) {
	return h.changes(ctx, root, nil)
}

// Patch gives those changes as a diff for a person to approve. What is too long to show, it says is missing.
func (h Held) Patch(ctx context.Context, root string) string {
	files, err := h.changes(ctx, root, newPatchBudget(maxApprovalBytes))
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
		return fmt.Sprintf("Too long to show here, but among the run's changes: %s\n%s", plaintext.List(omitted, 50), &patch)
	}
	return patch.String()
}

func (h Held) changes(ctx context.Context, root string, patches *patchBudget) ([]*changesv1.FileChange, error) {
	r, err := h.recordAt(root)
	if err != nil || !r.open() {
		return nil, err
	}
	c, err := h.set.workspace.openCheckout(ctx)
	if err != nil {
		return nil, err
	}
	w, err := capture(ctx, c, r, false)
	if err != nil {
		return nil, fmt.Errorf("read the changes in %s: %w", root, err)
	}
	held := &change{record: r, work: w}
	files, err := c.files(ctx, []*change{held}, patches)
	return files[held], err
}

// Apply applies a script's worktree, which stays. Its changes are from then on measured from what was applied.
func (h Held) Apply(ctx context.Context, root string, options ApplyOptions) (*changesv1.ApplyOutcome, error) {
	r, err := h.recordAt(root)
	switch {
	case err != nil:
		return nil, err
	case r.Outcome == discarded:
		return nil, fmt.Errorf("the worktree %s was discarded", root)
	case !r.open():
		return &changesv1.ApplyOutcome{}, nil
	}
	c, err := h.set.workspace.openCheckout(ctx)
	if err != nil {
		return nil, err
	}
	held := &change{record: r}
	if held.work, err = capture(ctx, c, r, false); err != nil {
		return nil, fmt.Errorf("read the changes in %s: %w", root, err)
	}
	a := &application{set: h.set, checkout: c, options: options, changes: []*change{held}, keepWorktrees: true}
	return a.run(ctx)
}
