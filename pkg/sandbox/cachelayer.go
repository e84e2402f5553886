package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/fspath"
)

// cacheLayer holds what a run's commands have written to one of the user's caches. Later commands see it laid over that cache.
//
// The kernel lets only one mount at a time write to such a layer, and syncs the whole disk when that mount ends.
// So a command writes to memory, and what it changed is copied here once it has ended.
type cacheLayer struct {
	mu sync.Mutex
	// folder makes the layer's folder, and dir is that folder once something has been saved in it.
	folder func() (string, error)
	dir    string
}

// cacheLayers is safe for concurrent use. The zero value is ready to use.
type cacheLayers struct{ all sync.Map }

// get keeps projects and worktrees apart, and what a read-only command could plant from a writable one.
func (c *cacheLayers) get(s *scratch, root, cache string, writable bool) *cacheLayer {
	key := [...]string{"cache", root, cache, "read-only"}
	if writable {
		key[3] = "writable"
	}
	layer, _ := c.all.LoadOrStore(key, &cacheLayer{folder: func() (string, error) { return s.folder(key[:]...) }})
	return layer.(*cacheLayer)
}

// path is "" while the layer is empty.
func (l *cacheLayer) path() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dir
}

// noteCacheChange notes a path with the folders above it, by their names within the cache.
func (g *guard) noteCacheChange(cache, path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cacheChanges[cache] == nil {
		g.cacheChanges[cache] = map[string]bool{}
	}
	for name, _ := fspath.Within(cache, path); name != "." && !g.cacheChanges[cache][name]; name = filepath.Dir(name) {
		g.cacheChanges[cache][name] = true
	}
}

// saveCache takes the cache as the command, which has ended, left it. What cannot be saved is only made again.
func (g *guard) saveCache(cache string, left *os.Root) {
	g.mu.Lock()
	names := slices.Sorted(maps.Keys(g.cacheChanges[cache]))
	g.mu.Unlock()
	if len(names) > 0 {
		_ = g.cacheLayers[cache].save(left, names)
	}
}

// save needs each folder before what is in it.
func (l *cacheLayer) save(from *os.Root, names []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	dir, err := l.folder()
	if err != nil {
		return err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	l.dir = dir
	// Nothing is copied through a link, which could lead to a hidden part of the cache.
	realFolders := map[string]bool{".": true}
	for _, name := range names {
		if !realFolders[filepath.Dir(name)] {
			continue
		}
		info, statErr := from.Lstat(name)
		if statErr != nil {
			err = errors.Join(err, to.RemoveAll(name))
			continue
		}
		copyErr := copyEntry(from, to, name, info)
		realFolders[name], err = info.IsDir() && copyErr == nil, errors.Join(err, copyErr)
	}
	return err
}

func copyEntry(from, to *os.Root, name string, info fs.FileInfo) error {
	saved, err := to.Lstat(name)
	if err == nil && saved.IsDir() && info.IsDir() {
		return nil
	} else if err == nil && (saved.IsDir() || !info.Mode().IsRegular()) {
		if err := to.RemoveAll(name); err != nil {
			return err
		}
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return to.Mkdir(name, info.Mode().Perm()|0o700)
	case fs.ModeSymlink:
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		return to.Symlink(target, name)
	case 0:
		return copyFile(from, to, name, info)
	}
	return nil
}

// copyFile gives the file its name last, since another command may be reading the layer.
func copyFile(from, to *os.Root, name string, info fs.FileInfo) error {
	const draft = ".skein-draft"
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := to.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = errors.Join(err, copied.Close(), to.Chtimes(draft, info.ModTime(), info.ModTime())); err != nil {
		return errors.Join(err, to.Remove(draft))
	}
	return to.Rename(draft, name)
}
