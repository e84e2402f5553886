package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/orphan"
	"github.com/skein/skein/pkg/worktree/internal/swap"
)

// write changes the checkout. It needs the checkout's files locked.
func (a *application) write(ctx context.Context, result *combination) error {
	s, c := a.set, a.checkout
	in := &intent{Files: swap.Plan{Top: c.top, Stage: c.stageDir()}, Commit: result.commit, file: s.intents.fileFor(c)}
	works := map[string]*work{}
	for _, ch := range a.withParts() {
		// A test or a hook takes long enough for someone to edit the worktree, so it is then read again.
		if a.options.Test == nil && a.verdict == nil {
			works[ch.file] = ch.work
		}
		entry := appliedChange{Record: ch.file, Paths: a.paths[ch.Name], Keep: a.keepWorktrees, Tree: ch.work.tree}
		if a.keepWorktrees {
			entry.Untracked = ch.work.untracked
		}
		in.Changes = append(in.Changes, entry)
	}
	// The first save makes sure that the staged files are cleared away.
	err := in.save()
	if err == nil {
		err = a.stage(ctx, result, &in.Files)
	}
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		err = in.carryOut(ctx, c)
	}
	return errors.Join(err, s.intents.conclude(ctx, c, in, works))
}

// stageDir is out of sight, and on the file system of the checkout's files.
func (c *checkout) stageDir() string {
	var top, gitDir syscall.Stat_t
	if syscall.Stat(c.top, &top) == nil && syscall.Stat(c.gitDir, &gitDir) == nil && top.Dev == gitDir.Dev {
		return filepath.Join(c.gitDir, "skein-apply")
	}
	return filepath.Join(c.top, ".skein-apply")
}

func gitInputIn(stage string) string { return filepath.Join(stage, "git-input") }

// stage writes the new files beside the checkout, and plans the steps that put them in place.
func (a *application) stage(ctx context.Context, result *combination, plan *swap.Plan) error {
	if err := os.RemoveAll(plan.Stage); err != nil {
		return err
	}
	var written []string
	for _, e := range result.entries {
		if e.isFile() {
			written = append(written, e.path)
		} else if e.wasFile() {
			plan.Delete(e.path)
		}
	}
	if len(written) > 0 {
		git, remove, err := a.checkout.indexes.temporary(ctx, a.checkout.git, "")
		if err != nil {
			return err
		}
		defer remove()
		if _, err := git.Run(ctx, "read-tree", result.tree); err != nil {
			return err
		}
		err = orphan.Run(ctx, git, gitInputIn(plan.Stage), nulTerminated(written),
			"checkout-index", "-z", "--stdin", "--prefix="+plan.Staged("")+"/")
		if err != nil {
			return err
		}
	}
	for path, file := range result.untracked {
		if file.After == "" {
			plan.Delete(path)
			continue
		}
		if err := disk.Copy(file.source(), plan.Staged(path)); err != nil {
			return err
		}
		written = append(written, path)
	}
	for _, path := range written {
		if err := plan.Write(path); err != nil {
			return err
		}
	}
	return nil
}
