package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/orphan"
	"github.com/skein/skein/pkg/worktree/internal/pool"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// maker makes worktrees, and makes again those that were deleted.
type maker struct {
	registry  *registry
	workspace *workspace
	snapshots *snapshots
	remover   *remover
	pool      *pool.Pool
	scratch   *pool.Scratch
}

// make gives r a worktree whose files are content, a commit or a tree, and marks it as in use until leave is
// called. The files are complete before git hears of them, so no one ever sees half a checkout.
func (m *maker) make(ctx context.Context, c *checkout, shot *snapshot, r *record, content string) (leave disk.Unlock, err error) {
	spare, err := m.pool.Get(ctx, c.git, c.gitDir, content)
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = os.Remove(spare.Index())
		if os.Remove(spare.Dir) != nil {
			m.scratch.Delete(spare.Dir)
		}
	}()
	supply := untracked.Supply{Checkout: c.top, Ignored: shot.ignored, Files: spare.Files(), Worktree: r.Path}
	inventory, err := supply.Run(ctx, c.git)
	if err != nil {
		return nil, err
	}
	r.Checkout, r.CheckoutGitDir, r.CommonDir, r.Packages = c.top, c.gitDir, c.commonDir, inventory.Packages
	r.Exposed = r.holdsUsersEdits() && r.Purpose != forTest
	unlock, err := c.lockList(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// From here it takes milliseconds, so it is not cancelled.
	ctx = context.WithoutCancel(ctx)
	if err := m.register(ctx, c, r, spare, inventory); err != nil {
		return nil, err
	}
	return r.use(ctx)
}

// register turns checked-out files into a worktree. It needs the list locked.
func (m *maker) register(ctx context.Context, c *checkout, r *record, spare pool.Spare, inventory untracked.Inventory) (err error) {
	if fspath.Exists(r.Path) {
		return fmt.Errorf("%s is in the way of a new worktree", r.Path)
	}
	c.unregister(r) // git still lists a worktree whose folder was deleted

	add := []string{"worktree", "add", "--quiet", "--no-checkout"}
	switch {
	case r.Saved.Head != "":
		add = append(add, "--detach", "--", r.Path, r.Saved.Head)
	case r.Purpose == forTest && r.Branch != "":
		add = append(add, "--no-track", "-b", r.Branch, "--", r.Path, r.Base)
	case r.Purpose == forTest:
		add = append(add, "--detach", "--", r.Path, r.Base)
	default:
		r.Branch = numbered(m.registry.branchFor(r.Name), func(branch string) bool {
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
			err = errors.Join(err, m.remover.settle(ctx, c, r))
		}
	}()
	if err := orphan.Run(ctx, c.git, r.gitInputFile(), "", add...); err != nil {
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
		os.MkdirAll(m.workspace.twinIn(r), 0o777), // a workspace with no tracked file has no twin yet
	); err != nil {
		return err
	}
	r.Unsettled = false
	return r.save()
}

func (m *maker) makeNamed(ctx context.Context, name, label string, why purpose) (*record, disk.Unlock, error) {
	c, shot, err := m.snapshots.shared(ctx)
	if err != nil {
		return nil, nil, err
	}
	m.freeName(ctx, c, name)
	r := m.registry.newRecord(m.registry.unusedName(name), label, why, shot)
	unlock, err := m.make(ctx, c, shot, r, shot.commit)
	return r, unlock, err
}

// freeName removes an earlier worktree of that name if it holds nothing. A crash can come between
// making a worktree and journaling it.
func (m *maker) freeName(ctx context.Context, c *checkout, name string) {
	r, _ := readRecord(m.registry.recordFile(name))
	if r == nil || !r.open() {
		return
	}
	switch w, err := capture(ctx, c, r, false); {
	case errors.Is(err, errLost):
		_ = dropLost(ctx, c, r)
	case err == nil && w.nothing(r):
		_ = m.remover.endWithoutTrace(ctx, c, r, w)
	}
}

// restore makes a deleted worktree again from its saved commit.
func (m *maker) restore(ctx context.Context, c *checkout, shot *snapshot, r *record) (disk.Unlock, error) {
	w, err := capture(ctx, c, r, false)
	if err != nil {
		return nil, err
	}
	unlock, err := m.make(ctx, c, shot, r, r.Saved.Commit)
	if err != nil {
		return nil, err
	}
	// The branch may have been deleted too.
	if err := publish(ctx, c, r, w); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// replace puts a worktree where one is gone: the same if git still has its work, else one that starts from
// the checkout. Only the worktree's own agent may go on after a loss, and news is what to tell it.
func (m *maker) replace(ctx context.Context, r *record, own bool) (unlock disk.Unlock, news string, err error) {
	c, shot, err := m.snapshots.shared(ctx)
	if err == nil && r.Unsettled {
		err = m.remover.settleIfAbandoned(ctx, c, r)
	}
	if err != nil {
		return nil, "", err
	}
	old := *r
	if r.open() {
		if !own && r.Saved.Untracked {
			return nil, "", fmt.Errorf("the worktree %s was deleted, with files that git does not have", r.Path)
		}
		switch unlock, err := m.restore(ctx, c, shot, r); {
		case !errors.Is(err, errLost):
			return unlock, "Your worktree was deleted, and restored from git. Ignored files, and your latest edits, may be missing.", err
		case !own:
			return nil, "", fmt.Errorf("%s: %w", r.Path, err)
		}
		if err := dropLost(ctx, c, r); err != nil {
			return nil, "", err
		}
	}
	*r = *m.registry.newRecord(filepath.Base(old.Path), old.Label, old.Purpose, shot)
	switch old.Outcome {
	case applied:
		r.AppliedTree = shot.tree
		news = "Your earlier changes were applied to the checkout. Your worktree has been made anew from it."
	case unchanged:
	default:
		news = "Your worktree was deleted, with your changes. You now work in a fresh one, " + m.workspace.twinIn(r) + "."
	}
	unlock, err = m.make(ctx, c, shot, r, shot.commit)
	return unlock, news, err
}
