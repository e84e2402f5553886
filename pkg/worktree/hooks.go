package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
)

const (
	preCommit        = "pre-commit"
	prepareCommitMsg = "prepare-commit-msg"
	commitMsg        = "commit-msg"
	postCommit       = "post-commit"
)

// hooks holds the path of each of the checkout's hooks for a commit, by name. They are never the worktree's,
// so a change cannot switch off the check that it is to pass.
type hooks map[string]string

// checks names those that can refuse a commit, in the order in which git runs them.
func (h hooks) checks() []string {
	return slices.DeleteFunc([]string{preCommit, prepareCommitMsg, commitMsg}, func(name string) bool { return h[name] == "" })
}

// verdict is what the hooks made of a commit of tree on parent. They may have edited its files and its message.
type verdict struct {
	parent, tree        string
	editedTree, message string
}

// findHooks gives the hooks to run. It refuses a commit that would pass over checks which the user has not waived.
func (a *application) findHooks(ctx context.Context) (hooks, error) {
	if !a.options.commits() || a.options.NoVerify {
		return nil, nil
	}
	c := a.checkout
	folder, err := c.git.Trusted().Line(ctx, "rev-parse", "--git-path", "hooks")
	if err != nil {
		return nil, err
	}
	found := hooks{}
	for _, name := range []string{preCommit, prepareCommitMsg, commitMsg, postCommit} {
		if path, err := exec.LookPath(filepath.Join(fspath.Abs(c.top, folder), name)); err == nil {
			found[name] = path
		}
	}
	switch {
	case a.options.Trusted:
		return found, nil
	case len(found.checks()) > 0:
		return nil, fmt.Errorf("nothing was applied: %w (%s), which run only in a trusted folder; trust it, or skip the hooks",
			ErrHooks, strings.Join(found.checks(), ", "))
	}
	return nil, nil
}

// ErrHooks is in the error of a commit that would go ahead with NoVerify.
var ErrHooks = errors.New("a commit must pass git's hooks")

// runChecks runs the hooks as `git commit` would, but in a worktree where the commit is staged. So whatever they do
// or refuse, the checkout has not changed.
func (a *application) runChecks(ctx context.Context, trial *combination, h hooks) (*verdict, error) {
	plan := trial.commit
	v := &verdict{parent: plan.Parent, tree: plan.Tree, editedTree: plan.Tree, message: a.message()}
	if plan.Tree == "" {
		return v, nil
	}
	r := a.newTrialRecord(trial)
	r.Base, r.Branch = plan.Parent, plan.NewBranch
	return v, a.inWorktree(ctx, trial, r, plan.Tree, func() (err error) {
		git := a.checkout.git.In(r.GitDir, r.Path)
		// Hooks read the branch's name, to protect it or to put a ticket in the message.
		if branch := cmp.Or(plan.NewBranch, trial.snapshot.branch); branch != "" {
			if _, err := git.Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch); err != nil {
				return err
			}
		}
		messageFile := filepath.Join(r.GitDir, "COMMIT_EDITMSG")
		if err := os.WriteFile(messageFile, []byte(strings.TrimSpace(v.message)+"\n"), 0o666); err != nil {
			return err
		}
		arguments := map[string][]string{prepareCommitMsg: {messageFile, "message"}, commitMsg: {messageFile}}
		for _, name := range h.checks() {
			if err := a.runHook(ctx, a.set.workspace.twinIn(r), r.Path, h[name], arguments[name]...); err != nil {
				return err
			}
		}
		message, err := os.ReadFile(messageFile)
		if err != nil {
			return err
		}
		if v.message = string(message); strings.TrimSpace(v.message) == "" {
			return fmt.Errorf("nothing was applied: %w, and they left its message empty", ErrHooks)
		}
		v.editedTree, err = git.Line(ctx, "write-tree")
		return err
	})
}

// runHook runs a hook in top, the top of the repository that root lies in.
func (a *application) runHook(ctx context.Context, root, top, path string, arguments ...string) error {
	result, err := a.options.RunHook(ctx, root, top, append([]string{path}, arguments...))
	if err != nil || result.GetExitCode() == 0 {
		return err
	}
	output := strings.TrimRight("\n"+result.GetOutput(), "\n")
	return fmt.Errorf("nothing was applied: %w, and %s exited with code %d%s", ErrHooks, filepath.Base(path), result.GetExitCode(), output)
}

// withHooksEdits gives the checkout's tree with what the hooks edited and staged, such as a formatter's work.
func (a *application) withHooksEdits(ctx context.Context, tree string) (string, error) {
	if a.verdict == nil {
		return tree, nil
	}
	edited, conflicts, err := a.checkout.merge(ctx, a.verdict.tree, tree, a.verdict.editedTree)
	if len(conflicts) > 0 {
		return "", fmt.Errorf("nothing was applied: %w, and their edits to %s conflict with your uncommitted ones",
			ErrHooks, plaintext.List(conflicts, 10))
	}
	return edited, err
}
