package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/gitrepo"
)

// rewrite is a branch that an agent made: From is where the agent left it, and To is the same history without
// the user's uncommitted edits. The branch is at From only while someone works in the worktree.
type rewrite struct{ From, To string }

// planRewrites gives the agent's branches that hold uncommitted edits of the user's, by name.
func (c *checkout) planRewrites(ctx context.Context, r *record, w *work) (map[string]rewrite, error) {
	rewrites := map[string]rewrite{}
	for name, tip := range w.madeBranches {
		planned := r.Rewritten[name]
		if planned.From != tip {
			clean, err := c.historyWithoutUsersEdits(ctx, r, tip)
			if err != nil {
				return nil, err
			}
			planned = rewrite{From: tip, To: clean}
		}
		if planned.To != tip {
			rewrites[name] = planned
		}
	}
	return rewrites, nil
}

// moveBranch leaves a branch that is elsewhere than from, or that is checked out, and reports whether it moved.
func (c *checkout) moveBranch(ctx context.Context, name, from, to string) bool {
	if tip, _ := resolve(ctx, c.git, "refs/heads/"+name); tip != from {
		return false
	}
	_, err := c.git.Run(ctx, "branch", "--force", "--no-track", "--", name, to)
	return err == nil
}

// historyWithoutUsersEdits makes each of the agent's commits again, with its message and author, and gives the last.
func (c *checkout) historyWithoutUsersEdits(ctx context.Context, r *record, tip string) (string, error) {
	// What the user's branches have is not the agent's, even if the agent merged it.
	excluded := "^" + r.Head + "\n"
	for _, name := range r.EarlierBranches {
		excluded += "^refs/heads/" + name + "\n"
	}
	out, err := c.git.Feed(ctx, excluded,
		"rev-list", "--ignore-missing", "--reverse", "--topo-order", "--parents", tip, "--stdin", "--not", "--remotes", "--")
	if err != nil {
		return "", err
	}
	replacements := map[string]string{r.Base: r.Head}
	replaced := func(id string) string {
		if replacement, ok := replacements[id]; ok {
			return replacement
		}
		return id
	}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		id, parents := ids[0], ids[1:]
		if id == r.Base {
			continue
		}
		var newParents []string
		for _, parent := range parents {
			newParents = append(newParents, replaced(parent))
		}
		if replacements[id], err = c.replay(ctx, r, id, parents, newParents); err != nil {
			return "", err
		}
	}
	return replaced(tip), nil
}

// replay gives a commit that does on newParents what id did on parents, less any of the user's edits that id swept in.
func (c *checkout) replay(ctx context.Context, r *record, id string, parents, newParents []string) (string, error) {
	tree, err := c.git.Line(ctx, "rev-parse", id+"^{tree}")
	if err != nil {
		return "", err
	}
	before, err := c.startingTree(ctx, parents)
	if err != nil {
		return "", err
	}
	swept, err := c.editsSweptIn(ctx, r, before, tree)
	if err != nil || len(swept) == 0 && slices.Equal(parents, newParents) {
		return id, err
	}
	if before, err = c.indexes.editTree(ctx, c.git, before, swept); err != nil {
		return "", err
	}
	onto, err := c.startingTree(ctx, newParents)
	if err != nil {
		return "", err
	}
	if tree, err = c.transplant(ctx, before, tree, onto); err != nil {
		return "", err
	}
	return c.copyCommit(ctx, id, tree, newParents)
}

// editsSweptIn gives the user's edits that the tree after has and the tree before lacks, as after `git commit --amend`.
func (c *checkout) editsSweptIn(ctx context.Context, r *record, before, after string) ([]entry, error) {
	had, err := c.retainedEdits(ctx, r, before)
	if err != nil {
		return nil, err
	}
	has, err := c.retainedEdits(ctx, r, after)
	return withoutPathsOf(has, had), err
}

// startingTree gives the tree that a commit with these parents has before its author changes anything.
func (c *checkout) startingTree(ctx context.Context, parents []string) (string, error) {
	switch len(parents) {
	case 0:
		return c.git.Line(ctx, "mktree")
	case 1:
		return c.git.Line(ctx, "rev-parse", parents[0]+"^{tree}")
	}
	out, err := c.git.Run(ctx, "merge-tree", "--write-tree", "-z", "--allow-unrelated-histories", parents[0], parents[1])
	if records := gitrepo.Records(out); len(records) > 0 { // with conflicts it fails, and still gives a tree
		return records[0], nil
	}
	return "", err
}

// copyCommit gives a commit like id with another tree and parents. It has no signature, which would no longer fit.
func (c *checkout) copyCommit(ctx context.Context, id, tree string, parents []string) (string, error) {
	original, err := c.git.Run(ctx, "cat-file", "commit", id)
	if err != nil {
		return "", err
	}
	headers, message, _ := strings.Cut(original, "\n\n")
	lines := []string{"tree " + tree}
	for _, parent := range parents {
		lines = append(lines, "parent "+parent)
	}
	for line := range strings.SplitSeq(headers, "\n") {
		if key, _, _ := strings.Cut(line, " "); key == "author" || key == "committer" || key == "encoding" {
			lines = append(lines, line)
		}
	}
	copied, err := c.git.Feed(ctx, strings.Join(lines, "\n")+"\n\n"+message, "hash-object", "-t", "commit", "-w", "--stdin")
	return strings.TrimSpace(copied), err
}

// transplant gives the tree onto with the change from the tree before to the tree after. If the change builds on
// something that onto lacks, the files that it touches are taken whole.
func (c *checkout) transplant(ctx context.Context, before, after, onto string) (string, error) {
	tree, conflicts, err := c.merge(ctx, before, onto, after)
	if err == nil && len(conflicts) == 0 { // an old git cannot merge
		return tree, nil
	}
	changed, err := differences(ctx, c.git, before, after)
	if err != nil {
		return "", err
	}
	return c.indexes.editTree(ctx, c.git, onto, changed)
}

// retainedEdits gives those of the user's uncommitted edits that a tree has.
func (c *checkout) retainedEdits(ctx context.Context, r *record, tree string) ([]entry, error) {
	edits, err := differences(ctx, c.git, r.Head, r.Base)
	if err != nil {
		return nil, err
	}
	withAllEdits, _, err := c.merge(ctx, r.Head+"^{tree}", tree, r.Base+"^{tree}")
	if err != nil {
		return nil, err
	}
	lacking, err := differences(ctx, c.git, tree, withAllEdits)
	return withoutPathsOf(edits, lacking), err
}

func withoutPathsOf(entries, others []entry) []entry {
	paths := map[string]bool{}
	for _, e := range others {
		paths[e.path] = true
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return paths[e.path] })
}
