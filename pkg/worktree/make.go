package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/pool"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// newRecord describes a worktree that starts from a snapshot.
func (s *Set) newRecord(name, label string, why purpose, shot *snapshot) *record {
	return &record{
		Name: name, Label: label, Purpose: why, Path: filepath.Join(s.treesDir(), name),
		Base: shot.commit, Head: shot.head, EarlierBranches: shot.branches, file: s.recordFile(name),
	}
}

// numbered gives the first of name, name-2, name-3 and so on that is free.
func numbered(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

// unusedName gives a name that none of the owner's worktrees has had.
func (s *Set) unusedName(name string) string {
	return numbered(name, func(name string) bool {
		return fspath.Exists(s.recordFile(name)) || fspath.Exists(filepath.Join(s.treesDir(), name))
	})
}

// make gives r a worktree whose files are content, a commit or a tree, and marks it as in use until leave is
// called. The files are complete before git hears of them, so no one ever sees half a checkout.
func (s *Set) make(ctx context.Context, c *checkout, shot *snapshot, r *record, content string) (leave disk.Unlock, err error) {
	spare, err := s.pool.Get(ctx, c.git, c.gitDir, content)
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = os.Remove(spare.Index())
		if os.Remove(spare.Dir) != nil {
			s.scratch.Delete(spare.Dir)
		}
	}()
	supply := untracked.Supply{Checkout: c.top, Ignored: shot.ignored, Files: spare.Files(), Worktree: r.Path}
	inventory, err := supply.Run(ctx, c.git)
	if err != nil {
		return nil, err
	}
	r.Checkout, r.CommonDir, r.Packages = c.top, c.commonDir, inventory.Packages
	unlock, err := c.lockList(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// From here it takes milliseconds, so it is not cancelled.
	ctx = context.WithoutCancel(ctx)
	if err := s.register(ctx, c, r, spare, inventory); err != nil {
		return nil, err
	}
	return r.use(ctx)
}

// register turns checked-out files into a worktree. It needs the list locked.
func (s *Set) register(ctx context.Context, c *checkout, r *record, spare pool.Spare, inventory untracked.Inventory) (err error) {
	if fspath.Exists(r.Path) {
		return fmt.Errorf("%s is in the way of a new worktree", r.Path)
	}
	c.unregister(r) // git still lists a worktree whose folder was deleted

	add := []string{"worktree", "add", "--quiet", "--no-checkout"}
	switch {
	case r.Saved.Head != "":
		add = append(add, "--detach", "--", r.Path, r.Saved.Head)
	case r.Purpose == forTest:
		add = append(add, "--detach", "--", r.Path, r.Base)
	default:
		r.Branch = numbered(s.branchFor(r.Name), func(branch string) bool {
			tip, _ := resolve(ctx, c.git, "refs/heads/"+branch)
			return tip != ""
		})
		add = append(add, "--no-track", "-b", r.Branch, "--", r.Path, r.Base)
	}
	r.Unsettled = true
	if err := errors.Join(r.save(), disk.WriteJSON(r.inventoryFile(), inventory)); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.Unsettled = true
			err = errors.Join(err, s.settle(ctx, c, r))
		}
	}()
	if _, err := c.git.Run(ctx, add...); err != nil {
		return err
	}
	r.GitDir = c.gitDirOf(r)
	if r.GitDir == "" {
		return fmt.Errorf("git does not list the worktree %s that it has just made", r.Path)
	}
	if err := errors.Join(
		disk.Copy(spare.Index(), filepath.Join(r.GitDir, "index")),
		os.Rename(filepath.Join(r.Path, ".git"), filepath.Join(spare.Files(), ".git")),
		os.Remove(r.Path),
		os.Rename(spare.Files(), r.Path),
		os.MkdirAll(s.root(r), 0o777), // a workspace with no tracked file has no twin yet
	); err != nil {
		return err
	}
	r.Unsettled = false
	return r.save()
}
