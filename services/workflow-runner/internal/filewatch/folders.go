package filewatch

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/gitrepo"
)

// maxFolders bounds the work in a workspace such as a home folder.
const maxFolders = 100_000

// folders says where in the workspace something has changed, ignored folders included, for far less than a scan costs.
// Without it, a command could cover up a change that came just before it. It is not safe for concurrent use.
type folders struct {
	root, skip string
	// kernel is nil where there are no notices. The folders' times are then polled, which shows no write within a file.
	kernel *dirwatch.Watcher
	// times has each folder, with its change time if it is polled.
	times map[string]time.Time
	// uncovered are trees that are not watched yet.
	uncovered []string
}

func newFolders(root, skip string, kernel *dirwatch.Watcher) *folders {
	return &folders{root: root, skip: skip, kernel: kernel, times: map[string]time.Time{}, uncovered: []string{root}}
}

func (f *folders) polls() bool { return f.kernel == nil }

// changes gives the paths that have changed since the last call, and the trees in which anything may have.
func (f *folders) changes(ctx context.Context) (paths, trees []string) {
	if paths = f.notices(); f.polls() {
		paths = append(paths, f.poll()...)
	}
	slices.Sort(f.uncovered)
	trees, f.uncovered = slices.Compact(f.uncovered), nil
	for _, tree := range trees {
		f.cover(ctx, tree)
	}
	return paths, trees
}

// notices gives the paths that the kernel has reported since the last call.
func (f *folders) notices() []string {
	if f.polls() {
		return nil
	}
	changes := f.kernel.Changes()
	if f.uncovered = append(f.uncovered, changes.Replaced...); !changes.Complete {
		f.uncovered = []string{f.root}
	}
	slices.Sort(changes.Paths)
	return slices.Compact(changes.Paths)
}

// poll gives the folders whose entries have changed.
func (f *folders) poll() (changed []string) {
	for folder, before := range f.times {
		info, err := os.Lstat(folder)
		if err != nil || !info.IsDir() {
			delete(f.times, folder) // its parent has changed too
			continue
		}
		if gitrepo.ChangeTime(info).Equal(before) {
			continue
		}
		changed, f.times[folder] = append(changed, folder), settledTime(info)
		entries, _ := os.ReadDir(folder) // a program could not read it either
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if _, known := f.times[path]; entry.IsDir() && !known && !f.leavesOut(path) {
				f.uncovered = append(f.uncovered, path)
			}
		}
	}
	return changed
}

// settledTime is zero for a folder that has only just changed, since another change within this tick would leave its time as it is.
func settledTime(info fs.FileInfo) time.Time {
	if at := gitrepo.ChangeTime(info); time.Since(at) > gitrepo.ClockTick {
		return at
	}
	return time.Time{}
}

func (f *folders) leavesOut(folder string) bool {
	return folder != f.root && (folder == f.skip || filepath.Base(folder) == ".git")
}

func (f *folders) cover(ctx context.Context, tree string) {
	_ = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error { // what cannot be read cannot be watched
		switch {
		case err != nil, !entry.IsDir():
			return nil
		case f.leavesOut(path):
			return fs.SkipDir
		case len(f.times) >= maxFolders:
			f.close()
			return fs.SkipAll
		}
		f.add(path, entry)
		return ctx.Err()
	})
}

func (f *folders) add(folder string, entry fs.DirEntry) {
	f.times[folder] = time.Time{}
	if f.kernel != nil {
		f.kernel.Remove(folder) // the watch may be on an earlier folder of this name
		if !f.kernel.Add(folder) {
			f.close()
		}
	} else if info, err := entry.Info(); err == nil {
		f.times[folder] = settledTime(info)
	}
}

// close gives the kernel's watches back. Polling still works.
func (f *folders) close() {
	if f.kernel != nil {
		f.kernel.Close()
		f.kernel = nil
	}
}
