// Package filewatch tells the changes that a run makes to the project's files from those that others make.
//
// It records the span of time of each write, and scans the files now and then. A file that has
// changed is the run's work if its change time lies in the span of a command, or of an edit of that
// file. So a scan can come at any time, even after the process was killed, and a run that only
// reads needs none. What it cannot see is an edit by someone else during one of the run's commands.
package filewatch

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// A scan between two commands also says which of them changed files. A quick series of commands goes
// without, unless someone else has changed something.
const scanInterval = 50 * time.Millisecond

// Journal is where a Watcher keeps what it learns.
type Journal interface {
	Next() int64
	History(*journalv1.Entry)
	Commit(context.Context) error
}

// longestPath keeps the words of a command that cannot be paths out of the journal.
const longestPath = 1024

// Watcher follows one attempt. It is safe for concurrent use.
type Watcher struct {
	journal Journal
	// surveying ends with the Watcher.
	surveying   context.Context
	stopSurveys context.CancelFunc

	// scanning lets one write begin at a time, and guards the rest of this group. It is taken before mu.
	scanning sync.Mutex
	project  *Project
	// failure is why a scan failed. There are no more after it.
	failure error
	gaps

	mu sync.Mutex
	// watched holds the paths that were read or edited, and anythingRead says that this attempt has read at all.
	watched      map[string]bool
	anythingRead bool
	// surveyed says that Survey has no more to do.
	anythingListed, surveyed bool
	// spans are those of the writes since the last scan, and open are the writes that have not ended.
	spans []*journalv1.WriteSpan
	open  []*Write
	// markers is the folder of the end markers, and endMarker this process's own. The first write sets them.
	markers, endMarker string
	releaseMarker      func()
	// unstored has the end of each write whose end the journal may not have committed, by the path of its own marker.
	unstored map[string]time.Time
	// lastDelay is how long the last write took to begin.
	lastDelay time.Duration
	// scanned is when the last scan began; zero before the first.
	scanned time.Time
	// idleSince is when the last command or scan ended.
	idleSince time.Time
	began     time.Time
}

// New goes on from what earlier attempts knew of the project, and from the paths that they read.
func New(project *Project, read []string, j Journal) *Watcher {
	w := &Watcher{journal: j, project: project, watched: map[string]bool{}, unstored: map[string]time.Time{}, began: time.Now()}
	w.surveying, w.stopSurveys = context.WithCancel(context.Background())
	w.scanned, w.newKernelWatcher = project.scanned, dirwatch.New
	for _, path := range read {
		w.watched[path] = true
	}
	return w
}

// Read notes the paths that a tool is about to read, so that scans cover them even if git ignores them.
// It also reports those that someone has just changed, since a scan would miss a change that is undone by then.
func (w *Watcher) Read(paths []string) {
	// Times on files lag, so an edit just after the very first read could be dated before the attempt began.
	gitrepo.AwaitFileClock(w.began)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.anythingRead = true
	for _, path := range paths {
		w.watch(path)
		if fspath.Inside(w.project.scanner.Workspace, path) {
			w.inspect(path)
		}
	}
}

// watch needs mu.
func (w *Watcher) watch(path string) {
	if w.watched[path] || path == w.project.scanner.Workspace || len(path) > longestPath || !utf8.ValidString(path) {
		return
	}
	if strings.HasSuffix(path, gitrepo.Listed) && !w.anythingListed {
		w.anythingListed, w.surveyed = true, false // scans have left out the empty folders so far
	}
	if !isAnyFile(path) && !fspath.Exists(strings.TrimSuffix(path, gitrepo.IgnoredBelow)) {
		path += gitrepo.WasMissing
	}
	if !w.watched[path] {
		w.watched[path] = true
		w.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_PathRead{PathRead: path}})
	}
}

// ReadAnything notes that a program is about to run which cannot write, but may open any file.
func (w *Watcher) ReadAnything() { w.Read([]string{anyFile}) }

// Prepare makes the run's first scan, which can be slow, before a command is recorded as started. Its only error is ctx's.
func (w *Watcher) Prepare(ctx context.Context) error {
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if w.project.known == nil && !w.commandIsRunning() {
		w.lookBeforeCommand(ctx)
	}
	return ctx.Err()
}

// Baseline makes the run's first scan for a call that works on a copy of the files. Its only error is ctx's.
func (w *Watcher) Baseline(ctx context.Context) error {
	w.Read(nil)
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if w.project.known == nil && !w.commandIsRunning() {
		w.scan(ctx)
	}
	return ctx.Err()
}

// Survey scans in the background, once, for a read that finds files. The times on the files could not show later that one
// of those has gone. A run that ends first, as a short one that only reads does, does not wait for it.
func (w *Watcher) Survey() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.surveyed {
		return
	}
	w.surveyed = true
	forListing := w.anythingListed
	go func() {
		w.scanning.Lock()
		defer w.scanning.Unlock()
		if due := w.project.known == nil || forListing; due && w.surveying.Err() == nil && w.failure == nil && !w.commandIsRunning() {
			w.scan(w.surveying)
			w.failure = nil // it matters only to a run that writes, which then tries again
		}
	}()
}

