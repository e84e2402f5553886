package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
)

// plannedCommit is a commit that no branch points to yet. Tree is empty if there is nothing to commit, and ID until it is made.
type plannedCommit struct {
	ID, Tree, Parent string
	// NewBranch is the branch to make and switch to; empty to stay on the present one.
	NewBranch string
	// Stage is input for `git update-index`, which brings the index in line with the commit.
	Stage []byte
}

func (p plannedCommit) ref() string {
	if p.NewBranch != "" {
		return "refs/heads/" + p.NewBranch
	}
	return "HEAD"
}

// planCommit merges the changes into HEAD, so the user's uncommitted edits stay uncommitted, staged or not as they were.
func (a *application) planCommit(ctx context.Context, shot *snapshot) (plan plannedCommit, err error) {
	c := a.checkout
	plan.Parent = shot.head
	if fspath.Exists(filepath.Join(c.gitDir, "MERGE_HEAD")) {
		return plan, errors.New("the checkout is in the middle of a merge; finish it, or apply without committing")
	}
	if lock := filepath.Join(c.gitDir, "index.lock"); fspath.Exists(lock) {
		return plan, fmt.Errorf("another git command is at work in the checkout; if none is, delete %s", lock)
	}
	if a.options.Branch != shot.branch {
		plan.NewBranch = a.options.Branch
	}
	if err := c.checkNewBranch(ctx, plan.NewBranch); err != nil {
		return plan, err
	}
	headTree, err := resolve(ctx, c.git, shot.head+"^{tree}")
	if err != nil {
		return plan, err
	}
	tree, rest, err := c.applyPlainEdits(ctx, headTree, a.changes)
	if err != nil {
		return plan, err
	}
	for _, ch := range rest {
		if tree, err = c.mergeForCommit(ctx, ch.work.base, tree, ch.work.tree); err != nil {
			return plan, err
		}
	}
	if tree == headTree {
		return plan, nil
	}
	if v := a.verdict; v != nil {
		if v.parent != shot.head || v.tree != tree {
			return plan, errors.New("nothing was applied: the branch moved while git's hooks ran; apply again")
		}
		tree = v.editedTree
	}
	plan.Tree = tree
	plan.Stage, err = a.planIndex(ctx, headTree, tree)
	return plan, err
}

func (c *checkout) checkNewBranch(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	if _, err := c.git.Run(ctx, "check-ref-format", "refs/heads/"+name); err != nil || name == "HEAD" || strings.HasPrefix(name, "-") {
		return fmt.Errorf("%s is not a valid name for a branch", plaintext.Quote(name))
	}
	tip, err := resolve(ctx, c.git, "refs/heads/"+name)
	if tip != "" {
		return fmt.Errorf("the branch %s already exists; choose another name, or switch to it and commit there", plaintext.Quote(name))
	}
	return err
}

func (c *checkout) mergeForCommit(ctx context.Context, base, ours, theirs string) (string, error) {
	tree, conflicts, err := c.merge(ctx, base, ours, theirs)
	if len(conflicts) > 0 {
		return "", fmt.Errorf("the changes to %s build on uncommitted edits; commit those first, or apply without committing",
			plaintext.List(conflicts, 10))
	}
	return tree, err
}

func (a *application) planIndex(ctx context.Context, headTree, committedTree string) (stage []byte, err error) {
	git, remove, err := a.checkout.indexes.temporary(ctx, a.checkout.git, a.checkout.gitDir)
	if err != nil {
		return nil, err
	}
	defer remove()
	before, err := git.Line(ctx, "write-tree")
	if err != nil {
		return nil, err
	}
	after, err := a.checkout.mergeForCommit(ctx, headTree, before, committedTree)
	if err != nil {
		return nil, err
	}
	entries, err := differences(ctx, git, before, after)
	for _, e := range entries {
		stage = append(stage, e.after()...)
	}
	return stage, err
}

func (a *application) message() string {
	switch {
	case a.verdict != nil:
		return a.verdict.message
	case strings.TrimSpace(a.options.Message) != "":
		return a.options.Message
	}
	var message strings.Builder
	fmt.Fprintf(&message, "Apply the changes of %s\n", a.set.registry.owner)
	for _, ch := range a.withParts() {
		fmt.Fprintf(&message, "\n- %s", plaintext.OneLine(plaintext.Storable(ch.label())))
	}
	return message.String()
}

// commitAsUser signs if the user's commits are signed, and stands in for a user who has given git no name.
func (a *application) commitAsUser(ctx context.Context, plan plannedCommit) (string, error) {
	git, args := a.checkout.git, []string{"commit-tree", plan.Tree, "-p", plan.Parent}
	if a.options.Trusted {
		git = git.Trusted()
	}
	if _, err := git.Run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		git = asSkein(git)
	}
	if sign, _ := git.Line(ctx, "config", "--type=bool", "commit.gpgSign"); sign == "true" {
		args = append(args, "--gpg-sign")
	}
	message, err := git.Feed(ctx, a.message(), "stripspace")
	if err != nil {
		return "", err
	}
	id, err := git.Feed(ctx, message, args...)
	if err != nil && !a.options.Trusted && git.NamesSigningProgram() {
		return "", errors.New("nothing was applied: the repository's own program for signing runs only in a trusted folder")
	}
	return strings.TrimSpace(id), err
}
