package filewatch

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/proc"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

const (
	// localHeartbeat is how often this process confirms that a write of its own is still running.
	localHeartbeat = 150 * time.Millisecond
	// The journal hears of a long write less often. Each entry has a lease: the time by which the next one is due.
	maxLease = 2 * time.Second
	// maxDelay is how late a step may be on a busy machine. One that is later was held up, as by Ctrl-Z or a locked database.
	maxDelay = time.Second
)

// Intent describes a write that is about to be made.
type Intent struct {
	Record int64
	// Paths are those of an edit. A command has none, as it may change any file.
	Paths []string
	// Inputs are the files that it names, and so may read.
	Inputs []string
	// RemoteHeartbeat is set for a write on another runner, which outlives this process. It is how often Heartbeat will be called.
	RemoteHeartbeat time.Duration
	// AfterCommand, if set, gets the span of a command that has run.
	AfterCommand func(*journalv1.WriteSpan)
}

// Write is one edit or command. Its span covers only the time in which it is known to run, since any change
// in that time passes for its work. A nil Write, for an action that leaves the project alone, does nothing.
type Write struct {
	watcher *Watcher
	intent  Intent
	// endMarker is empty if there can be none.
	endMarker string

	// The watcher's mu guards the rest. span is nil while the write is not running.
	span  *journalv1.WriteSpan
	start time.Time
	// found is an edit's files as they were at its start.
	found []fs.FileInfo
	// heard is the last heartbeat, confirmed the last that showed the write to be running, and woke the first after a silence.
	heard, confirmed, woke time.Time
	ticker                 *time.Timer
	ended                  bool
}

// NewWrite gives a Write that has not begun.
func (w *Watcher) NewWrite(intent Intent) *Write {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.markers == "" {
		w.markers = prepareMarkers(w.project.scanner.Skip)
	}
	if intent.RemoteHeartbeat != 0 {
		return &Write{watcher: w, intent: intent, endMarker: newMarkerPath(w.markers)}
	}
	if w.releaseMarker == nil {
		w.endMarker, w.releaseMarker, _ = proc.EndMarker(newMarkerPath(w.markers)) // a resume can do without
	}
	return &Write{watcher: w, intent: intent, endMarker: w.endMarker}
}

// EndMarker is the path that a remote write's runner is to give MarkEnd.
func (x *Write) EndMarker() string {
	if x == nil {
		return ""
	}
	return x.endMarker
}

// Begin looks for others' changes that the write could cover up, and commits the start of its span.
// Call it at the last moment, after any wait. A second call does nothing.
func (x *Write) Begin(ctx context.Context) error {
	if x == nil {
		return nil
	}
	w := x.watcher
	for {
		wasPrompt := w.timeBegin()
		if !x.open(ctx) {
			return ctx.Err()
		}
		err := w.commit(ctx)
		if err == nil && wasPrompt() {
			break
		}
		// Someone may have edited a file during the delay, so the look has to be made again.
		if x.withdraw(); err != nil {
			return err
		}
	}
	w.mu.Lock()
	x.heard = time.Now()
	if x.intent.RemoteHeartbeat == 0 {
		x.ticker = time.AfterFunc(localHeartbeat, x.Heartbeat)
	}
	start := x.start
	w.mu.Unlock()
	x.awaitFileClock(start)
	return nil
}

// open reports whether it has opened a span.
func (x *Write) open(ctx context.Context) bool {
	w := x.watcher
	w.scanning.Lock()
	defer w.scanning.Unlock()
	if x.begun() {
		return false
	}
	w.lookBefore(ctx, x.intent)

	w.mu.Lock()
	defer w.mu.Unlock()
	if x.ended || ctx.Err() != nil {
		return false
	}
	x.start = time.Now()
	x.heard, x.found = x.start, x.files()
	x.span = &journalv1.WriteSpan{
		Position: w.journal.Next(), Record: x.intent.Record, Start: x.start.UnixNano(), Paths: x.intent.Paths, EndMarker: x.endMarker,
	}
	if isCommand(x.span) {
		w.firstCommand = cmp.Or(w.firstCommand, x.span.GetStart())
	} else {
		x.span.Start -= int64(gitrepo.ClockTick) // its files have just been inspected, so it need not wait
	}
	w.spans, w.recent, w.open = append(w.spans, x.span), append(w.recent, x.span), append(w.open, x)
	x.confirm(x.start)
	return true
}

func (x *Write) begun() bool {
	x.watcher.mu.Lock()
	defer x.watcher.mu.Unlock()
	return x.span != nil || x.ended
}

// withdraw empties a span in which nothing has run.
func (x *Write) withdraw() {
	x.watcher.mu.Lock()
	defer x.watcher.mu.Unlock()
	if x.span != nil {
		x.close(x.span.GetStart(), 0)
	}
}

