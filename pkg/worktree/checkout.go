package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// checkout is the user's own working folder, with its repository.
type checkout struct {
	git                    *gitrepo.Repo
	top, gitDir, commonDir string
	indexes                indexes
	// trees holds the tree of each commit that treeOf was asked about.
	trees sync.Map
}

// treeOf takes a commit's id. It remembers the answer, since a run's worktrees mostly start from the same commit.
func (c *checkout) treeOf(ctx context.Context, commit string) (string, error) {
	if tree, known := c.trees.Load(commit); known {
		return tree.(string), nil
	}
	tree, err := c.git.Line(ctx, "rev-parse", commit+"^{tree}")
	if err == nil {
		c.trees.Store(commit, tree)
	}
	return tree, err
}

// lockList keeps others from changing the list of worktrees, which git reads and writes with no lock of
// its own. It is held for milliseconds: never while files are written out, compared or deleted.
func (c *checkout) lockList(ctx context.Context) (disk.Unlock, error) {
	return disk.Lock(ctx, c.commonDir)
}

// gitDirOf finds the folder in which git keeps a worktree's HEAD and index; "" if it has none. The .git
// file in the worktree says so too, but an agent could have changed that.
func (c *checkout) gitDirOf(r *record) string {
	belongs := func(dir string) bool {
		link, _ := os.ReadFile(filepath.Join(dir, "gitdir"))
		return len(link) > 0 && fspath.Abs(dir, strings.TrimSuffix(string(link), "\n")) == filepath.Join(r.Path, ".git")
	}
	if r.GitDir != "" && belongs(r.GitDir) {
		return r.GitDir
	}
	entries, _ := os.ReadDir(filepath.Join(c.commonDir, "worktrees"))
	for _, entry := range entries {
		if dir := filepath.Join(c.commonDir, "worktrees", entry.Name()); belongs(dir) {
			return dir
		}
	}
	return ""
}

// resolve gives the object that a name stands for; "" if there is none.
func resolve(ctx context.Context, git *gitrepo.Repo, name string) (string, error) {
	id, err := git.Line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
	if gitrepo.ExitCode(err) == 1 {
		return "", nil
	}
	return id, err
}

// branches gives the commit of each branch that is not one of Skein's, by name.
func (c *checkout) branches(ctx context.Context) (map[string]string, error) {
	out, err := c.git.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads")
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		if tip, name, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.HasPrefix(name, "skein/") {
			tips[name] = tip
		}
	}
	return tips, err
}

// commit makes a commit in Skein's name, which no branch points to yet.
func commit(ctx context.Context, git *gitrepo.Repo, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	id, err := asSkein(git).Feed(ctx, message+"\n", args...)
	return strings.TrimSpace(id), err
}

func asSkein(git *gitrepo.Repo) *gitrepo.Repo {
	return git.With("GIT_AUTHOR_NAME=Skein", "GIT_AUTHOR_EMAIL=skein@localhost", "GIT_COMMITTER_NAME=Skein",
		"GIT_COMMITTER_EMAIL=skein@localhost")
}

// merge gives the tree that has the changes from base to ours, and from base to theirs. Files that
// conflict have markers in it. No file of the checkout changes.
func (c *checkout) merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs, ours == theirs:
		return ours, nil, nil
	}
	// merge-tree finds the base by itself, so the three trees get a small history.
	parent, err := commit(ctx, c.git, base, "base")
	if err != nil {
		return "", nil, err
	}
	left, leftErr := commit(ctx, c.git, ours, "ours", parent)
	right, rightErr := commit(ctx, c.git, theirs, "theirs", parent)
	if err := errors.Join(leftErr, rightErr); err != nil {
		return "", nil, err
	}
	out, err := c.git.Run(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", left, right)
	const conflicted, badUsage = 1, 129
	records := gitrepo.Records(out)
	switch code := gitrepo.ExitCode(err); {
	case code == badUsage:
		return "", nil, errors.New("merging changes needs git 2.38 or later")
	case err != nil && (code != conflicted || len(records) == 0):
		return "", nil, err
	case code == conflicted && len(records) == 1:
		return records[0], []string{"."}, nil // such as a folder that was split in two
	}
	for _, path := range records[1:] {
		// A file that collides with a folder is reported as path~commit.
		conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(path, "~"+left), "~"+right))
	}
	return records[0], conflicts, nil
}

const (
	absentMode    = "000000"
	submoduleMode = "160000"
)

// entry is a path whose content or mode differs between two trees.
type entry struct{ path, oldMode, newMode, oldID, newID string }

func (e entry) wasFile() bool { return e.oldMode != absentMode && e.oldMode != submoduleMode }
func (e entry) isFile() bool  { return e.newMode != absentMode && e.newMode != submoduleMode }

// before and after are lines for `git update-index -z --index-info`.
func (e entry) before() string { return e.oldMode + " " + e.oldID + "\t" + e.path + "\x00" }
func (e entry) after() string  { return e.newMode + " " + e.newID + "\t" + e.path + "\x00" }

// differences lists a renamed file as one deleted and one added.
func differences(ctx context.Context, git *gitrepo.Repo, from, to string) (entries []entry, err error) {
	if from == to {
		return nil, nil
	}
	out, err := git.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	for records := gitrepo.Records(out); len(records) >= 2; records = records[2:] {
		fields := strings.Fields(strings.TrimPrefix(records[0], ":"))
		entries = append(entries, entry{path: records[1], oldMode: fields[0], newMode: fields[1], oldID: fields[2], newID: fields[3]})
	}
	return entries, err
}

// nulTerminated is the input of a command given -z --stdin.
func nulTerminated(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return strings.Join(paths, "\x00") + "\x00"
}
