package gitrepo

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime is when a file was last written to, made or moved. Unlike the modification time, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}

// AwaitFileClock returns once every change to a file gets a time no earlier than t. Here those times do not lag.
func AwaitFileClock(time.Time) {}
