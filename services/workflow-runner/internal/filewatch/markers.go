package filewatch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// A process that is killed cannot record when its writes ended. So whatever outlives it makes an empty file, the end marker,
// whose time says so: the process watcher, or the runner that made the write. Markers are in Skein's folder, which a cluster shares.

// markerLifetime ends with a marker's removal. A resume after that asks about the last changes of the writes that were cut off.
const markerLifetime = 90 * 24 * time.Hour

func markerFolder(home string) string { return filepath.Join(home, "end-markers") }

// prepareMarkers makes the markers' folder, and removes the old ones. A resume can do without, so it reports no error.
func prepareMarkers(home string) (folder string) {
	folder = markerFolder(home)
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

// ownMarker is for one span alone, where its process has seen it end and could not store that.
func ownMarker(home string, span *journalv1.WriteSpan) string {
	return filepath.Join(markerFolder(home), fmt.Sprint(filepath.Base(span.GetEndMarker()), ".", span.GetStart()))
}

// commit also forgets the ends that are now stored.
func (w *Watcher) commit(ctx context.Context) error {
	w.mu.Lock()
	markers := slices.Collect(maps.Keys(w.unstored))
	w.mu.Unlock()
	if err := w.journal.Commit(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, marker := range markers {
		delete(w.unstored, marker)
	}
	return nil
}

// storeEnds commits the ends of the last writes. If the store has failed, it leaves them in markers.
func (w *Watcher) storeEnds(ctx context.Context) {
	w.mu.Lock()
	ends := maps.Clone(w.unstored)
	w.mu.Unlock()
	if len(ends) == 0 || w.commit(ctx) == nil {
		return
	}
	for marker, end := range ends {
		_ = MarkEnd(marker, end) // without it, a resume asks
	}
}

// settleEnd gives a span that was cut off its end.
//
// A marker has the exact time, unless it comes long after the last heartbeat: its maker may have noticed the end late.
// Otherwise the span ends when the write was last known to run, and later changes are in doubt.
// That is so after a power cut, and when a runner has frozen or lost its machine.
func settleEnd(home string, span *journalv1.WriteSpan, resumed time.Time) {
	if end, ok := awaitMarker(home, span, resumed); ok && end.Before(time.Unix(0, span.GetEnd()).Add(maxDelay)) {
		span.End, span.Alive = end.UnixNano(), 0
	} else {
		span.End = cmp.Or(span.GetAlive(), span.GetEnd())
	}
}

// awaitMarker waits a moment, since a run may be taken over before its killed owner's commands have been ended.
func awaitMarker(home string, span *journalv1.WriteSpan, resumed time.Time) (end time.Time, ok bool) {
	const grace, interval = 500 * time.Millisecond, 5 * time.Millisecond
	patience := min(time.Unix(0, span.GetEnd()).Sub(resumed), maxLease) + grace
	for ; span.GetEndMarker() != ""; time.Sleep(interval) {
		for _, path := range []string{ownMarker(home, span), span.GetEndMarker()} {
			if marker, err := os.Lstat(path); err == nil {
				return marker.ModTime(), true
			}
		}
		if time.Since(resumed) >= patience {
			break
		}
	}
	return time.Time{}, false
}
