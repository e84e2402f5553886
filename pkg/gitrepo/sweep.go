package gitrepo

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxNamedInFolder is the most changes in an ignored folder that are named one by one.
const maxNamedInFolder = 10

// Sweep walks an ignored file or folder, however large, and gives the paths whose last change counts.
// A folder stands for the files that it has lost, and root stands for more changes than are worth naming.
// It calls counts from several goroutines.
func (s *Scanner) Sweep(ctx context.Context, root string, counts func(path string, changed time.Time) bool) []string {
	info, err := os.Lstat(root)
	if err != nil {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &sweep{Scanner: s, ctx: ctx, stop: stop, counts: counts}
	w.workers.SetLimit(runtime.GOMAXPROCS(0))
	w.visit(root, info)
	_ = w.workers.Wait() // none fails
	if len(w.changed) > maxNamedInFolder {
		return []string{root}
	}
	slices.Sort(w.changed)
	return w.changed
}

type sweep struct {
	*Scanner
	ctx     context.Context
	stop    context.CancelFunc
	counts  func(path string, changed time.Time) bool
	workers errgroup.Group

	mu      sync.Mutex
	changed []string
}

// visit reports whether the entry's own last change counts.
func (w *sweep) visit(path string, info fs.FileInfo) (counts bool) {
	counts = w.counts(path, ChangeTime(info))
	switch {
	case !info.IsDir():
		if counts && !w.NeverCounts(path) {
			w.report(path)
		}
	case !w.isOwn(path) && w.ctx.Err() == nil:
		walk := func() error {
			if explained := w.visitEntries(path); counts && !explained {
				w.report(path)
			}
			return nil
		}
		if !w.workers.TryGo(walk) {
			_ = walk()
		}
	}
	return counts
}

// visitEntries reports whether a folder holds a new entry, which explains a change to the folder's own time.
func (w *sweep) visitEntries(path string) (anyCounts bool) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false // a program could not read it either
	}
	entries, _ := folder.Readdir(-1)
	_ = folder.Close()
	for _, entry := range entries {
		anyCounts = w.visit(filepath.Join(path, entry.Name()), entry) || anyCounts
	}
	return anyCounts
}

func (w *sweep) report(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed = append(w.changed, path); len(w.changed) > maxNamedInFolder {
		w.stop()
	}
}