// lookBefore looks for others' changes that a write could cover up. It needs scanning.
func (w *Watcher) lookBefore(ctx context.Context, intent Intent) {
	isEdit := len(intent.Paths) > 0
	if isEdit && w.project.known == nil {
		w.scan(ctx)
	} else {
		w.mu.Lock()
		w.inspect(intent.Paths...)
		w.mu.Unlock()
	}
	switch {
	case w.commandIsRunning():
	case !isEdit:
		w.lookBeforeCommand(ctx)
	case w.folders != nil, slices.ContainsFunc(intent.Paths, w.project.isIgnored):
		w.lookBeforeEdit(ctx)
	}
	w.Read(intent.Inputs)
}

// timeBegin starts to time a write's beginning. The function reports whether it took about as long as those before it.
// The limit is fixed now, so that one of two writes that are held up together does not excuse the other.
func (w *Watcher) timeBegin() (wasPrompt func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	began, limit := time.Now(), 2*w.lastDelay+maxDelay
	return func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lastDelay = time.Since(began)
		return w.lastDelay < limit
	}
}

func isCommand(span *journalv1.WriteSpan) bool { return len(span.GetPaths()) == 0 }

func (w *Watcher) commandIsRunning() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.open, func(x *Write) bool { return isCommand(x.span) && !x.inDoubt(time.Now()) })
}

// scanIsDue reports whether to scan before a command even if no folder has news. It needs scanning.
func (w *Watcher) scanIsDue() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.project.known == nil || time.Since(w.idleSince) >= scanInterval
}

// inspect reports the files that others have written to since the last scan. It costs a stat for each, and needs mu.
func (w *Watcher) inspect(paths ...string) {
	if w.scanned.IsZero() {
		return
	}
	for _, path := range paths {
		info, err := os.Lstat(path)
		isNew := err == nil && !info.IsDir() && gitrepo.ChangeTime(info).After(w.scanned)
		if isNew && !newWrites(w.asOfNow(w.spans), w.scanned).account(path) && !w.project.scanner.NeverCounts(path) {
			w.reportOutside([]string{path})
		}
	}
}

// asOfNow copies a list of spans, and gives each open one the end that it has so far, in place of its lease. It needs mu.
func (w *Watcher) asOfNow(spans []*journalv1.WriteSpan) []*journalv1.WriteSpan {
	spans = slices.Clone(spans)
	for _, x := range w.open {
		spans[slices.Index(spans, x.span)] = x.current()
	}
	return spans
}

// openSpans needs mu.
func (w *Watcher) openSpans() (spans []*journalv1.WriteSpan) {
	for _, x := range w.open {
		spans = append(spans, x.span)
	}
	return spans
}

// scan needs scanning, and that no command is running. An edit may be, and may end meanwhile.
func (w *Watcher) scan(ctx context.Context) {
	if w.failure != nil {
		return
	}
	w.mu.Lock()
	spans, unfinished, watched := w.asOfNow(w.spans), w.openSpans(), slices.Collect(maps.Keys(w.watched))
	if w.project.known == nil && w.anythingRead {
		w.project.scanned = w.began // what changed since may have been read before it did
	}
	w.mu.Unlock()

	found, err := w.project.scan(ctx, spans, watched)
	if err != nil {
		if ctx.Err() == nil {
			w.failure = err
		}
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spans, w.scanned, w.idleSince = unfinished, w.project.scanned, time.Now()
	w.unlisted = false
	w.saveScan(found)
	for _, span := range unfinished {
		w.saveSpan(span) // in the journal, a scan closes the account of all spans before it
	}
}

func (w *Watcher) saveSpan(span *journalv1.WriteSpan) {
	w.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_WriteSpan{WriteSpan: span}})
}

func (w *Watcher) saveScan(found *journalv1.FileScan) {
	w.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: found}})
}

// Close scans once more if there were writes since the last time. If ctx ends first, the next resume makes up for it.
// The error says why a resume will not be able to tell which files changed.
func (w *Watcher) Close(ctx context.Context) error {
	w.stopSurveys()
	w.storeEnds(ctx)
	w.scanning.Lock()
	defer w.scanning.Unlock()
	w.mu.Lock()
	due := len(w.spans) > 0 && len(w.open) == 0
	w.mu.Unlock()
	if due {
		w.scan(ctx)
	}
	return w.failure
}

// Release frees what the Watcher holds in the system. No write may begin after it.
func (w *Watcher) Release() {
	w.stopSurveys()
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if w.folders != nil {
		w.folders.close()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.releaseMarker != nil {
		w.releaseMarker()
		w.releaseMarker = nil
	}
}
