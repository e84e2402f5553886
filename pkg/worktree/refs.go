package worktree

import (
	"context"
	"maps"
	"strings"
	"sync"
)

// refs is one look at the branches and saved commits of some worktrees, so that reading many takes no process for each.
type refs struct {
	targets map[string]target
	// usersBranches is read when it is first needed.
	usersBranches func() (map[string]string, error)
}

type target struct{ commit, tree string }

func (c *checkout) readRefs(ctx context.Context, records ...*record) (*refs, error) {
	found := &refs{
		targets:       map[string]target{},
		usersBranches: sync.OnceValues(func() (map[string]string, error) { return c.branches(ctx) }),
	}
	var names []string
	for _, r := range records {
		if r.Branch != "" {
			names = append(names, "refs/heads/"+r.Branch, r.savedRef())
		}
	}
	if len(names) == 0 {
		return found, nil
	}
	out, err := c.git.Run(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(tree)"}, names...)...)
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 {
			found.targets[fields[0]] = target{commit: fields[1], tree: fields[2]}
		}
	}
	return found, err
}

// tip is "" if the worktree's branch is gone.
func (f *refs) tip(r *record) string { return f.targets["refs/heads/"+r.Branch].commit }

// savedTree is "" unless a ref still keeps the saved commit.
func (f *refs) savedTree(r *record) string {
	if kept := f.targets[r.savedRef()]; kept.commit == r.Saved.Commit {
		return kept.tree
	}
	return ""
}

// newBranches gives the commit of each branch that is younger than the worktree, as it was before any rewrite.
func (f *refs) newBranches(r *record) (map[string]string, error) {
	tips, err := f.usersBranches()
	tips = maps.Clone(tips)
	for _, name := range r.EarlierBranches {
		delete(tips, name)
	}
	for name, rewritten := range r.Rewritten {
		if tips[name] == rewritten.To {
			tips[name] = rewritten.From
		}
	}
	return tips, err
}
