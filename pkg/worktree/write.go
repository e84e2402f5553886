package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/swap"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// intent is an apply that is under way. It is stored before the first file changes, so that after a crash
// the next command can finish the apply if it has taken effect, and undo it otherwise.
type intent struct {
	Files  swap.Plan
	Commit plannedCommit
	// Done is set once the apply has taken effect. With a commit, that is as soon as the branch has it.
	Done    bool
	Changes []appliedChange

	file string
}

type appliedChange struct {
	Record string
	// Keep leaves the worktree, to be measured from now on against Tree and the Untracked files.
	Keep      bool
	Tree      string
	Untracked []untracked.File
}

// intentFile is one for each checkout, whichever run or session applies to it.
func (s *Set) intentFile(c *checkout) string {
	return filepath.Join(s.home, recordsFolder, fmt.Sprintf("apply-%.8x.json", sha256.Sum256([]byte(c.top))))
}

// lockFiles keeps other applies and snapshots away from the checkout, and settles an apply that a crash cut off.
func (s *Set) lockFiles(ctx context.Context, c *checkout) (disk.Unlock, error) {
	unlock, err := disk.Lock(ctx, c.top)
	if err != nil {
		return nil, err
	}
	cutOff := &intent{file: s.intentFile(c)}
	if err = disk.ReadJSON(cutOff.file, cutOff); errors.Is(err, fs.ErrNotExist) {
		return unlock, nil
	}
	if err == nil {
		err = s.conclude(context.WithoutCancel(ctx), c, cutOff, nil)
	}
	if err != nil {
		unlock()
		return nil, fmt.Errorf("settle an apply that was cut off: %w", err)
	}
	return unlock, nil
}

// write changes the checkout. It needs the checkout's files locked.
func (a *application) write(ctx context.Context, result *combination) error {
	s, c := a.set, a.checkout
	in := &intent{Files: swap.Plan{Top: c.top, Stage: c.stageDir()}, Commit: result.commit, file: s.intentFile(c)}
	works := map[string]*work{}
	for _, ch := range a.withParts() {
		if a.options.Test == nil { // a test takes long enough for someone to edit the worktree, so it is read again
			works[ch.file] = ch.work
		}
		entry := appliedChange{Record: ch.file, Keep: a.keepWorktrees, Tree: ch.work.tree}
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
	return errors.Join(err, s.conclude(ctx, c, in, works))
}

func (in *intent) save() error { return disk.WriteJSON(in.file, in) }

// stageDir is out of sight, and on the file system of the checkout's files.
func (c *checkout) stageDir() string {
	var top, gitDir syscall.Stat_t
	if syscall.Stat(c.top, &top) == nil && syscall.Stat(c.gitDir, &gitDir) == nil && top.Dev == gitDir.Dev {
		return filepath.Join(c.gitDir, "skein-apply")
	}
	return filepath.Join(c.top, ".skein-apply")
}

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
		git, remove, err := a.set.temporaryIndex(ctx, a.checkout.git, "")
		if err != nil {
			return err
		}
		defer remove()
		if _, err := git.Run(ctx, "read-tree", result.tree); err != nil {
			return err
		}
		if _, err := git.Feed(ctx, nulTerminated(written), "checkout-index", "-z", "--stdin", "--prefix="+plan.Staged("")+"/"); err != nil {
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

func (in *intent) carryOut(ctx context.Context, c *checkout) error {
	if err := in.save(); err != nil {
		return err
	}
	if err := in.Files.Do(); err != nil {
		return err
	}
	if commit := in.Commit; commit.ID != "" {
		expected := commit.Parent
		if commit.NewBranch != "" {
			expected = ""
		}
		if _, err := c.git.Run(ctx, "update-ref", "-m", "skein apply", commit.ref(), commit.ID, expected); err != nil {
			return err
		}
	}
	in.Done = true
	return in.save()
}

// conclude finishes an apply that has taken effect, or undoes one that has not. Each of its steps can be
// repeated. works holds the work of each record's file, where that is already known.
func (s *Set) conclude(ctx context.Context, c *checkout, in *intent, works map[string]*work) error {
	tookEffect := in.Done || in.Commit.ID != "" && c.isAncestor(ctx, in.Commit.ID, in.Commit.ref())
	if !tookEffect {
		if err := in.Files.Undo(); err != nil {
			return fmt.Errorf("put the old files back from %s: %w", in.Files.Stage, err)
		}
	} else {
		if err := c.finishCommit(ctx, in.Commit); err != nil {
			return fmt.Errorf("the changes are committed, and the next skein diff or apply will finish the rest: %w", err)
		}
		for _, change := range in.Changes {
			if err := s.markApplied(ctx, c, change, works[change.Record]); err != nil {
				return fmt.Errorf("the changes are applied, and the next skein diff or apply will clear them away: %w", err)
			}
		}
	}
	if err := os.RemoveAll(in.Files.Stage); err != nil {
		return err
	}
	if err := os.Remove(in.file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// finishCommit switches to the new branch and updates the index, unless the user has moved on since a crash.
func (c *checkout) finishCommit(ctx context.Context, commit plannedCommit) error {
	if commit.ID == "" {
		return nil
	}
	head, err := resolve(ctx, c.git, "HEAD")
	switch {
	case err != nil:
		return err
	case commit.NewBranch != "" && head == commit.Parent:
		if _, err := c.git.Run(ctx, "symbolic-ref", "-m", "skein apply", "HEAD", commit.ref()); err != nil {
			return err
		}
	case head != commit.ID:
		return nil
	}
	if _, err := c.git.Feed(ctx, string(commit.Stage), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, _ = c.git.Run(ctx, "update-index", "-q", "--refresh") // only saves the next git command some reading
	return nil
}

func (s *Set) markApplied(ctx context.Context, c *checkout, change appliedChange, w *work) error {
	r, err := readRecord(change.Record)
	if r == nil || !r.open() {
		return err
	}
	if w == nil && !change.Keep {
		// During a test or after a crash, someone may have gone on working in it.
		w, _ = s.capture(ctx, c, r, false)
		change.Keep = w != nil && w.tree != change.Tree
	}
	if !change.Keep {
		return s.end(ctx, c, r, w, applied)
	}
	inventory, err := r.inventory()
	if err != nil {
		return err
	}
	for _, file := range change.Untracked {
		inventory.Note(r.Path, file.Path, file.Ignored)
	}
	r.AppliedTree, r.Saved.Untracked = change.Tree, false
	return errors.Join(disk.WriteJSON(r.inventoryFile(), inventory), r.save())
}
