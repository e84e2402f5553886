package dirwatch

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The kernel's limits are for all of a user's processes. This one keeps to half, so that an editor or a test runner has some left.
var (
	watchQuota    = &quota{limit: sync.OnceValue(func() int64 { return kernelLimit("max_user_watches") / 2 })}
	instanceQuota = &quota{limit: sync.OnceValue(func() int64 { return kernelLimit("max_user_instances") / 2 })}
)

type quota struct {
	limit func() int64
	inUse atomic.Int64
}

// take counts one more even if it reports that this is too many.
func (q *quota) take() (withinLimit bool) { return q.inUse.Add(1) <= q.limit() }

func (q *quota) giveBack(count int) { q.inUse.Add(-int64(count)) }

func kernelLimit(name string) int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/" + name)
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // with no limit to go by, callers poll
	return limit
}

// Watcher reads inotify. It is not safe for concurrent use.
type Watcher struct {
	scope   Scope
	fd      int
	paths   map[int32]string
	watches map[string]int32
}

// New gives nil if it cannot watch, as on a network file system, where other machines' changes go unseen.
func New(root string, scope Scope) *Watcher {
	const zfsMagic = 0x2fc12fc1
	var fileSystem unix.Statfs_t
	_ = unix.Statfs(root, &fileSystem)
	switch uint32(fileSystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return nil
	}
	if !instanceQuota.take() {
		instanceQuota.giveBack(1)
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		instanceQuota.giveBack(1)
		return nil
	}
	return &Watcher{scope: scope, fd: fd, paths: map[int32]string{}, watches: map[string]int32{}}
}

// Add watches one folder, without those in it. It reports false if there are no watches left.
func (w *Watcher) Add(path string) bool {
	if _, watched := w.watches[path]; watched {
		return true
	}
	var events uint32 = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	if w.scope == Contents {
		events |= unix.IN_MODIFY | unix.IN_EXCL_UNLINK
	}
	id, err := unix.InotifyAddWatch(w.fd, path, events)
	if err != nil {
		// A folder that is gone or unreadable is its parent's business.
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
	}
	if earlier, moved := w.paths[int32(id)]; moved {
		delete(w.watches, earlier)
		watchQuota.giveBack(1)
	}
	w.paths[int32(id)], w.watches[path] = path, int32(id)
	return watchQuota.take()
}

// Remove ends the watch on a folder.
func (w *Watcher) Remove(path string) {
	if id, watched := w.watches[path]; watched {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // a removed folder has lost its watch already
		delete(w.watches, path)
		delete(w.paths, id)
		watchQuota.giveBack(1)
	}
}

// Changes gives what has happened since the last call.
func (w *Watcher) Changes() (found Changes) {
	var buffer [16 << 10]byte
	for found.Complete = true; ; {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			found.Complete = found.Complete && errors.Is(err, unix.EAGAIN)
			return found
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			_, _ = binary.Decode(events, binary.NativeEndian, &event) // the kernel gives whole events
			name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:][:event.Len])
			events = events[unix.SizeofInotifyEvent+event.Len:]

			found.Complete = found.Complete && event.Mask&unix.IN_Q_OVERFLOW == 0
			folder, known := w.paths[event.Wd]
			if !known || name == "" || w.scope == Names && event.Mask == unix.IN_ATTRIB {
				continue
			}
			path := filepath.Join(folder, name)
			found.Paths, found.Folders = append(found.Paths, path), append(found.Folders, folder)
			if event.Mask&unix.IN_ISDIR != 0 && event.Mask&unix.IN_ATTRIB == 0 {
				found.Replaced = append(found.Replaced, path)
			}
		}
	}
}

// Close frees the watches.
func (w *Watcher) Close() {
	watchQuota.giveBack(len(w.watches))
	instanceQuota.giveBack(1)
	go unix.Close(w.fd) // the kernel takes tens of milliseconds over it, and nothing was written
}
