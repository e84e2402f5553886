package filewatch

import (
	"cmp"
	"os"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// endOf says when a write ended, which a process that was killed could not record.
//
// A marker gives the exact time, unless the process had been suspended: the command may then have ended long before.
// Otherwise a command ends when it was last known to run, so that later changes are in doubt. That is so after
// a power cut, and when a runner has fallen silent.
func endOf(span *journalv1.WriteSpan, resumed time.Time) int64 {
	if killed, ok := awaitMarker(span, resumed); ok && killed.Before(time.Unix(0, span.GetEnd()).Add(maxDelay)) {
		return killed.UnixNano()
	}
	return cmp.Or(span.GetAlive(), span.GetEnd())
}

// awaitMarker waits a moment for a command's, since a run may be taken over before its killed owner's commands have been ended.
func awaitMarker(span *journalv1.WriteSpan, resumed time.Time) (killed time.Time, ok bool) {
	const grace, interval = 500 * time.Millisecond, 5 * time.Millisecond
	patience := min(time.Unix(0, span.GetEnd()).Sub(resumed), maxLease) + grace
	for ; span.GetEndMarker() != ""; time.Sleep(interval) {
		if marker, err := os.Lstat(span.GetEndMarker()); err == nil {
			return gitrepo.ChangeTime(marker), true
		}
		if span.GetAlive() == 0 || time.Since(resumed) >= patience {
			break
		}
	}
	return time.Time{}, false
}
