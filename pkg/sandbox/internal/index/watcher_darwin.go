package index

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime is the one time of a file that no program can set.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}

// watcher is never made on macOS, whose notices come after a delay. The index polls.
type watcher struct{}

func newWatcher(string) *watcher { return nil }

func (*watcher) add(string) bool                                      { return false }
func (*watcher) remove(string)                                        {}
func (*watcher) changes() (changed, replaced []string, complete bool) { return nil, nil, false }
func (*watcher) close()                                               {}
