package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/pool"
)

// indexes builds trees in temporary indexes, so that the user's index and an agent's stay as they are.
type indexes struct{ scratch *pool.Scratch }

// temporary gives git an index of its own: a copy of the one in gitDir, or with "" an empty one.
func (x indexes) temporary(ctx context.Context, git *gitrepo.Repo, gitDir string) (indexed *gitrepo.Repo, remove func(), err error) {
	index, err := x.scratch.Path(ctx)
	if err != nil {
		return nil, nil, err
	}
	if gitDir != "" {
		if err := disk.Copy(filepath.Join(gitDir, "index"), index); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	return git.With("GIT_INDEX_FILE=" + index), func() { _ = os.Remove(index) }, nil
}

// writeTree stores a folder's files as a tree, and leaves its index as it is.
func (x indexes) writeTree(ctx context.Context, git *gitrepo.Repo, gitDir, top string, now status) (string, error) {
	if now.clean() {
		return git.Line(ctx, "rev-parse", now.head+"^{tree}")
	}
	git, remove, err := x.temporary(ctx, git, gitDir)
	if err != nil {
		return "", err
	}
	defer remove()
	if len(now.deleted) > 0 {
		if _, err := git.Feed(ctx, nulTerminated(now.deleted), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	if len(now.written) > 0 {
		if err := x.addFiles(ctx, git, gitDir, fspath.Real(top), now.written); err != nil {
			return "", err
		}
	}
	return git.Line(ctx, "write-tree")
}

// addFiles has git read copies of the files. Git checks for links first and opens a file later, so a sandboxed command
// that swaps in a link between the two would get any file of the machine into a diff.
func (x indexes) addFiles(ctx context.Context, git *gitrepo.Repo, gitDir, top string, paths []string) error {
	copies, err := x.scratch.Path(ctx)
	if err != nil {
		return err
	}
	if err := os.Mkdir(copies, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(copies)
	for _, path := range paths {
		from, to := filepath.Join(top, path), filepath.Join(copies, path)
		if fspath.Real(filepath.Dir(to)) != filepath.Dir(to) {
			continue // its folder has just become a link, which was copied
		}
		if info, statErr := os.Lstat(from); statErr == nil && info.IsDir() {
			err = os.MkdirAll(to, 0o700) // a submodule, whose entry then stays as it is
		} else if err = disk.Copy(from, to); errors.Is(err, fs.ErrNotExist) {
			err = nil // deleted since the status was read
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	_, err = git.In(gitDir, copies).Feed(ctx, nulTerminated(paths), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return err
}

// editTree gives a tree, or a commit's, with each entry's path as it is after that entry.
func (x indexes) editTree(ctx context.Context, git *gitrepo.Repo, tree string, entries []entry) (string, error) {
	git, remove, err := x.temporary(ctx, git, "")
	if err != nil {
		return "", err
	}
	defer remove()
	if _, err := git.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	var edits strings.Builder
	for _, e := range entries {
		edits.WriteString(e.after())
	}
	if _, err := git.Feed(ctx, edits.String(), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return git.Line(ctx, "write-tree")
}
