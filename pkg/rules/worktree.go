package rules

import (
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
	"github.com/skein/skein/pkg/worktree"
)

// StateDir is $SKEIN_HOME, which holds the worktrees that Skein makes.
func (p *Policy) StateDir() string { return p.terms().stateDir }

// enterWorktree adjusts the judge for a worktree that Skein made. Its installed packages are links into the
// checkout's, and nothing that is done there reaches the checkout until the user applies it.
func (j *judge) enterWorktree() {
	if j.root == j.workspace || j.stateDir == "" {
		return
	}
	if layout, ok := worktree.Describe(j.stateDir, j.root); ok {
		j.readable = slices.Concat(j.readable, layout.Packages)
		j.holdsUsersEdits = layout.HoldsUsersEdits
		if j.mode == ModeDefault {
			j.mode = ModeAutoEdit
		}
	}
}

// keepOutOfCheckout refuses, in every mode, a git command by which an agent in a worktree would change or publish the user's work.
func (c *commandJudge) keepOutOfCheckout(step *shell.Step) {
	git, ok := step.GitChange()
	if !ok || c.root == c.workspace {
		return
	}
	if git.Stashes {
		c.bind(deny("the stash is shared with the main checkout, and this agent works in a worktree: " +
			"commit, or save a patch with git diff"))
	}
	if git.Pushes && c.holdsUsersEdits {
		c.bind(deny("this worktree's history holds the user's uncommitted edits and untracked files, and a push would publish them: " +
			"once the agent has ended, its branch is free of them, and can be pushed from the checkout"))
	}
	checkout, own := strings.TrimSuffix(c.workspace, c.subfolder), strings.TrimSuffix(c.root, c.subfolder)
	for _, path := range slices.Concat([]string{git.Dir}, git.Places, c.script.GitPlaces) {
		real := fspath.Real(path)
		if !strings.Contains(path, shell.Unknown) && fspath.Inside(checkout, real) && !fspath.Inside(own, real) {
			c.bind(deny("%s is in the main checkout, and this agent works in a worktree: run git in %s", real, c.root))
		}
	}
}
