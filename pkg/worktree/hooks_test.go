package worktree_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree"
)

func TestCommitHooksAreNotAskedOfAGitInTheProject(t *testing.T) {
	p := makeProject(t, `mkdir -p bin .git/hooks; echo '#!/bin/sh' | tee bin/git > .git/hooks/pre-commit; chmod +x bin/git .git/hooks/pre-commit`)
	// The program is chosen once in a process, so this stands in for a start in the project.
	installed, chosen := must(exec.LookPath("git")), gitrepo.Program
	gitrepo.Program = func() string { return installed }
	t.Cleanup(func() { gitrepo.Program = chosen })
	t.Setenv("PATH", p.dir+"/bin:"+os.Getenv("PATH"))

	equal(t, "hooks", worktree.CommitHooks(t.Context(), p.dir), []string{p.dir + "/.git/hooks/pre-commit"})
}
