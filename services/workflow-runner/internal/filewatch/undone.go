package filewatch

import (
	"cmp"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// A scan compares contents. If the run fixes a file and someone types `git checkout .` before the next scan, it sees no change.
// So a span lists the files that its write changed, and a scan also asks who was the last to touch each of those.

// maxListed is the most paths that a command's span lists. A scan is cheaper than a longer list.
const maxListed = 200

// listChanges fills in what the kernel has reported while a command ran. It reports false if that is not all. It needs scanning.
func (w *Watcher) listChanges(span *journalv1.WriteSpan) (complete bool) {
	if w.folders == nil || w.folders.polls() {
		return false
	}
	paths := slices.DeleteFunc(w.folders.notices(), w.project.isIgnored)
	if len(paths) > maxListed {
		return false
	}
	for _, path := range slices.DeleteFunc(paths, w.project.scanner.NeverCounts) {
		switch {
		case !utf8.ValidString(path):
			return false
		case fspath.Exists(path):
			span.Written = append(span.Written, path)
		default:
			span.Removed = append(span.Removed, path)
		}
	}
	// Nothing was reported from within a new folder.
	return !slices.ContainsFunc(w.folders.uncovered, func(tree string) bool { return !w.project.isIgnored(tree) })
}

// lastWrite is how the run left a path.
type lastWrite struct {
	span    *journalv1.WriteSpan
	removed bool
}

func lastWrites(spans []*journalv1.WriteSpan) map[string]lastWrite {
	last := map[string]lastWrite{}
	byEnd := func(a, b *journalv1.WriteSpan) int { return cmp.Compare(a.GetEnd(), b.GetEnd()) }
	for _, span := range slices.SortedFunc(slices.Values(spans), byEnd) {
		if span.GetEnd() == span.GetStart() {
			continue // nothing ran in it
		}
		for _, path := range slices.Concat(span.GetPaths(), span.GetWritten()) {
			last[path] = lastWrite{span: span}
		}
		for _, path := range span.GetRemoved() {
			last[path] = lastWrite{span: span, removed: true}
		}
	}
	return last
}

// changedSince reports whether a path is no longer as the write left it.
func (l lastWrite) changedSince(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return !l.removed && isCommand(l.span) // an edit may have failed, and its file is watched if it did not
	}
	return l.removed || !info.IsDir() && gitrepo.ChangeTime(info).UnixNano() > l.span.GetEnd()
}

// undone gives the paths that others have changed after the run did, each with the record that changed it.
func undone(spans []*journalv1.WriteSpan, since time.Time) map[string]int64 {
	paths, own := map[string]int64{}, newWrites(spans, since)
	for path, last := range lastWrites(spans) {
		if last.changedSince(path) && !own.account(path) {
			paths[path] = last.span.GetRecord()
		}
	}
	return paths
}
