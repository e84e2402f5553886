package worktree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// reflog is the text of one, whose lines are "old new who when\twhat".
type reflog string

func readReflog(gitDir, ref string) reflog {
	text, _ := os.ReadFile(filepath.Join(gitDir, "logs", ref)) // a repository need not keep any
	return reflog(text)
}

func (l reflog) has(text string) bool { return strings.Contains(string(l), text) }

func (l reflog) committed(commit string) bool {
	return slices.ContainsFunc(strings.Split(string(l), "\n"), func(line string) bool {
		return strings.Contains(line, " "+commit+" ") && strings.Contains(line, "\tcommit")
	})
}

// findCommitsElsewhere finds the agent's own branches. If it committed on a branch and then went back to
// where it started, the work is on that branch.
func (w *work) findCommitsElsewhere(ctx context.Context, c *checkout, r *record, known *refs) (err error) {
	log := readReflog(w.gitDir, "HEAD")
	var tips map[string]string
	hasLeftItsBranch := w.branch != r.Branch || log.has("\tcheckout: ")
	if r.Checkout != "" && (hasLeftItsBranch || r.holdsUsersEdits()) {
		if tips, err = known.newBranches(r); err != nil {
			return err
		}
	}
	var visited []string
	w.madeBranches = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		tip := tips[name]
		wasCheckedOut := name == w.branch || name == r.DetachedFrom || log.has(" to "+name+"\n")
		if wasCheckedOut {
			visited = append(visited, name)
		}
		// A branch that someone has since moved on is no longer the agent's.
		leftHere := wasCheckedOut && (tip == w.head || log.has(" "+tip+" "))
		forkedHere := tip == r.Base && readReflog(c.commonDir, "refs/heads/"+name).has("Created from "+r.Branch+"\n")
		if r.holdsUsersEdits() && (leftHere || forkedHere || log.committed(tip)) {
			w.madeBranches[name] = tip
		}
	}

	var leftBehind string
	if w.tip != "" && w.tip != r.Base && w.tip != r.Saved.Tip {
		leftBehind = w.tip
	} else if i := slices.IndexFunc(visited, func(name string) bool { return tips[name] != r.Base && log.committed(tips[name]) }); i >= 0 {
		leftBehind = tips[visited[i]]
	}
	if leftBehind != "" && w.head == r.Base && w.clean() {
		if w.tree, err = resolve(ctx, c.git, leftBehind+"^{tree}"); err != nil {
			return err
		}
		w.last, w.fingerprint = leftBehind, ""
	}
	w.ownBranches = slices.DeleteFunc(visited, func(name string) bool { return !c.isAncestor(ctx, tips[name], w.last) })
	return nil
}
