package filewatch

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// A program opens files that its command does not name, as `npm test` does .env and node_modules. There are too
// many ignored files to scan during a run, so a resume sweeps them instead: it looks for change times that lie
// after the first such command and outside all of the run's writes.

// anyFile is among the paths read once a program has run that could not write, but could open anything.
const anyFile = "*"

func isAnyFile(path string) bool { return path == anyFile }

// reach says which ignored files a run may have read without naming them.
type reach struct {
	everything bool
	// searched are folders that a command went through, ignored files and all.
	searched []string
	// listed are folders whose entries were listed, which shows that an ignored one has come or gone.
	listed []string
	// named are the other paths that were read. A scan covers only so much of an ignored folder among them.
	named []string
}

func reachOf(read []string, ranCommand bool) reach {
	r := reach{everything: ranCommand}
	for _, path := range read {
		if folder, ok := strings.CutSuffix(path, gitrepo.IgnoredBelow); ok {
			r.searched = append(r.searched, folder)
		} else if folder, ok := strings.CutSuffix(path, gitrepo.Listed); ok {
			r.listed = append(r.listed, folder)
		} else if isAnyFile(path) {
			r.everything = true
		} else {
			r.named = append(r.named, path)
		}
	}
	return r
}

// covers reports whether the whole of an ignored path is within reach.
func (r reach) covers(ignored string) bool {
	return r.everything || slices.ContainsFunc(r.searched, func(folder string) bool { return fspath.Inside(folder, ignored) })
}

func (r reach) lists(ignored string) bool { return slices.Contains(r.listed, filepath.Dir(ignored)) }

// namedFolders gives the folders that were named, and that are ignored or lie in an ignored one.
func (r reach) namedFolders(ignored []string) (folders []string) {
	for _, path := range r.named {
		if liesInAny(ignored, path) && IsFolder(path) {
			folders = append(folders, path)
		}
	}
	return folders
}

// ignoredLook says which changes to ignored files count. Its times are in nanoseconds since 1970.
type ignoredLook struct {
	read []string
	own  ownTimes
	// Reads have no times of their own, so they all count from firstRead. firstCommand is 0 if there was none.
	firstRead, firstCommand int64
	// swept is the time up to which an earlier look has dealt with all changes.
	swept int64
}

func lookOf(history *resume.History) ignoredLook {
	files := &history.Files
	return ignoredLook{
		read: files.Read, own: newOwnTimes(slices.Collect(maps.Values(files.AttemptSpans))),
		firstRead: history.FirstStart(), firstCommand: files.FirstCommand, swept: files.Swept,
	}
}

// roots gives the ignored paths that the run may have read, each with the time from which a change in it counts.
func (l ignoredLook) roots(ignored []string) map[string]int64 {
	roots, readers := map[string]int64{}, reachOf(l.read, false)
	for _, root := range ignored {
		if readers.covers(root) {
			roots[root] = max(l.firstRead, l.swept)
		} else if l.firstCommand != 0 {
			roots[root] = max(l.firstCommand, l.swept)
		}
	}
	for _, folder := range readers.namedFolders(ignored) {
		roots[folder] = max(l.firstRead, l.swept)
	}
	return roots
}

// sweep gives the paths in those roots that others have changed.
func (p *Project) sweep(ctx context.Context, roots map[string]int64, own ownTimes) (changed []string) {
	for root, since := range roots {
		changed = append(changed, p.scanner.Sweep(ctx, root, func(path string, at time.Time) bool {
			return at.UnixNano() >= since && !own.include(path, at.UnixNano())
		})...)
	}
	return changed
}

// isIgnored goes by the last scan.
func (p *Project) isIgnored(path string) bool { return liesInAny(p.ignored.Paths, path) }

func liesInAny(sortedRoots []string, path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, found := slices.BinarySearch(sortedRoots, path); found {
			return true
		}
	}
	return false
}

// ownTimes says quickly, for any number of files, whether a change fell within one of the run's writes.
type ownTimes struct {
	// commands are in order, and do not overlap.
	commands []period
	// edits has the periods for each edited file, and for each folder around it.
	edits map[string][]period
}

type period struct{ start, end int64 }

func newOwnTimes(spans []*journalv1.WriteSpan) ownTimes {
	own := ownTimes{edits: map[string][]period{}}
	var commands []period
	for _, span := range spans {
		during := period{span.GetStart(), span.GetEnd()}
		if isCommand(span) {
			commands = append(commands, during)
		}
		for _, path := range span.GetPaths() {
			for ; path != filepath.Dir(path); path = filepath.Dir(path) {
				own.edits[path] = append(own.edits[path], during)
			}
		}
	}
	slices.SortFunc(commands, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	for _, next := range commands {
		if last := len(own.commands) - 1; last >= 0 && next.start <= own.commands[last].end {
			own.commands[last].end = max(own.commands[last].end, next.end)
		} else {
			own.commands = append(own.commands, next)
		}
	}
	return own
}

func (o ownTimes) include(path string, at int64) bool {
	holds := func(p period) bool { return p.start <= at && at <= p.end }
	i := sort.Search(len(o.commands), func(i int) bool { return o.commands[i].end >= at })
	return i < len(o.commands) && holds(o.commands[i]) || slices.ContainsFunc(o.edits[path], holds)
}
