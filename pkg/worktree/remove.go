package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/orphan"
	"github.com/skein/skein/pkg/worktree/internal/pool"
)

// remover takes worktrees away, with their branches. The files of an unchanged one go to the pool.
type remover struct {
	pool    *pool.Pool
	scratch *pool.Scratch
}

// end gives a worktree its outcome, and removes it with its branches. w is its work, or nil if that is lost.
// Unless it is discarded, what commands left in its caches is set aside first.
func (rm *remover) end(ctx context.Context, c *checkout, r *record, w *work, how outcome) error {
	if how != discarded {
		if err := w.saveLeftovers(ctx, c, r); err != nil {
			return err
		}
	}
	reusable := w != nil && w.reusable(r)
	if reusable {
		// Git's status does not show empty folders, which the next agent must not find.
		_, err := w.git.Run(ctx, "clean", "--force", "-d", "--quiet")
		reusable = err == nil
	}
	var rewrites map[string]rewrite
	if w != nil {
		rewrites, _ = c.planRewrites(ctx, r, w) // a branch that cannot be rewritten is no reason to keep the folder
	}
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	if how == unchanged && r.AppliedTree != "" {
		how = applied
	}
	r.Outcome, r.Unsettled = how, true
	if w != nil && w.branchIsOurs {
		r.Saved.Tip = w.tip
	}
	if err := r.save(); err != nil {
		return err
	}
	if reusable {
		rm.recycle(ctx, r, w)
	}
	if err := rm.settle(ctx, c, r); err != nil {
		return err
	}
	for name, rewritten := range rewrites {
		c.moveBranch(ctx, name, rewritten.From, rewritten.To)
	}
	if w != nil && len(w.ownBranches) > 0 {
		c.deleteBranches(ctx, w.ownBranches...)
	}
	return nil
}

// endWithoutTrace removes an unchanged worktree that no result names, and its record too.
func (rm *remover) endWithoutTrace(ctx context.Context, c *checkout, r *record, w *work) error {
	if err := rm.end(ctx, c, r, w, unchanged); err != nil {
		return err
	}
	// The lock keeps the folder of records from going while a new record is written to it.
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r.forget()
	return nil
}

// dropLost removes what is left of a worktree whose work is lost. It gets no outcome, so a resume runs its agent again.
func dropLost(ctx context.Context, c *checkout, r *record) error {
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	c.unregister(r)
	if err := c.deleteRefs(ctx, r); err != nil {
		return err
	}
	r.forget()
	return nil
}

// recycle moves an unchanged worktree's files to the pool. If that fails they are deleted like any others.
func (rm *remover) recycle(ctx context.Context, r *record, w *work) {
	spare, err := rm.pool.Empty(ctx)
	if err != nil {
		return
	}
	spare.Content = r.Base
	if errors.Join(disk.Copy(filepath.Join(w.gitDir, "index"), spare.Index()), os.Rename(r.Path, spare.Files()), strip(spare, w)) != nil {
		rm.scratch.Delete(spare.Dir)
		return
	}
	rm.pool.Put(spare)
}

// strip moves all but the tracked files out of a spare's folder.
func strip(spare pool.Spare, w *work) error {
	for _, path := range slices.Concat([]string{".git"}, w.ignored, w.inventory.Packages, w.inventory.Submodules) {
		full := filepath.Join(spare.Files(), path)
		if fspath.Real(filepath.Dir(full)) != filepath.Dir(full) {
			continue
		}
		bin, err := os.MkdirTemp(spare.Dir, "stripped")
		if err != nil {
			return err
		}
		if err := os.Rename(full, filepath.Join(bin, "entry")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// A folder that ignores itself is listed entry by entry, and is now empty.
		for dir := filepath.Dir(full); dir != spare.Files() && os.Remove(dir) == nil; dir = filepath.Dir(dir) {
		}
	}
	return nil
}

// settle removes what there is of a worktree that has ended, or that was never finished. It needs the list locked.
func (rm *remover) settle(ctx context.Context, c *checkout, r *record) error {
	if fspath.Exists(r.Path) {
		bin, err := rm.scratch.Path(ctx)
		if err != nil {
			return err
		}
		if err := os.Rename(r.Path, bin); err != nil {
			return err
		}
		rm.scratch.Delete(bin)
	}
	if parent := filepath.Dir(r.Path); parent != rm.scratch.Parent {
		_ = os.Remove(parent) // only if empty
	}
	c.unregister(r)
	r.Unsettled = false
	if r.open() && r.Saved.Commit != "" {
		return r.save() // it was being restored, and can be again
	}
	if err := c.deleteRefs(ctx, r); err != nil {
		return err
	}
	if r.open() || r.Purpose == forTest {
		r.forget()
		return nil
	}
	_, _ = os.Remove(r.inventoryFile()), os.Remove(r.writtenFile())
	r.EarlierBranches = nil
	return r.save()
}

// unregister does for one worktree what `git worktree prune` does for all, the user's too.
func (c *checkout) unregister(r *record) {
	if dir := c.gitDirOf(r); dir != "" {
		_ = os.RemoveAll(dir)
		_ = os.Remove(filepath.Dir(dir)) // only if empty
	}
}

// deleteRefs leaves a branch that someone has moved on.
func (c *checkout) deleteRefs(ctx context.Context, r *record) error {
	if r.Branch == "" {
		return nil
	}
	tip, err := resolve(ctx, c.git, "refs/heads/"+r.Branch)
	if err != nil {
		return err
	}
	if tip != "" && (tip == r.Base || tip == r.Saved.Tip) {
		c.deleteBranches(ctx, r.Branch)
	}
	return c.deleteSavedRef(ctx, r)
}

func (c *checkout) deleteSavedRef(ctx context.Context, r *record) error {
	if r.Saved.Commit == "" {
		return nil
	}
	_, err := c.git.Run(ctx, "update-ref", "-d", r.savedRef())
	return err
}

// deleteBranches leaves one that is checked out somewhere, which git refuses to delete.
func (c *checkout) deleteBranches(ctx context.Context, names ...string) {
	_, _ = c.git.Run(ctx, append([]string{"branch", "--delete", "--force", "--"}, names...)...)
}

func (rm *remover) settleIfAbandoned(ctx context.Context, c *checkout, r *record) error {
	// A live process holds this lock for as long as it leaves a record unsettled.
	unlock, err := c.lockList(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if r, err = readRecord(r.file); r == nil {
		return err
	}
	if !r.Unsettled {
		release, abandoned := r.reserve()
		defer release()
		if r.Purpose != forTest || !abandoned {
			return nil
		}
	}
	if err := orphan.Await(ctx, r.gitInputFile()); err != nil {
		return err
	}
	return rm.settle(context.WithoutCancel(ctx), c, r)
}

func (rm *remover) removeIfMerged(ctx context.Context, c *checkout, shot *snapshot, r *record) (removed bool) {
	release, free := r.reserve()
	defer release()
	if !free {
		return false
	}
	w, err := capture(ctx, c, r, false)
	switch {
	case errors.Is(err, errLost):
		return rm.end(ctx, c, r, nil, discarded) == nil
	case err != nil:
		return false
	case c.contains(ctx, shot, w):
		return rm.end(ctx, c, r, w, applied) == nil
	}
	// From now on the user has only the folder and the branch, so the branch must be up to date.
	if !r.present() || publish(ctx, c, r, w) == nil && r.Saved.Tip != "" {
		_ = c.deleteSavedRef(ctx, r)
	}
	return false
}
