package worktree

import (
	"path/filepath"

	"github.com/skein/skein/pkg/files"
)

// relink leads a worktree back to its repository if that has moved, so that git works in it again.
// `git worktree repair` would do the same to the user's own worktrees, which may belong to a copy at the old place.
func (c *checkout) relink(r *record) error {
	gitDir := c.gitDirOf(r)
	if gitDir == "" || r.GitDir == "" || gitDir == r.GitDir {
		return nil
	}
	if err := files.Replace(filepath.Join(r.Path, ".git"), []byte("gitdir: "+gitDir+"\n"), 0o644); err != nil {
		return err
	}
	r.Checkout, r.GitDir, r.CommonDir = c.top, gitDir, c.commonDir
	return r.save()
}
