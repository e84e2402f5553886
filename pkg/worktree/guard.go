package worktree

import (
	"cmp"
	"path/filepath"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/gitguard"
)

// GuardGit gives the environment for a command that runs unconfined in root. If that lies in a worktree that Skein made
// under home, git then refuses to touch the stash or the checkout, or to push the user's uncommitted edits.
func GuardGit(home, root string, environ []string) ([]string, error) {
	home = fspath.Real(home)
	r := recordAround(home, root)
	// A test or a hook is the user's own command, and hooks such as lint-staged use the stash.
	if r == nil || r.CommonDir == "" || r.Purpose == forTest {
		return environ, nil
	}
	guard := gitguard.Guard{
		Dir: filepath.Join(home, guardFolder), CommonDir: r.CommonDir, CheckoutGitDir: cmp.Or(r.CheckoutGitDir, r.CommonDir),
		RefusePush: r.holdsUsersEdits(),
	}
	return guard.Environ(environ)
}
