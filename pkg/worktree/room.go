package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
)

// room finds what would be overwritten in the checkout although no snapshot has it: ignored files.
type room struct {
	top              string
	changed, deleted map[string]bool
}

func newRoom(top string, entries []entry) room {
	r := room{top: top, changed: map[string]bool{}, deleted: map[string]bool{}}
	for _, e := range entries {
		r.changed[e.path], r.deleted[e.path] = true, e.wasFile() && !e.isFile()
	}
	return r
}

// isFree reports whether a new file can go to path once the deletions are done.
func (r room) isFree(path string) bool {
	if !r.parentsAreFolders(path) {
		return false
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if r.deleted[dir] {
			return true
		}
	}
	free := true
	_ = filepath.WalkDir(filepath.Join(r.top, path), func(full string, entry fs.DirEntry, err error) error {
		relative, _ := fspath.Within(r.top, full)
		if err == nil && !entry.IsDir() && !files.IsTemp(full) && !r.deleted[relative] && !r.isDeletedInOtherCase(relative) {
			free = false
			return filepath.SkipAll
		}
		return nil
	})
	return free
}

// isDeletedInOtherCase is for a rename from README to readme on a file system that takes them as one name.
func (r room) isDeletedInOtherCase(path string) bool {
	for other, deleted := range r.deleted {
		if deleted && strings.EqualFold(other, path) {
			a, aErr := os.Lstat(filepath.Join(r.top, other))
			b, bErr := os.Lstat(filepath.Join(r.top, path))
			return aErr == nil && bErr == nil && os.SameFile(a, b)
		}
	}
	return false
}

// parentsAreFolders keeps a write from following a symlink out of the checkout.
func (r room) parentsAreFolders(path string) bool {
	dir := ""
	elements := strings.Split(path, "/")
	for _, element := range elements[:len(elements)-1] {
		dir = filepath.Join(dir, element)
		if r.changed[dir] {
			return r.deleted[dir]
		}
		if info, err := os.Lstat(filepath.Join(r.top, dir)); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}
