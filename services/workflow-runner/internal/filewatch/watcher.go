// Package filewatch tells the changes that a run makes to the project's files from those that others make.
//
// It records the span of time of each write, and scans the files now and then. A file that has
// changed is the run's work if its change time lies in the span of a command, or of an edit of that
// file. So a scan can come at any time, even after the process was killed, and a run that only
// reads needs none. What it cannot see is an edit by someone else during one of the run's commands.
package filewatch

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/proc"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

const (
	// A write in progress is recorded as ending a little ahead, again and again, since a process that is killed cannot say when.
	minLease, maxLease = 250 * time.Millisecond, 2 * time.Second
	// A scan between two commands also says which of them changed files. A quick series of commands goes
	// without, unless someone else has changed something.
	scanInterval = 50 * time.Millisecond
)

// Journal is where a Watcher keeps what it learns.
type Journal interface {
	Next() int64
	History(*journalv1.Entry)
}

// Watcher follows one attempt. It is safe for concurrent use.
type Watcher struct {
	journal Journal

	// scanning lets one write begin at a time, and guards the rest of this group. It is taken before mu.
	scanning sync.Mutex
	project  *Project
	// failure is why a scan failed. There are no more after it.
	failure error
	gaps
	// endMarker is set once a write has begun. See proc.EndMarker.
	endMarker     string
	releaseMarker func()

	mu sync.Mutex
	// watched holds the paths that were read or edited, and anythingRead says that this attempt has read at all.
	watched      map[string]bool
	anythingRead bool
	// spans are the writes since the last scan, and open are those of them that have not ended.
	spans, open []*journalv1.WriteSpan
	// idleSince is when the last command or scan ended.
	idleSince time.Time
	began     time.Time
}

// New goes on from what earlier attempts knew of the project, and from the paths that they read.
func New(project *Project, read []string, j Journal) *Watcher {
	w := &Watcher{journal: j, project: project, watched: map[string]bool{}, began: time.Now()}
	w.newKernelWatcher = dirwatch.New
	for _, path := range read {
		w.watched[path] = true
	}
	return w
}

// Read notes the paths that a tool is about to read, so that scans cover them even if git ignores them.
func (w *Watcher) Read(paths []string) {
	// Times on files lag, so an edit just after the very first read could be dated before the attempt began.
	gitrepo.AwaitFileClock(w.began)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.anythingRead = true
	for _, path := range paths {
		if w.watched[path] || path == w.project.scanner.Workspace || !utf8.ValidString(path) {
			continue
		}
		if isAnyFile(path) || fspath.Exists(strings.TrimSuffix(path, gitrepo.IgnoredBelow)) {
			w.watched[path] = true
			w.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_PathRead{PathRead: path}})
		}
	}
}

// ReadAnything notes that a program is about to run which cannot write, but may open any file.
func (w *Watcher) ReadAnything() { w.Read([]string{anyFile}) }

// BeforeWrite looks for others' changes that an edit of paths, or with none a command, could cover up.
// Its only error is ctx's.
func (w *Watcher) BeforeWrite(ctx context.Context, paths []string) error {
	w.scanning.Lock()
	defer w.scanning.Unlock()
	isEdit := len(paths) > 0
	if isEdit && w.project.known == nil {
		w.scan(ctx)
	} else {
		w.inspect(paths)
	}
	switch {
	case w.commandIsRunning():
	case !isEdit:
		w.lookIntoGap(ctx, w.scanIsDue())
	case w.folders != nil, slices.ContainsFunc(paths, w.project.isIgnored):
		w.lookIntoGap(ctx, false)
	}
	return ctx.Err()
}

// Inspect looks for others' changes to the files that a command names, which may have come too late for its scan.
func (w *Watcher) Inspect(paths []string) {
	w.scanning.Lock()
	defer w.scanning.Unlock()
	w.inspect(paths)
}

// Place is where a write happens.
type Place int

// The places.
const (
	// Local writes end with this process.
	Local Place = iota
	// Remote ones are another runner's, and go on until it notices that this process is gone.
	Remote
)

