package supervisor

import (
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ownFlags are added to each file that the supervisor opens: it must not wait, and the file is not Skein's.
const ownFlags = unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

func (r *request) open(folder, address uint64, flags int, mode uint32) error {
	creates := flags&unix.O_CREAT != 0 && flags&unix.O_PATH == 0
	exclusive := creates && flags&unix.O_EXCL != 0
	e, err := r.locate(folder, address, !exclusive && flags&unix.O_NOFOLLOW == 0)
	if err != nil {
		if !creates {
			return errHandBack
		}
		return r.missingFolder(e, err)
	}
	defer e.close()
	if !creates {
		if info, err := e.stat(); err == nil && info.Mode&unix.S_IFMT != unix.S_IFDIR && r.checkOpen(e, flags) != nil {
			return unix.EROFS
		}
		return errHandBack
	}
	if e.slash != "" {
		return unix.EISDIR
	}

	// A process that Skein is forking would hold the file open for writing until it has started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for {
		err := r.openExisting(e, flags)
		if !errors.Is(err, unix.ENOENT) || e.isDescriptor {
			return err
		}
		// The kernel also says ENOENT of a caller that has been killed, and would go on saying it.
		if err := r.stillWaiting(); err != nil {
			return err
		}
		// If another process has made the file meanwhile, it is opened as an existing one.
		if err := r.openNew(e, flags, mode); !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
}

// checkOpen judges opening a file that exists.
func (r *request) checkOpen(e entry, flags int) error {
	writes := flags&(unix.O_WRONLY|unix.O_RDWR|unix.O_TRUNC) != 0
	isPipe := !filepath.IsAbs(e.path)
	if !writes || isPipe || r.guard.MayChange(e.path) {
		return nil
	}
	r.guard.Refused(e.path, flags&(unix.O_RDWR|unix.O_TRUNC|unix.O_APPEND) == unix.O_RDWR)
	return unix.EROFS
}

func (r *request) openNew(e entry, flags int, mode uint32) error {
	if err := r.check(e.path); err != nil {
		return err
	}
	if err := r.adoptUmask(); err != nil {
		return err
	}
	fd, err := unix.Openat(e.folder, e.name, flags|unix.O_EXCL|ownFlags, mode)
	if err != nil {
		return err
	}
	return r.give(fd, flags)
}

// openExisting first takes a handle that opens nothing, to see what kind of file it is.
func (r *request) openExisting(e entry, flags int) error {
	handleFlags := unix.O_PATH | unix.O_CLOEXEC
	if !e.isDescriptor {
		handleFlags |= unix.O_NOFOLLOW
	}
	handle, err := unix.Openat(e.folder, e.name, handleFlags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	var info unix.Stat_t
	var fileSystem unix.Statfs_t
	if err := errors.Join(unix.Fstat(handle, &info), unix.Fstatfs(handle, &fileSystem), r.stillWaiting()); err != nil {
		return err
	}
	kind := info.Mode & unix.S_IFMT
	switch {
	case flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case kind == unix.S_IFDIR:
		return unix.EISDIR
	case kind == unix.S_IFLNK:
		return unix.ELOOP
	case kind == unix.S_IFCHR && uint64(info.Rdev) == unix.Mkdev(5, 0): //nolint:unconvert // Rdev is narrower on some architectures
		return unix.ENXIO // opened from here, /dev/tty would be Skein's terminal
	case fileSystem.Type == unix.PROC_SUPER_MAGIC:
		return unix.EACCES // these files act with the rights of whoever opened them
	}
	if err := r.checkOpen(e, flags); err != nil {
		return err
	}
	fd, err := reopen(handle, flags)
	if errors.Is(err, unix.ENXIO) && kind == unix.S_IFIFO && flags&unix.O_NONBLOCK == 0 {
		return r.awaitReader(handle, flags)
	} else if err != nil {
		return err
	}
	return r.give(fd, flags)
}

func reopen(handle, flags int) (int, error) {
	return unix.Open(ownLink(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|ownFlags, 0)
}

// awaitReader opens a named pipe for writing once it has a reader, while the supervisor serves other calls.
func (r *request) awaitReader(handle, flags int) error {
	// It may outlive the supervisor, so it has its own copies of the descriptors.
	handle, err := unix.FcntlInt(uintptr(handle), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	notifications, err := unix.FcntlInt(uintptr(r.notifications), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		_ = unix.Close(handle)
		return err
	}
	waiting := &request{Supervisor: &Supervisor{notifications: notifications}, notification: r.notification}
	go func() {
		defer unix.Close(handle)
		defer unix.Close(notifications)
		for ; waiting.stillWaiting() == nil; time.Sleep(2 * time.Millisecond) {
			fd, err := reopen(handle, flags)
			if err == nil {
				err = waiting.give(fd, flags)
			}
			if !errors.Is(err, unix.ENXIO) {
				waiting.answer(err)
				return
			}
		}
	}()
	return errAnswerLater
}
