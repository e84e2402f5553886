package index

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// changeTime is the one time of a file that no program can set.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

// watchesInUse counts those of the whole process, which keeps to watchLimit so that the user's editor has some left.
var watchesInUse atomic.Int64

var watchLimit = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return limit / 2
})

// watcher reads inotify when it is asked, not in the background, so it knows of every change made before the question.
type watcher struct {
	fd      int
	paths   map[int32]string
	watches map[string]int32
}

// newWatcher gives nil if it cannot watch, as on a network file system, where other machines' changes go unseen.
func newWatcher(root string) *watcher {
	const zfsMagic = 0x2fc12fc1
	var fileSystem unix.Statfs_t
	_ = unix.Statfs(root, &fileSystem)
	switch uint32(fileSystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, paths: map[int32]string{}, watches: map[string]int32{}}
}

// add reports false if there are no watches left.
func (w *watcher) add(path string) bool {
	if _, watched := w.watches[path]; watched {
		return true
	}
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	id, err := unix.InotifyAddWatch(w.fd, path, events)
	if err != nil {
		// A folder that is gone or unreadable is its parent's business.
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
	}
	if earlier, moved := w.paths[int32(id)]; moved {
		delete(w.watches, earlier)
		watchesInUse.Add(-1)
	}
	w.paths[int32(id)], w.watches[path] = path, int32(id)
	return watchesInUse.Add(1) <= watchLimit()
}

func (w *watcher) remove(path string) {
	if id, watched := w.watches[path]; watched {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // a removed folder has lost its watch already
		delete(w.watches, path)
		delete(w.paths, id)
		watchesInUse.Add(-1)
	}
}

// changes gives the folders whose entries have changed, and the paths at which another folder may now stand.
func (w *watcher) changes() (changed, replaced []string, complete bool) {
	var buffer [16 << 10]byte
	for complete = true; ; {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			return changed, replaced, complete && errors.Is(err, unix.EAGAIN)
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			_, _ = binary.Decode(events, binary.NativeEndian, &event) // the kernel gives whole events
			name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:][:event.Len])
			events = events[unix.SizeofInotifyEvent+event.Len:]

			complete = complete && event.Mask&unix.IN_Q_OVERFLOW == 0
			folder, known := w.paths[event.Wd]
			if !known || name == "" || event.Mask == unix.IN_ATTRIB {
				continue
			}
			changed = append(changed, folder)
			if event.Mask&unix.IN_ISDIR != 0 && event.Mask&unix.IN_ATTRIB == 0 {
				replaced = append(replaced, filepath.Join(folder, name))
			}
		}
	}
}

func (w *watcher) close() {
	watchesInUse.Add(-int64(len(w.watches)))
	go unix.Close(w.fd) // the kernel takes tens of milliseconds over it, and nothing was written
}
