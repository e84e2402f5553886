package worktree

import (
	"context"

	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

func (a *application) test(ctx context.Context, trial *combination) (result *changesv1.TestResult, err error) {
	if a.options.Test == nil {
		return nil, nil
	}
	r := a.newTrialRecord(trial)
	err = a.inWorktree(ctx, trial, r, trial.tree, func() (err error) {
		result, err = a.options.Test(ctx, a.set.workspace.twinIn(r))
		return err
	})
	return result, err
}

func (a *application) newTrialRecord(trial *combination) *record {
	return a.set.registry.newRecord(a.set.registry.unusedName("test"), "", forTest, trial.snapshot)
}

// inWorktree gives r a worktree with a tree staged in it, for as long as use takes.
func (a *application) inWorktree(ctx context.Context, trial *combination, r *record, tree string, use func() error) error {
	unlock, err := a.set.maker.make(ctx, a.checkout, trial.snapshot, r, tree)
	if err != nil {
		return err
	}
	defer unlock()
	// If this fails, the next command removes the worktree.
	defer func() { _ = a.set.remover.end(context.WithoutCancel(ctx), a.checkout, r, nil, discarded) }()
	if err := trial.copyUntracked(r.Path); err != nil {
		return err
	}
	return use()
}
