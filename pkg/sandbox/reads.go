package sandbox

import (
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox/internal/index"
)

// clockGrain covers the coarsest timestamps of a file system.
const clockGrain = 2 * time.Second

// restrictedTree is a folder of the host in which the rules decide what may be read.
type restrictedTree struct {
	root  string
	rules rules.FileRules
	// index is nil for a place that is hidden whole.
	index *index.Index
}

// MayRead judges each file as it is opened. The mounts hide only what was there at the start,
// and one falls away when an editor saves its file by putting another in its place.
func (g *guard) MayRead(path string) bool {
	var innermost restrictedTree
	for _, tree := range g.trees {
		if len(tree.root) >= len(innermost.root) && fspath.Inside(tree.root, path) {
			innermost = tree
		}
	}
	_, m := g.view.at(path)
	isCommandsOwn := m.kind == private || m.kind == temporary
	if innermost.root == "" || isCommandsOwn {
		return true
	}
	return innermost.rules.Access(path) != rules.Hidden && g.mayReadObject(path)
}

// mayReadObject keeps back what git has stored since the start, as by `git add .env`, until it is known to hold no hidden file.
func (g *guard) mayReadObject(path string) bool {
	store, stillWhole := g.objectStoreOf(path)
	mountPath, m := g.view.at(path)
	if isFilteredCopy := m.source != mountPath; store == "" || isFilteredCopy {
		return true
	}
	var info unix.Stat_t
	if err := unix.Lstat(path, &info); err != nil {
		return false
	}
	if time.Unix(info.Ctim.Unix()).Before(g.began.Add(-clockGrain)) {
		return true
	}
	// Git writes an object under a name such as tmp_obj_x1 or .tmp-1-pack first, and no check sees it there.
	isUnfinished := strings.Contains(path[len(store):], "tmp")
	return !isUnfinished && stillWhole != nil && stillWhole()
}

// objectStoreOf gives the folder of git's objects or large files that holds a path, if any.
// stillWhole is nil for a repository that was not there at the start.
func (g *guard) objectStoreOf(path string) (store string, stillWhole func() bool) {
	for _, name := range []string{"/objects/", "/lfs/"} {
		for from := 0; strings.Contains(path[from:], name); {
			from += strings.Index(path[from:], name) + len(name) - 1
			dir := filepath.Dir(path[:from])
			isGitDir := strings.Contains(dir+"/", "/.git/") && fspath.Exists(dir+"/HEAD") && fspath.Exists(dir+"/objects")
			if check := g.wholeRepositories[dir]; check != nil || isGitDir {
				return path[:from], check
			}
		}
	}
	return "", nil
}