// Heartbeat says that the process which makes the write is awake, and has not seen it end.
func (x *Write) Heartbeat() {
	if x == nil {
		return
	}
	x.watcher.mu.Lock()
	defer x.watcher.mu.Unlock()
	if x.span == nil {
		return
	}
	now := time.Now()
	if x.fellSilent(now) {
		x.woke = now
	}
	if x.heard = now; !x.inDoubt(now) {
		x.confirm(now)
	}
	if x.ticker != nil {
		x.ticker.Reset(localHeartbeat)
	}
}

func (x *Write) interval() time.Duration { return cmp.Or(x.intent.RemoteHeartbeat, localHeartbeat) }

func (x *Write) fellSilent(now time.Time) bool { return now.Sub(x.heard) > x.interval()+maxDelay }

// inDoubt reports that the write may have ended long ago. A command goes on while Skein is suspended, and can end
// at any time then. So a process that has just woken up proves nothing, until it has had time to notice that end.
func (x *Write) inDoubt(now time.Time) bool { return x.fellSilent(now) || now.Sub(x.woke) < maxDelay }

// confirm renews the span's lease if it would run out before the next heartbeat.
func (x *Write) confirm(now time.Time) {
	x.confirmed = now
	shortest := x.interval() * 3 / 2
	if now.Add(shortest).UnixNano() < x.span.GetEnd() {
		return
	}
	lease := max(min(now.Sub(x.start)/4, maxLease), shortest)
	x.span.Alive, x.span.End = now.UnixNano(), now.Add(lease).UnixNano()
	x.watcher.saveSpan(x.span)
}

// endAt gives the End and the Alive of a span that is seen to end at some time. One in doubt ends earlier, and keeps its Alive.
func (x *Write) endAt(seen int64) (end, alive int64) {
	if x.inDoubt(time.Now()) {
		return x.confirmed.UnixNano(), x.confirmed.UnixNano()
	}
	return seen, 0
}

// current copies the open span, with no end unless it is in doubt.
func (x *Write) current() *journalv1.WriteSpan {
	span := proto.CloneOf(x.span)
	span.End, span.Alive = x.endAt(math.MaxInt64)
	return span
}

// End may wait a moment, or scan the files unless ctx is done. A second call does nothing.
func (x *Write) End(ctx context.Context) {
	if x == nil {
		return
	}
	x.watcher.Read(x.intent.Paths)
	if len(x.intent.Paths) > 0 {
		x.end()
		return
	}
	w := x.watcher
	w.scanning.Lock()
	span := x.end()
	ended := time.Now()
	if w.unlisted && !w.commandIsRunning() {
		w.scan(ctx)
	}
	w.scanning.Unlock()
	x.awaitFileClock(ended)
	if span != nil && x.intent.AfterCommand != nil && ctx.Err() == nil {
		x.intent.AfterCommand(span)
	}
}

// end gives the span that it has closed, if one was open. It needs scanning for a command.
func (x *Write) end() *journalv1.WriteSpan {
	w := x.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	span := x.span
	if x.ended = true; span == nil {
		return nil
	}
	if isCommand(x.span) && !x.inDoubt(time.Now()) {
		w.unlisted = !w.listChanges(x.span) || w.unlisted
		w.idleSince = time.Now()
	}
	// Another runner's edit may take a moment to show here.
	if !isCommand(x.span) && x.intent.RemoteHeartbeat == 0 && slices.EqualFunc(x.found, x.files(), isUntouched) {
		x.close(x.span.GetStart(), 0)
	} else {
		x.close(x.endAt(time.Now().UnixNano()))
	}
	return span
}

// files has nil for a path of the edit's that does not exist.
func (x *Write) files() (files []fs.FileInfo) {
	for _, path := range x.intent.Paths {
		info, _ := os.Lstat(path)
		files = append(files, info)
	}
	return files
}

func isUntouched(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == nil && now == nil
	}
	return os.SameFile(before, now) && gitrepo.ChangeTime(before).Equal(gitrepo.ChangeTime(now))
}

func (x *Write) close(end, alive int64) {
	if x.ticker != nil {
		x.ticker.Stop()
	}
	if alive == 0 && x.endMarker != "" {
		x.watcher.unstored[ownMarker(x.watcher.project.scanner.Skip, x.span)] = time.Unix(0, end)
	}
	x.span.End, x.span.Alive, x.span.EndMarker = end, alive, ""
	x.watcher.saveSpan(x.span)
	x.span, x.watcher.open = nil, slices.DeleteFunc(x.watcher.open, func(other *Write) bool { return other == x })
}

// awaitFileClock keeps a change just before or after a command from passing for its own, since times on files lag.
func (x *Write) awaitFileClock(t time.Time) {
	if len(x.intent.Paths) == 0 {
		gitrepo.AwaitFileClock(t)
	}
}
