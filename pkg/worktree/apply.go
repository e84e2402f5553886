package worktree

import (
	"context"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/plaintext"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// ApplyOptions may all be left empty.
type ApplyOptions struct {
	// Approve is given the absolute paths that would change. An error stops the apply.
	Approve func(ctx context.Context, paths []string) error
	// Test runs in the workspace's twin in a worktree that has the combined result. Only exit code 0 lets the apply go on.
	Test func(ctx context.Context, root string) (*changesv1.TestResult, error)
	// Commit commits the changes, and none of the user's own edits. Branch does so on a new branch, and switches to it.
	Commit          bool
	Branch, Message string
	// Resolve prepares a resolution if there are conflicts.
	Resolve bool

	// Trusted lets a commit run the repository's own programs: its hooks, and what it names for signing.
	// Without it, hooks that check a commit stop the apply. NoVerify skips all hooks.
	Trusted, NoVerify bool
	// RunHook runs a program in dir, on behalf of the workspace or its twin, root. It is needed with Trusted.
	RunHook func(ctx context.Context, root, dir string, argv []string) (*changesv1.TestResult, error)
}

func (o ApplyOptions) commits() bool { return o.Commit || o.Branch != "" }

// Apply merges the named changes, or all that are ready, into the checkout, and removes their worktrees.
// It changes all files or none, even if the process is killed.
func (v Review) Apply(ctx context.Context, names []string, options ApplyOptions) (*changesv1.ApplyOutcome, error) {
	c, selected, err := v.load(ctx, names)
	if err != nil || c == nil {
		return &changesv1.ApplyOutcome{}, err
	}
	var held reservation
	defer held.release()
	a := &application{set: v.Set, checkout: c, options: options}
	others, err := a.choose(ctx, selected, len(names) > 0, &held)
	if err != nil {
		return nil, err
	}
	earlier := v.Set.setAsideFolders()
	outcome, err := a.run(ctx)
	if err != nil {
		return nil, err
	}
	if succeeded := len(outcome.Conflicts) == 0 && outcome.GetTest().GetExitCode() == 0; succeeded {
		others = a.clearRedundant(ctx, others)
	}
	outcome.SetAside = slices.DeleteFunc(v.Set.setAsideFolders(), func(folder string) bool { return slices.Contains(earlier, folder) })
	outcome.Skipped, err = describeAll(ctx, c, others, nil)
	return outcome, err
}

// application is one attempt to apply some changes.
type application struct {
	set      *Set
	checkout *checkout
	options  ApplyOptions
	changes  []*change
	// keepWorktrees is for a script, which may go on working in them.
	keepWorktrees bool
	// paths holds the files of each change, by its name. It is nil for a script's apply, which is the run's own write.
	paths map[string][]string
	// verdict is nil unless git's hooks have passed the commit.
	verdict *verdict
}

// choose picks the changes to apply, and gives the open ones that it passes over.
func (a *application) choose(ctx context.Context, selected []*change, named bool, held *reservation) (others []*change, err error) {
	var reserved, parts []*change
	for _, ch := range selected {
		switch {
		case named && ch.Outcome == discarded && len(selected) == 1:
			return nil, fmt.Errorf("the changes of %s were discarded", plaintext.Quote(ch.label()))
		case !ch.open():
		case held.take(ch):
			reserved = append(reserved, ch)
		case ch.state == Working && named:
			return nil, errInUse(ch)
		case ch.state == Working:
			others = append(others, ch)
		}
	}
	if err := captureAll(ctx, a.checkout, slices.Concat(reserved, others)); err != nil {
		return nil, err
	}
	for _, ch := range reserved {
		switch {
		case named && ch.work == nil:
			return nil, fmt.Errorf("cannot apply %s: %w; a resume runs its agent again", plaintext.Quote(ch.label()), errLost)
		case named && len(ch.unresolved()) > 0:
			return nil, fmt.Errorf("%s still has conflict markers in %s", ch.Path, plaintext.List(ch.unresolved(), 10))
		case (named || ch.state == Ready) && !ch.isEmpty():
			a.changes, parts = append(a.changes, ch), append(parts, ch.allParts()...)
		default:
			others = append(others, ch)
		}
	}
	for _, part := range parts {
		if !slices.Contains(reserved, part) && !held.take(part) {
			return nil, errInUse(part)
		}
		reserved = append(reserved, part)
	}
	isPart := func(ch *change) bool { return slices.Contains(parts, ch) }
	a.changes = slices.DeleteFunc(a.changes, isPart)
	if err := captureAll(ctx, a.checkout, parts); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(others, isPart), a.checkPartsUnchanged()
}

func (a *application) run(ctx context.Context) (*changesv1.ApplyOutcome, error) {
	outcome := &changesv1.ApplyOutcome{}
	if len(a.changes) == 0 {
		return outcome, nil
	}
	hooks, err := a.findHooks(ctx)
	if err != nil {
		return nil, err
	}
	// Asking, hooks and tests take long, so they look at a trial, with the checkout unlocked.
	var approved []string
	checked := len(hooks.checks()) > 0
	if a.options.Approve != nil || a.options.Test != nil || checked {
		_, shot, err := a.set.snapshots.shared(ctx)
		if err != nil {
			return nil, err
		}
		trial, err := a.combine(ctx, shot)
		if err != nil || len(trial.conflicts) > 0 {
			return a.conflicted(ctx, trial, err)
		}
		if approved = trial.paths(a.checkout); a.options.Approve != nil && len(approved) > 0 {
			if err := a.options.Approve(ctx, approved); err != nil {
				return nil, err
			}
		}
		if checked {
			if a.verdict, err = a.runChecks(ctx, trial, hooks); err != nil {
				return nil, err
			}
			// The test must see what the hooks edited.
			if a.verdict.editedTree != a.verdict.tree {
				if trial, err = a.combine(ctx, shot); err != nil || len(trial.conflicts) > 0 {
					return a.conflicted(ctx, trial, err)
				}
			}
		}
		if outcome.Test, err = a.test(ctx, trial); err != nil || outcome.Test.GetExitCode() != 0 {
			return outcome, err
		}
	}
	described, err := describeAll(ctx, a.checkout, a.changes, nil)
	if err != nil {
		return nil, err
	}
	if !a.keepWorktrees {
		a.paths = pathsByName(described)
	}
	result, err := a.land(ctx, approved, outcome)
	if err != nil || len(result.conflicts) > 0 {
		return a.conflicted(ctx, result, err)
	}
	for _, ch := range described {
		ch.State = Applied
	}
	outcome.Applied = described
	if outcome.Commit != "" && hooks[postCommit] != "" {
		_ = a.runHook(ctx, a.set.workspace.dir, a.checkout.top, hooks[postCommit]) // as in git, it cannot undo the commit
	}
	return outcome, nil
}

// land combines the changes with the checkout as it is now, and writes the result unless it has conflicts.
func (a *application) land(ctx context.Context, approved []string, outcome *changesv1.ApplyOutcome) (*combination, error) {
	unlock, err := a.set.intents.lockFiles(ctx, a.checkout)
	if err != nil {
		return nil, err
	}
	defer unlock()
	shot, err := a.set.snapshots.take(ctx, a.checkout)
	if err != nil {
		return nil, err
	}
	result, err := a.combine(ctx, shot)
	if err != nil || len(result.conflicts) > 0 {
		return result, err
	}
	if a.options.Approve != nil {
		for _, path := range result.paths(a.checkout) {
			if _, found := slices.BinarySearch(approved, path); !found {
				return nil, fmt.Errorf("the checkout changed while the apply waited, and %s would now change too", path)
			}
		}
	}
	if result.commit.Tree != "" {
		if result.commit.ID, err = a.commitAsUser(ctx, result.commit); err != nil {
			return nil, err
		}
	}
	if outcome.SetAside, err = result.setAside(ctx); err != nil {
		return nil, err
	}
	outcome.Commit = result.commit.ID
	return result, a.write(ctx, result)
}

func (a *application) conflicted(ctx context.Context, result *combination, err error) (*changesv1.ApplyOutcome, error) {
	if err != nil {
		return nil, err
	}
	outcome := &changesv1.ApplyOutcome{Conflicts: result.conflicts}
	if a.options.Resolve {
		outcome.Resolution, err = a.prepareResolution(ctx, result)
	}
	return outcome, err
}

// clearRedundant removes the worktrees that hold nothing that the checkout lacks, and gives the rest.
func (a *application) clearRedundant(ctx context.Context, others []*change) (rest []*change) {
	var shot *snapshot
	for _, ch := range others {
		if ch.state == Working || ch.work == nil {
			rest = append(rest, ch)
			continue
		}
		how := unchanged
		if !ch.isEmpty() {
			if how = applied; shot == nil {
				_, shot, _ = a.set.snapshots.shared(ctx)
			}
		}
		redundant := ch.isEmpty() || shot != nil && ch.state != Lost && a.checkout.contains(ctx, shot, ch.work)
		if !redundant || a.set.remover.end(ctx, a.checkout, ch.record, ch.work, how) != nil {
			rest = append(rest, ch)
		}
	}
	return rest
}
