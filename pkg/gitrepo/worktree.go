package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/skein/skein/pkg/fspath"
)

// Worktree is an agent's own checkout.
type Worktree struct {
	Path, Branch string
	// Base is the commit that it started from.
	Base string
}

// AddWorktree checks out the workspace's HEAD at path, on a new branch. It fails outside a
// repository, and when tracked files have uncommitted changes, which the worktree would lack.
// Called again with the same path and branch, as after a crash, it gives the same worktree.
func AddWorktree(ctx context.Context, workspace, path, branch string) (Worktree, error) {
	repo, unlock, err := lock(ctx, workspace)
	if err != nil {
		return Worktree{}, err
	}
	defer unlock()

	w := Worktree{Path: fspath.Real(fspath.Abs(workspace, path)), Branch: branch}
	if fspath.Exists(filepath.Join(w.Path, ".git")) {
		w.Base, err = repo.Line(ctx, "merge-base", "HEAD", w.ref())
	} else {
		w.Base, err = w.register(ctx, repo)
	}
	if err != nil {
		return Worktree{}, err
	}
	if err := w.checkOut(ctx); err != nil {
		return Worktree{}, err
	}
	// A workspace with no tracked file has no twin yet.
	return w, os.MkdirAll(w.Root(workspace), 0o777)
}

func (w Worktree) ref() string { return "refs/heads/" + w.Branch }

func (w Worktree) register(ctx context.Context, repo *Repo) (base string, err error) {
	state, err := repo.status(ctx, "--untracked-files=no")
	switch {
	case err != nil:
		return "", err
	case state.head == "":
		return "", errors.New("the repository has no commit to start a worktree from")
	case len(state.paths) > 0:
		return "", fmt.Errorf("tracked files have uncommitted changes, which a worktree would lack (%q is one of %d); commit or stash them", state.paths[0], len(state.paths))
	}
	args := []string{"worktree", "add", "--quiet", "--no-checkout", "-b", w.Branch, "--", w.Path, state.head}
	// A crash can leave the branch without its folder.
	if tip, _ := repo.Line(ctx, "rev-parse", "--verify", "--quiet", w.ref()); tip == state.head {
		args = []string{"worktree", "add", "--quiet", "--no-checkout", "--force", "--", w.Path, w.Branch}
	}
	_, err = repo.Run(ctx, args...)
	return state.head, err
}

// checkOut is a step of its own because conditional includes can give the new worktree filters
// that the main checkout does not have.
func (w Worktree) checkOut(ctx context.Context) error {
	tree, err := Open(ctx, w.Path)
	if err != nil {
		return err
	}
	index, err := tree.Line(ctx, "rev-parse", "--git-path", "index")
	if err != nil {
		return err
	}
	if index = fspath.Abs(w.Path, index); fspath.Exists(index) {
		return nil
	}
	_ = os.Remove(index + ".lock") // left by a checkout that was killed
	_, err = tree.Run(ctx, "reset", "--quiet", "--hard", "--no-recurse-submodules")
	return err
}

// Root gives the workspace's twin inside the worktree: its top, unless the workspace is a subfolder.
func (w Worktree) Root(workspace string) string {
	relative, _ := fspath.Within(Top(workspace), workspace)
	return filepath.Join(w.Path, relative)
}

// RemoveIfUnchanged removes the worktree and its branch, unless it holds a commit, an edit or a
// new file that is not ignored.
func (w Worktree) RemoveIfUnchanged(ctx context.Context, workspace string) (removed bool, err error) {
	repo, unlock, err := lock(ctx, workspace)
	if err != nil {
		return false, err
	}
	defer unlock()

	tip, _ := repo.Line(ctx, "rev-parse", "--verify", "--quiet", w.ref())
	if tip != "" && tip != w.Base {
		return false, nil
	}
	present := fspath.Exists(w.Path)
	if present {
		if unchanged, err := w.unchanged(ctx); !unchanged {
			return false, err
		}
	}
	if _, err := repo.Run(ctx, "worktree", "remove", "--force", "--", w.Path); err != nil && present {
		return false, err
	}
	if tip != "" {
		_, err = repo.Run(ctx, "update-ref", "-d", w.ref(), w.Base)
	}
	return err == nil, err
}

func (w Worktree) unchanged(ctx context.Context) (bool, error) {
	tree, err := Open(ctx, w.Path)
	if err != nil {
		return false, err
	}
	state, err := tree.status(ctx, "--untracked-files=normal")
	if err != nil || state.head != w.Base || len(state.paths) > 0 {
		return false, err
	}
	// Status does not look into submodules, so one that the agent checked out may hold its work.
	modules, err := tree.Line(ctx, "rev-parse", "--git-path", "modules")
	return err == nil && !fspath.Exists(fspath.Abs(w.Path, modules)), err
}

// LinkedWorktree checks that dir, absolute or relative to the workspace, lies in a linked worktree
// of the workspace's repository, and gives its real path.
func LinkedWorktree(ctx context.Context, workspace, dir string) (root string, err error) {
	if Top(workspace) == "" {
		return "", ErrNotRepository
	}
	root = fspath.Real(fspath.Abs(workspace, dir))
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", root)
	}
	repo, err := Open(ctx, workspace)
	if err != nil {
		return "", err
	}
	listing, err := repo.Run(ctx, "worktree", "list", "--porcelain")
	if err != nil {
		return "", err
	}
	// The first entry, which is the main checkout, has no newline before it.
	for _, entry := range strings.Split(listing, "\nworktree ")[1:] {
		if path, _, _ := strings.Cut(entry, "\n"); fspath.Real(path) == Top(root) {
			return root, nil
		}
	}
	return "", fmt.Errorf("%s is not a linked worktree of this repository; `git worktree add` makes one", root)
}

// lock keeps other goroutines and processes from changing the repository's list of worktrees,
// which git reads and writes with no lock of its own. It locks the git folder, so it leaves no file.
func lock(ctx context.Context, workspace string) (repo *Repo, unlock func(), err error) {
	if Top(workspace) == "" {
		return nil, nil, ErrNotRepository
	}
	if repo, err = Open(ctx, workspace); err != nil {
		return nil, nil, err
	}
	common, err := repo.Line(ctx, "rev-parse", "--git-common-dir")
	if err != nil {
		return nil, nil, err
	}
	folder := flock.New(fspath.Abs(workspace, common), flock.SetFlag(os.O_RDONLY))
	if _, err := folder.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, nil, fmt.Errorf("lock %s: %w", folder.Path(), err)
	}
	return repo, func() { _ = folder.Unlock() }, nil
}
