package sandbox

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/proc"
)

// Seatbelt reports what it denies only to the system's log, which needs an administrator, comes late and drops entries.
// So the profile has it stop each process whose write it denies. Skein notes that and lets the process go on, to get its error.
// No command can hide the error, since none ends while a process that it waits for is stopped.
const stopOffender = "(with send-signal SIGSTOP)"

// The looks come quickly at first and after each stop, as a program that is denied one file often tries many.
const minStopInterval, maxStopInterval = time.Millisecond, 100 * time.Millisecond

type processState struct {
	id, parent int
	stopped    bool
}

// watchForStops calls denied before it continues a stopped process of the command's, until the command ends.
func watchForStops(command *proc.Process, list func() []processState, denied func()) {
	for interval := minStopInterval; ; interval = min(2*interval, maxStopInterval) {
		select {
		case <-command.Done():
			return
		case <-time.After(interval):
		}
		for _, id := range stoppedIn(command.PID(), list()) {
			denied()
			_ = unix.Kill(id, unix.SIGCONT) // it may have been killed meanwhile
			interval = minStopInterval
		}
	}
}

// stoppedIn gives the stopped processes that are in a session, or descend from one that is.
func stoppedIn(session int, all []processState) (ids []int) {
	parents := make(map[int]int, len(all))
	for _, p := range all {
		parents[p.id] = p.parent
	}
	for _, p := range all {
		// The count of steps guards against a loop, since the list is not taken at one instant.
		for id, steps := p.id, 0; p.stopped && id > 1 && steps < len(all); id, steps = parents[id], steps+1 {
			if its, err := unix.Getsid(id); err == nil && its == session {
				ids = append(ids, p.id)
				break
			}
		}
	}
	return ids
}
