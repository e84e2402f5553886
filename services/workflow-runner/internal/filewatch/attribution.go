package filewatch

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// writes are a run's edits and commands since a scan.
type writes struct {
	since    time.Time
	commands []*journalv1.WriteSpan
	edits    []*journalv1.WriteSpan
	// lastByCommand is the latest change that may be a command's.
	lastByCommand time.Time
}

func newWrites(spans []*journalv1.WriteSpan, since time.Time) *writes {
	w := &writes{since: since.Add(-gitrepo.ClockTick)}
	for _, span := range spans {
		if isCommand(span) {
			w.commands = append(w.commands, span)
		} else {
			w.edits = append(w.edits, span)
		}
	}
	return w
}

// account reports whether the writes account for a change to a path.
func (w *writes) account(path string) bool {
	at, ownTime := w.changeTime(path)
	during := func(span *journalv1.WriteSpan) bool {
		return span.GetStart() <= at.UnixNano() && at.UnixNano() <= span.GetEnd()
	}
	if slices.ContainsFunc(w.edits, func(edit *journalv1.WriteSpan) bool {
		// An edit also makes the folders around its file.
		isAround := func(edited string) bool { return edited == path || ownTime && fspath.Inside(path, edited) }
		return during(edit) && slices.ContainsFunc(edit.GetPaths(), isAround)
	}) {
		return true
	}
	// A folder has only the time of the last change in it, which may be an edit's after a command removed the file.
	hiddenByEdit := !ownTime && len(w.commands) > 0 && slices.ContainsFunc(w.edits, during)
	byCommand := hiddenByEdit || slices.ContainsFunc(w.commands, during)
	// A change in doubt counts as someone else's, and as the run's too. So a resume asks, and does not simply recheck.
	inDoubt := slices.ContainsFunc(w.commands, func(span *journalv1.WriteSpan) bool {
		return span.GetAlive() != 0 && at.UnixNano() > span.GetEnd()
	})
	if (byCommand || inDoubt) && at.After(w.lastByCommand) {
		w.lastByCommand = at
	}
	return byCommand
}

// changeTime says when a path changed. A file that was removed, or moved with its folder, has no
// time of its own for that, so the nearest folder around it that has changed gives it.
func (w *writes) changeTime(path string) (at time.Time, ownTime bool) {
	for ownTime = true; path != filepath.Dir(path); path, ownTime = filepath.Dir(path), false {
		if info, err := os.Lstat(path); err == nil && gitrepo.ChangeTime(info).After(w.since) {
			return gitrepo.ChangeTime(info), ownTime
		}
	}
	return time.Time{}, false
}

// commandsThatChanged gives the records of all commands up to the last that changed a file, since a file has only its last time.
func (w *writes) commandsThatChanged() (records []int64) {
	if w.lastByCommand.IsZero() {
		return nil
	}
	for _, span := range w.commands {
		if span.GetStart() <= w.lastByCommand.UnixNano() {
			records = append(records, span.GetRecord())
		}
	}
	slices.Sort(records)
	return slices.Compact(records)
}
