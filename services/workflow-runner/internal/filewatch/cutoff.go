package filewatch

import (
	"os"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// maxFailover is how long a cluster may take to move a run, even while Temporal is down.
const maxFailover = time.Minute

// endOf says when a write ended, which a process that was killed could not record.
//
// A marker gives the exact time. With none, a command ends when it was last known to run, so that later changes are in doubt,
// as after a power cut. But in a failover its runner may be only frozen or out of reach, so the command counts as running still.
func endOf(span *journalv1.WriteSpan, resumed time.Time, failover bool) int64 {
	if killed, ok := awaitMarker(span, resumed); ok {
		return killed.UnixNano()
	}
	if cutOffCommand := span.GetAlive() != 0; !cutOffCommand {
		return span.GetEnd()
	}
	if limit := time.Unix(0, span.GetAlive()).Add(maxFailover); failover && resumed.Before(limit) {
		return limit.UnixNano()
	}
	return span.GetAlive()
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
