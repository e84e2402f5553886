// Package index keeps a list of the files in a tree that a command may not read or change.
//
// The list must be exact each time a command starts, and a large tree takes too long to walk that
// often. So after the first walk, only the folders that have changed are read again.
package index

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/dirwatch"

	"github.com/skein/skein/pkg/rules"
)

const (
	// Up to this many folders, checking their times is quicker than setting up and closing a watcher.
	maxPolledFolders = 300
	// clockGrain covers the coarsest timestamps. A folder that changed this recently can change again and keep its time.
	clockGrain = 2 * time.Second
)

// Entry is a restricted file, or a folder that is restricted with all below it.
type Entry struct {
	Path   string
	Access rules.FileAccess
	IsDir  bool
}

// Listing is the state of a tree.
type Listing struct {
	Restricted []Entry
	// Repositories holds the folders that have a .git.
	Repositories []string
}

// Index is safe for concurrent use.
type Index struct {
	root   string
	access func(path string) rules.FileAccess

	mu      sync.Mutex
	folders map[string]*folder
	// notable holds the folders that add something to the listing.
	notable map[string]*folder
	// watcher is nil while changes are found by the folders' times.
	watcher     *dirwatch.Watcher
	cannotWatch bool
}

type folder struct {
	info fs.FileInfo
	// unsettled means that its time is no proof that it has stayed the same.
	unsettled bool
	// readOnly is set within a read-only entry, where only hidden files need entries of their own.
	readOnly     bool
	subfolders   []string
	restricted   []Entry
	isRepository bool
}

// New reads nothing until List.
func New(root string, access func(path string) rules.FileAccess) *Index {
	return &Index{root: root, access: access, folders: map[string]*folder{}, notable: map[string]*folder{}}
}

// List gives the tree as it is now.
func (x *Index) List() (listing Listing, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.refresh(); err != nil {
		return Listing{}, err
	}
	for _, path := range slices.Sorted(maps.Keys(x.notable)) {
		listing.Restricted = append(listing.Restricted, x.notable[path].restricted...)
		if x.notable[path].isRepository {
			listing.Repositories = append(listing.Repositories, path)
		}
	}
	return listing, nil
}

// Close frees the watcher. The index still works, by polling.
func (x *Index) Close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stopWatching()
}

func (x *Index) stopWatching() {
	if x.cannotWatch = true; x.watcher != nil {
		x.watcher.Close()
		x.watcher = nil
	}
}

func (x *Index) refresh() error {
	now, err := os.Lstat(x.root)
	if err != nil {
		return err
	}
	if top := x.folders[x.root]; top != nil && !os.SameFile(top.info, now) {
		x.forget(x.root)
	}
	var changed []string
	if x.watcher == nil {
		changed = x.poll()
	} else {
		changed = x.notified()
	}
	if x.folders[x.root] == nil {
		if err := x.read(x.root, false); err != nil {
			return err
		}
	}
	if err := x.reread(changed); err != nil {
		return err
	}
	if x.watcher != nil || x.cannotWatch || len(x.folders) <= maxPolledFolders {
		return nil
	}
	x.startWatching()
	return x.reread(x.poll()) // for what changed before its watch began
}

func (x *Index) startWatching() {
	if x.watcher = dirwatch.New(x.root, dirwatch.Names); x.watcher == nil {
		x.stopWatching()
	}
	for path := range x.folders {
		x.watch(path)
	}
}

func (x *Index) watch(path string) {
	if x.watcher != nil && !x.watcher.Add(path) {
		x.stopWatching()
	}
}

// poll gives the folders whose times have changed.
func (x *Index) poll() (changed []string) {
	for path, f := range x.folders {
		now, err := os.Lstat(path)
		switch {
		case err != nil || !os.SameFile(f.info, now):
			x.forget(path)
			changed = append(changed, filepath.Dir(path))
		case f.unsettled || !changeTime(now).Equal(changeTime(f.info)):
			changed = append(changed, path)
		}
	}
	return changed
}

// notified gives the folders in which the watcher saw a change.
func (x *Index) notified() (changed []string) {
	found := x.watcher.Changes()
	changed, replaced, complete := found.Folders, found.Replaced, found.Complete
	if !complete {
		replaced = []string{x.root}
	}
	for _, path := range replaced {
		x.forget(path)
	}
	return changed
}

func (x *Index) reread(paths []string) error {
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		// A folder that can no longer be read gets its entry from its parent.
		for f := x.folders[path]; f != nil; f = x.folders[path] {
			err := x.read(path, f.readOnly)
			if err == nil {
				break
			} else if x.forget(path); path == x.root {
				return err
			}
			path = filepath.Dir(path)
		}
	}
	return nil
}

// read lists a folder, and the folders below it that are not known yet.
func (x *Index) read(path string, readOnly bool) error {
	x.watch(path)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return fs.ErrNotExist
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	f := &folder{info: info, readOnly: readOnly, unsettled: time.Since(changeTime(info)) < clockGrain}
	for _, entry := range entries {
		x.examine(f, filepath.Join(path, entry.Name()), entry)
	}
	if before := x.folders[path]; before != nil {
		for _, subfolder := range before.subfolders {
			if _, kept := slices.BinarySearch(f.subfolders, subfolder); !kept {
				x.forget(subfolder)
			}
		}
	}
	x.folders[path] = f
	if delete(x.notable, path); f.isRepository || len(f.restricted) > 0 {
		x.notable[path] = f
	}
	return nil
}

func (x *Index) examine(parent *folder, path string, entry fs.DirEntry) {
	parent.isRepository = parent.isRepository || entry.Name() == ".git"
	if entry.Type() == fs.ModeSymlink {
		return // what it leads to is judged in its own place
	}
	access := x.access(path)
	// A folder can share its name with a secret file, as a Python environment called .env does.
	if entry.IsDir() && access != rules.Writable {
		access = min(access, x.access(path+"/any"))
	}
	// Sockets and named pipes lead to processes outside, even from a read-only mount.
	if entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 {
		access = rules.Hidden
	}
	isObjectStore := entry.Name() == "objects" && strings.Contains(path, "/.git/")
	if entry.IsDir() && access != rules.Hidden && !isObjectStore {
		var err error
		if x.folders[path] == nil {
			err = x.read(path, parent.readOnly || access == rules.ReadOnly)
		}
		switch {
		case err == nil:
			parent.subfolders = append(parent.subfolders, path)
		case errors.Is(err, fs.ErrNotExist):
			return
		default:
			// Files can be opened by name in a folder that cannot be listed.
			access, parent.unsettled = rules.Hidden, true
		}
	}
	if access == rules.Hidden || access == rules.ReadOnly && !parent.readOnly {
		parent.restricted = append(parent.restricted, Entry{Path: path, Access: access, IsDir: entry.IsDir()})
	}
}

func (x *Index) forget(path string) {
	f := x.folders[path]
	if f == nil {
		return
	}
	delete(x.folders, path)
	delete(x.notable, path)
	if x.watcher != nil {
		x.watcher.Remove(path)
	}
	for _, subfolder := range f.subfolders {
		x.forget(subfolder)
	}
}
