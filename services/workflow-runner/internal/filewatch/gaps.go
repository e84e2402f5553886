package filewatch

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// A file or a folder has only the time of its last change, so a write of the run's can cover up an earlier
// change by someone else. Before each write, a Watcher therefore looks into the gap since the last one.

// gaps is what a Watcher keeps for that. Watcher.scanning guards it.
type gaps struct {
	// folders is nil until a write needs it.
	folders *folders
	// newKernelWatcher gives nil where the kernel has no notices.
	newKernelWatcher func(root string, scope dirwatch.Scope) *dirwatch.Watcher
	// looked is when the last look began, and recent are the writes that had not ended well before then.
	looked time.Time
	recent []*journalv1.WriteSpan
	// firstCommand is when the attempt first began a command, in nanoseconds since 1970.
	firstCommand int64
	// unlisted says that a command since the last scan has changed files which its span does not list.
	unlisted bool
}

// lookBeforeCommand needs scanning, and that no command is running.
func (w *Watcher) lookBeforeCommand(ctx context.Context) {
	if w.failure != nil {
		return
	}
	began := time.Now()
	paths, trees := w.changedFolders(ctx)
	if w.folders.polls() {
		trees = []string{w.project.scanner.Workspace} // polling shows no write within a file, so any may have changed
	}
	if len(paths)+len(trees) > 0 {
		w.search(ctx, paths, trees)
	} else if w.scanIsDue() {
		w.scan(ctx)
	}
	w.lookedAtAll(began)
	w.closeGap()
}

// lookBeforeEdit is for what the edit's folders have lost. It needs scanning, and that no command is running.
func (w *Watcher) lookBeforeEdit(ctx context.Context) {
	if w.failure != nil {
		return
	}
	began := time.Now()
	if paths, trees := w.changedFolders(ctx); len(paths)+len(trees) > 0 {
		w.search(ctx, paths, trees)
	}
	if !w.folders.polls() {
		w.lookedAtAll(began)
	}
}

// changedFolders gives the paths that others have changed since the last call, and the trees in which anything may have changed.
func (w *Watcher) changedFolders(ctx context.Context) (paths, trees []string) {
	if scanner := &w.project.scanner; w.folders == nil {
		w.folders = newFolders(scanner.Workspace, scanner.Skip, w.newKernelWatcher(scanner.Workspace, dirwatch.Contents))
	}
	paths, trees = w.folders.changes(ctx)
	return w.notTheRuns(paths), trees
}

// search scans the project, and sweeps the ignored files around those paths and in those trees.
func (w *Watcher) search(ctx context.Context, paths, trees []string) {
	w.scan(ctx)
	look := w.ignoredLook()
	w.reportOutside(w.project.sweep(ctx, narrow(look.roots(w.project.ignored.Paths), paths, trees), look.own))
}

// lookedAtAll notes that every change up to a time has been dealt with.
func (w *Watcher) lookedAtAll(upTo time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.looked = upTo.Add(-gitrepo.ClockTick)
	open := w.openSpans()
	w.recent = slices.DeleteFunc(w.recent, func(span *journalv1.WriteSpan) bool {
		return span.GetEnd() < w.looked.UnixNano() && !slices.Contains(open, span)
	})
}

// closeGap reports what changed while the look was under way.
func (w *Watcher) closeGap() {
	paths := w.notTheRuns(w.folders.notices())
	if len(paths) == 0 {
		return
	}
	inReach := w.ignoredLook().roots(w.project.ignored.Paths)
	w.reportOutside(slices.DeleteFunc(paths, func(path string) bool {
		_, counts := enclosing(inReach, path)
		return !counts && w.project.isIgnored(path)
	}))
}

// notTheRuns leaves out the paths that the run's own writes account for, and those that never count.
func (w *Watcher) notTheRuns(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	w.mu.Lock()
	own := newOwnTimes(w.asOfNow(w.recent))
	w.mu.Unlock()
	return slices.DeleteFunc(paths, func(path string) bool { return own.changed(path) || w.project.scanner.NeverCounts(path) })
}

// ignoredLook covers the time since the last look.
func (w *Watcher) ignoredLook() ignoredLook {
	w.mu.Lock()
	defer w.mu.Unlock()
	look := ignoredLook{
		read: slices.Collect(maps.Keys(w.watched)), own: newOwnTimes(w.asOfNow(w.recent)),
		firstRead: w.began.UnixNano(), firstCommand: w.firstCommand, swept: w.began.UnixNano(),
	}
	if w.looked.After(w.began) {
		look.swept = w.looked.UnixNano()
	}
	if look.firstCommand == 0 && w.project.ranCommand {
		look.firstCommand = w.began.UnixNano() // an earlier attempt ran one
	}
	return look
}

// narrow keeps the parts of some ignored roots that hold these changed paths and trees.
func narrow(roots map[string]int64, paths, trees []string) map[string]int64 {
	parts := map[string]int64{}
	for _, path := range paths {
		if since, ok := enclosing(roots, filepath.Dir(path)); ok {
			parts[filepath.Dir(path)] = since
		} else if since, ok := roots[path]; ok {
			parts[path] = since
		}
	}
	for _, tree := range trees {
		if since, ok := enclosing(roots, tree); ok {
			parts[tree] = since
			continue
		}
		for root, since := range roots {
			if fspath.Inside(tree, root) {
				parts[root] = since
			}
		}
	}
	maps.DeleteFunc(parts, func(part string, _ int64) bool {
		_, covered := enclosing(parts, filepath.Dir(part))
		return covered
	})
	return parts
}

// enclosing gives the value of the root that a path is, or lies in.
func enclosing(roots map[string]int64, path string) (since int64, ok bool) {
	for ; !ok && path != filepath.Dir(path); path = filepath.Dir(path) {
		since, ok = roots[path]
	}
	return since, ok
}

func (w *Watcher) reportOutside(paths []string) {
	if len(paths) > 0 {
		w.saveScan(&journalv1.FileScan{Outside: w.project.names(paths), Partial: true})
	}
}
