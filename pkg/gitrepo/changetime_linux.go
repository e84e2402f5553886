package gitrepo

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime is when a file was last written to, made or moved. Unlike the modification time, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

// AwaitFileClock returns once every change to a file gets a time no earlier than t.
// Linux takes those times from a clock that moves only every few milliseconds.
func AwaitFileClock(t time.Time) {
	for time.Since(t) < ClockTick {
		var coarse unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse) != nil || coarse.Nano() >= t.UnixNano() {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
