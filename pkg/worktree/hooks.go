package worktree

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// CommitHooks gives the paths of the hooks with which `git commit` in dir would check a commit.
// An apply runs none of them, since they would run the agents' code unasked.
func CommitHooks(ctx context.Context, dir string) (paths []string) {
	// Package gitrepo overrides core.hooksPath, so git is asked directly.
	folder, err := exec.CommandContext(ctx, gitrepo.Program(), "-C", dir, "rev-parse", "--git-path", "hooks").Output()
	if err != nil {
		return nil
	}
	for _, name := range []string{"pre-commit", "prepare-commit-msg", "commit-msg"} {
		if path, err := exec.LookPath(filepath.Join(fspath.Abs(dir, strings.TrimSuffix(string(folder), "\n")), name)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
