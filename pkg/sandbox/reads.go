package sandbox

import (
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
)

// clockGrain covers the coarsest timestamps of a file system.
const clockGrain = 2 * time.Second

// restrictedTree is a folder of the host in which the rules decide what may be read.
type restrictedTree struct {
	root  string
	rules rules.FileRules
	// isHidden is set for a place that is hidden whole.
	isHidden bool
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

// IsShared is false for an open profile, which is not kept from the host's processes.
func (g *guard) IsShared(path string) bool {
	_, m := g.view.at(path)
	return !g.profile.Open && (m.kind == editable || m.kind == readOnly || m.kind == unreadable)
}

// mayReadObject keeps back what git has stored since the start, as by `git add .env`, until it is known to hold no hidden file.
func (g *guard) mayReadObject(path string) bool {
	gitDir, name := g.cutAtObjects(path)
	mountPath, m := g.view.at(path)
	if isFilteredCopy := m.source != mountPath; gitDir == "" || isFilteredCopy {
		return true
	}
	if _, isOwn := g.ownObjects.Load(path); isOwn {
		return true
	}
	var info unix.Stat_t
	if err := unix.Lstat(path, &info); err != nil {
		return false
	}
	if time.Unix(info.Ctim.Unix()).Before(g.began.Add(-clockGrain)) {
		return true
	}
	// No check reaches large files, or a repository that was not there at the start.
	object, isObject := strings.CutPrefix(name, "objects/")
	if shows := g.wholeRepositories[gitDir]; isObject && shows != nil && shows(object) {
		return true
	}
	g.objectRefused.Store(true)
	return false
}

// cutAtObjects splits the path of one of git's objects or large files, as into /app/.git and objects/3f/a09c….
// gitDir is "" for any other path.
func (g *guard) cutAtObjects(path string) (gitDir, name string) {
	if !strings.Contains(path, "/objects/") {
		return "", ""
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		name = path[len(dir)+1:]
		if !strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "lfs/objects/") {
			continue
		}
		if g.wholeRepositories[dir] != nil || strings.Contains(dir+"/", "/.git/") && fspath.Exists(dir+"/HEAD") {
			return dir, name
		}
	}
	return "", ""
}
