package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/orphan"
	"github.com/skein/skein/pkg/worktree/internal/swap"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// intentLog makes an apply all or nothing, even across a crash.
type intentLog struct {
	home    string
	remover *remover
}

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
	// Paths are the files that it changes.
	Paths []string
	// Keep leaves the worktree, to be measured from now on against Tree and the Untracked files.
	Keep      bool
	Tree      string
	Untracked []untracked.File
}

func (in *intent) save() error { return disk.WriteJSON(in.file, in) }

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
		err := orphan.Run(ctx, c.git, gitInputIn(in.Files.Stage), "", "update-ref", "-m", "skein apply", commit.ref(), commit.ID, expected)
		if err != nil {
			return err
		}
	}
	in.Done = true
	return in.save()
}

// fileFor is one for each checkout, whichever run or session applies to it.
func (l *intentLog) fileFor(c *checkout) string {
	return filepath.Join(l.home, recordsFolder, fmt.Sprintf("apply-%.8x.json", sha256.Sum256([]byte(c.top))))
}

// lockFiles keeps other applies and snapshots away from the checkout, and settles an apply that a crash cut off.
func (l *intentLog) lockFiles(ctx context.Context, c *checkout) (disk.Unlock, error) {
	unlock, err := disk.Lock(ctx, c.top)
	if err != nil {
		return nil, err
	}
	cutOff := &intent{file: l.fileFor(c)}
	if err = disk.ReadJSON(cutOff.file, cutOff); errors.Is(err, fs.ErrNotExist) {
		return unlock, nil
	}
	if err == nil {
		err = orphan.Await(ctx, gitInputIn(cutOff.Files.Stage))
	}
	if err == nil {
		err = l.conclude(context.WithoutCancel(ctx), c, cutOff, nil)
	}
	if err != nil {
		unlock()
		return nil, fmt.Errorf("settle an apply that was cut off: %w", err)
	}
	return unlock, nil
}

// conclude finishes an apply that has taken effect, or undoes one that has not. Each of its steps can be
// repeated. works holds the work of each record's file, where that is already known.
func (l *intentLog) conclude(ctx context.Context, c *checkout, in *intent, works map[string]*work) error {
	tookEffect := in.Done || in.Commit.ID != "" && c.isAncestor(ctx, in.Commit.ID, in.Commit.ref())
	if !tookEffect {
		if err := in.Files.Undo(); err != nil {
			return fmt.Errorf("put the old files back from %s: %w", in.Files.Stage, err)
		}
	} else {
		if err := c.finishCommit(ctx, in.Commit, in.Files.Stage); err != nil {
			return fmt.Errorf("the changes are committed, and the rest will be finished when they are next read: %w", err)
		}
		for _, change := range in.Changes {
			if err := l.markApplied(ctx, c, change, works[change.Record]); err != nil {
				return fmt.Errorf("the changes are applied, and will be cleared away when they are next read: %w", err)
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
func (c *checkout) finishCommit(ctx context.Context, commit plannedCommit, stage string) error {
	if commit.ID == "" {
		return nil
	}
	head, err := resolve(ctx, c.git, "HEAD")
	switch {
	case err != nil:
		return err
	case commit.NewBranch != "" && head == commit.Parent:
		if err := orphan.Run(ctx, c.git, gitInputIn(stage), "", "symbolic-ref", "-m", "skein apply", "HEAD", commit.ref()); err != nil {
			return err
		}
	case head != commit.ID:
		return nil
	}
	if err := orphan.Run(ctx, c.git, gitInputIn(stage), string(commit.Stage), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	// This only saves the next git command some reading.
	_ = orphan.Run(ctx, c.git, gitInputIn(stage), "", "update-index", "-q", "--refresh")
	return nil
}

func (l *intentLog) markApplied(ctx context.Context, c *checkout, change appliedChange, w *work) error {
	r, err := readRecord(change.Record)
	if r == nil || !r.open() {
		return err
	}
	r.noteApplied(c, change.Paths)
	if w == nil && !change.Keep {
		// During a test or after a crash, someone may have gone on working in it.
		w, _ = capture(ctx, c, r, false)
		change.Keep = w != nil && w.tree != change.Tree
	}
	// A worktree whose leftovers cannot be saved stays too.
	if !change.Keep && w.saveLeftovers(ctx, c, r) == nil {
		return l.remover.end(ctx, c, r, w, applied)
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
