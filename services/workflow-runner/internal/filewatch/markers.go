package filewatch

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// A process that is killed cannot record when its writes ended. So whatever outlives it makes an empty file, the end marker,
// whose time says so: the process watcher, or the runner that made the write. Markers are in Skein's folder, which a cluster shares.

// markerLifetime ends with a marker's removal. A resume after that asks about the last changes of the writes that were cut off.
const markerLifetime = 90 * 24 * time.Hour

// prepareMarkers makes the markers' folder, and removes the old ones. A resume can do without, so it reports no error.
func prepareMarkers(home string) (folder string) {
	folder = filepath.Join(home, "end-markers")
	_ = os.MkdirAll(folder, 0o700)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > markerLifetime {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	return folder
}

func newMarkerPath(folder string) string { return filepath.Join(folder, rand.Text()) }

// MarkEnd makes the marker of a write that ran on this runner, for a run whose owner it has lost.
func MarkEnd(marker string, end time.Time) error {
	draft := marker + ".new"
	return cmp.Or(os.WriteFile(draft, nil, 0o600), os.Chtimes(draft, end, end), os.Rename(draft, marker))
}

// settleEnd gives a span that was cut off its end.
//
// A marker has the exact time, unless it comes long after the last heartbeat: its maker may have noticed the end late.
// Otherwise the span ends when the write was last known to run, and later changes are in doubt.
// That is so after a power cut, and when a runner has frozen or lost its machine.
func settleEnd(span *journalv1.WriteSpan, resumed time.Time) {
	if end, ok := awaitMarker(span, resumed); ok && end.Before(time.Unix(0, span.GetEnd()).Add(maxDelay)) {
		span.End, span.Alive = end.UnixNano(), 0
	} else {
		span.End = cmp.Or(span.GetAlive(), span.GetEnd())
	}
}

// awaitMarker waits a moment, since a run may be taken over before its killed owner's commands have been ended.
func awaitMarker(span *journalv1.WriteSpan, resumed time.Time) (end time.Time, ok bool) {
	const grace, interval = 500 * time.Millisecond, 5 * time.Millisecond
	patience := min(time.Unix(0, span.GetEnd()).Sub(resumed), maxLease) + grace
	for ; span.GetEndMarker() != ""; time.Sleep(interval) {
		if marker, err := os.Lstat(span.GetEndMarker()); err == nil {
			return marker.ModTime(), true
		}
		if time.Since(resumed) >= patience {
			break
		}
	}
	return time.Time{}, false
}
