package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

type mountKind int

const (
	// empty is a read-only folder with nothing in it but other mounts. The root is one.
	empty mountKind = iota
	// unreadable stands in for a hidden file.
	unreadable
	// readOnly shows the source as it is.
	readOnly
	// editable is the project, or another folder in which the rules decide what may change.
	editable
	// overlay shows a cache. The command's changes go to a cacheLayer, never to the cache itself.
	overlay
	// temporary is a writable folder that ends with the command.
	temporary
	// private is a writable folder that lasts as long as the Launcher, for all commands with the same root.
	private
	symlink
	devices
	processes
)

type mount struct {
	kind mountKind
	// source is the host's path, or a symbolic link's target.
	source string
}

// view is the file system that a confined command sees, by the path of each mount.
type view map[string]mount

// at gives the mount that holds a path, and where that is mounted.
func (v view) at(path string) (string, mount) {
	for ; ; path = filepath.Dir(path) {
		if m, ok := v[path]; ok || path == "/" || path == "." {
			return path, m
		}
	}
}

// paths has each mount before those within it.
func (v view) paths() []string { return slices.Sorted(maps.Keys(v)) }

// show adds a path of the host, if it exists. A symbolic link on the way to it stays one.
func (v view) show(path string, kind mountKind) {
	real := fspath.Real(path)
	if !fspath.Exists(real) {
		return
	}
	v[real] = mount{kind, real}
	if _, taken := v[path]; !taken {
		v[path] = mount{symlink, real}
	}
}

// showsHost reports whether the host's own files are visible at a path.
func (v view) showsHost(path string) bool {
	_, m := v.at(path)
	return m.kind == readOnly || m.kind == editable || m.kind == overlay
}

// hide covers a path that would be visible.
func (v view) hide(path string, isDir bool) {
	switch {
	case !v.showsHost(path):
	case isDir:
		v[path] = mount{kind: empty}
	default:
		v[path] = mount{kind: unreadable}
	}
}

// prune drops the mounts that add nothing, since each takes time, and the links that are there already.
func (v view) prune() {
	for _, path := range v.paths() {
		m := v[path]
		outerPath, outer := v.at(filepath.Dir(path))
		alreadyShown := m.kind == readOnly && m.source == path && outer.kind == readOnly && outer.source == outerPath
		alreadyLinked := m.kind == symlink && (v.showsHost(filepath.Dir(path)) || outer.kind == symlink)
		if path != "/" && (alreadyShown || alreadyLinked) {
			delete(v, path)
		}
	}
}

// fencePrivate has each mount within a private folder stand on a mount of its own, not on folders
// that an earlier command could have replaced with links to somewhere else.
func (v view) fencePrivate() {
	for _, path := range v.paths() {
		if outerPath, outer := v.at(filepath.Dir(path)); outer.kind == private {
			if first := firstBelow(outerPath, path); first != path {
				v[first] = mount{kind: empty}
			} else if v[path].kind == symlink {
				delete(v, path)
			}
		}
	}
}

// firstBelow gives the entry of dir through which path leads.
func firstBelow(dir, path string) string {
	below, _ := fspath.Within(dir, path)
	name, _, _ := strings.Cut(below, "/")
	return filepath.Join(dir, name)
}
