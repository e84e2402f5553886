package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// workspace is the folder that a run or a session works in: the top of a checkout, or a folder below it.
type workspace struct {
	dir     string
	indexes indexes
}

// openCheckout reads the repository's configuration anew, which may have changed since the last call.
func (ws *workspace) openCheckout(ctx context.Context) (*checkout, error) {
	top := gitrepo.Top(ws.dir)
	if top == "" {
		return nil, gitrepo.ErrNotRepository
	}
	git, err := gitrepo.Open(ctx, top)
	if err != nil {
		return nil, err
	}
	out, err := git.Line(ctx, "rev-parse", "--git-dir", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	gitDir, commonDir, _ := strings.Cut(out, "\n")
	return &checkout{
		git: git, indexes: ws.indexes,
		top: fspath.Real(top), gitDir: fspath.Real(fspath.Abs(top, gitDir)), commonDir: fspath.Real(fspath.Abs(top, commonDir)),
	}, nil
}

// twinIn gives the workspace's twin inside the worktree: its top, unless the workspace is a subfolder.
func (ws *workspace) twinIn(r *record) string {
	relative, _ := fspath.Within(gitrepo.Top(ws.dir), ws.dir)
	return filepath.Join(r.Path, relative)
}

// verifyLinked checks that root lies in a linked worktree of the workspace's repository.
func (ws *workspace) verifyLinked(ctx context.Context, root string) error {
	c, err := ws.openCheckout(ctx)
	if err != nil {
		return err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", root)
	}
	top := gitrepo.Top(root)
	if top == "" || c.gitDirOf(&record{Path: top}) == "" {
		return fmt.Errorf("%s is not a linked worktree of this repository; worktree() or `git worktree add` makes one", root)
	}
	return nil
}
