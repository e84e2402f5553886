package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
func (x indexes) writeTree(ctx context.Context, git *gitrepo.Repo, gitDir string, now status) (string, error) {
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
		update := []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}
		if _, err := git.Feed(ctx, nulTerminated(now.written), update...); err != nil {
			return "", err
		}
	}
	return git.Line(ctx, "write-tree")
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