// BeginWrite follows BeforeWrite. The caller commits the journal before the write, and calls end after it.
func (w *Watcher) BeginWrite(record int64, paths []string, where Place) (end func()) {
	running := w.openSpan(record, paths, where)
	if len(paths) > 0 {
		return sync.OnceFunc(running.end)
	}
	// Times on files lag. Without these short waits, a change just before or after a command could pass for its own.
	gitrepo.AwaitFileClock(running.start)
	return sync.OnceFunc(func() {
		running.end()
		gitrepo.AwaitFileClock(time.Now())
	})
}

func (w *Watcher) openSpan(record int64, paths []string, where Place) *write {
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if w.releaseMarker == nil {
		w.endMarker, w.releaseMarker, _ = proc.EndMarker() // a resume can do without
	}
	if len(paths) == 0 {
		w.closeGap()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	start := time.Now()
	span := &journalv1.WriteSpan{Position: w.journal.Next(), Record: record, Start: start.UnixNano(), Paths: paths}
	if where == Local {
		span.EndMarker = w.endMarker
	}
	if len(paths) > 0 {
		span.Start -= int64(gitrepo.ClockTick) // its files have just been inspected, so it need not wait
	} else {
		w.firstCommand = cmp.Or(w.firstCommand, span.GetStart())
	}
	w.spans, w.open, w.recent = append(w.spans, span), append(w.open, span), append(w.recent, span)
	running := &write{Watcher: w, span: span, start: start}
	running.extend()
	return running
}

func isCommand(span *journalv1.WriteSpan) bool { return len(span.GetPaths()) == 0 }

func (w *Watcher) commandIsRunning() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.open, isCommand)
}

// scanIsDue reports whether to scan before a command even if no folder has news. It needs scanning.
func (w *Watcher) scanIsDue() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.project.known == nil || time.Since(w.idleSince) >= scanInterval
}

// inspect costs a stat for each path, far less than a scan. It needs scanning.
func (w *Watcher) inspect(paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reportOutside(w.project.changedByOthers(paths, w.asOfNow(w.spans)))
}

// asOfNow copies a list of spans, and takes the end off those that are open. That end is
// a guess, which has passed if the process is suspended or short of CPU. It needs mu.
func (w *Watcher) asOfNow(spans []*journalv1.WriteSpan) []*journalv1.WriteSpan {
	spans = slices.Clone(spans)
	for _, span := range w.open {
		endless := proto.CloneOf(span)
		endless.End, spans[slices.Index(spans, span)] = math.MaxInt64, endless
	}
	return spans
}

// scan needs scanning, and that no command is running. An edit may be, and may end meanwhile.
func (w *Watcher) scan(ctx context.Context) {
	if w.failure != nil {
		return
	}
	w.mu.Lock()
	spans, unfinished, watched := w.asOfNow(w.spans), slices.Clone(w.open), slices.Collect(maps.Keys(w.watched))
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
	w.spans, w.idleSince = unfinished, time.Now()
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
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if w.folders != nil {
		w.folders.close()
	}
	if w.releaseMarker != nil {
		w.releaseMarker()
		w.releaseMarker = nil
	}
}

// write is a span that has not ended.
type write struct {
	*Watcher
	span    *journalv1.WriteSpan
	start   time.Time
	renewal *time.Timer
	ended   bool
}

// extend needs mu.
func (w *write) extend() {
	lease := min(max(time.Since(w.start)/4, minLease), maxLease)
	if isCommand(w.span) {
		w.span.Alive = time.Now().UnixNano()
	}
	w.saveUntil(time.Now().Add(lease))
	w.renewal = time.AfterFunc(lease*2/3, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.ended {
			w.extend()
		}
	})
}

func (w *write) end() {
	w.Read(w.span.GetPaths())
	if isCommand(w.span) {
		w.scanning.Lock()
		defer w.scanning.Unlock()
		if w.folders != nil {
			w.folders.notices() // these came while the command ran, so they pass for its work
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.renewal.Stop()
	w.ended, w.open = true, slices.DeleteFunc(w.open, func(span *journalv1.WriteSpan) bool { return span == w.span })
	if isCommand(w.span) {
		w.idleSince = time.Now()
	}
	w.span.Alive, w.span.EndMarker = 0, ""
	w.saveUntil(time.Now())
}

func (w *write) saveUntil(end time.Time) {
	w.span.End = end.UnixNano()
	w.saveSpan(w.span)
}
