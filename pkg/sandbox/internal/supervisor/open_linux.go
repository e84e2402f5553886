package supervisor

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownFlags are added to each file that the supervisor opens: it must not wait, and the file is not Skein's.
const ownFlags = unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

func writes(flags int) bool { return flags&(unix.O_WRONLY|unix.O_RDWR|unix.O_TRUNC) != 0 }

func (r *request) open(folder, address uint64, flags int, mode uint32) error {
	creates := flags&unix.O_CREAT != 0
	// Whatever the path becomes, these give no file's content. The flags are in a register, and cannot change.
	if flags&unix.O_PATH != 0 || flags&unix.O_DIRECTORY != 0 && !creates {
		return errHandBack
	}
	path, err := r.path(folder, address)
	if err != nil {
		return err
	}
	if flags&writeFlags == 0 {
		if handled, err := r.openPlainPath(path, flags); handled {
			return err
		}
	} else {
		// A process that Skein is forking would hold the file open for writing until it has started.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}

	exclusive := creates && flags&unix.O_EXCL != 0
	e, err := r.resolve(path, !exclusive && flags&unix.O_NOFOLLOW == 0)
	if err != nil && creates {
		return r.missingFolder(e, err)
	} else if err != nil {
		return r.missingToOpen(e.path, flags, err)
	}
	defer e.close()
	if creates && e.slash != "" {
		return unix.EISDIR
	}
	for {
		err := r.openExisting(e, flags)
		if !errors.Is(err, unix.ENOENT) || !creates || e.isDescriptor {
			return r.missingToOpen(e.path, flags, err)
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

// missingToOpen is missingFile for an opening, which is a change only if it was for writing.
func (r *request) missingToOpen(path string, flags int, err error) error {
	if !writes(flags) {
		return err
	}
	return r.missingFile(path, err)
}

// openPlainPath is the quick way to read a file. A path with no symbolic link in it is the file's real path.
func (r *request) openPlainPath(path string, flags int) (handled bool, err error) {
	real := filepath.Clean(path)
	if strings.HasPrefix(real, "/dev/") {
		return false, nil
	}
	fd, err := r.openInRoot(path, flags|ownFlags, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return errors.Is(err, unix.ENOENT), err
	}
	return true, r.giveForReading(fd, real, flags)
}

// giveForReading judges a file once it is open, so that what is judged is no older than what can be read.
func (r *request) giveForReading(fd int, path string, flags int) error {
	var info unix.Stat_t
	err := unix.Fstat(fd, &info)
	kind := info.Mode & unix.S_IFMT
	isNamed := filepath.IsAbs(path)
	if err == nil && isNamed && kind != unix.S_IFDIR && (r.isHostsPipe(info, path) || !r.guard.MayRead(path)) {
		err = unix.EACCES
	}
	switch {
	case err != nil:
		_ = unix.Close(fd)
		return err
	case kind == unix.S_IFIFO && isNamed && flags&unix.O_NONBLOCK == 0:
		defer unix.Close(fd)
		return r.awaitPeer(fd, flags, onceItHasAWriter)
	}
	return r.give(fd, flags)
}

// checkOpen judges opening a file that exists for writing.
func (r *request) checkOpen(e entry, handle int, isRegular bool, flags int) error {
	isPipe := !filepath.IsAbs(e.path)
	if isPipe || r.guard.MayChange(e.path) {
		return nil
	}
	mayOnlyRead := flags&(unix.O_RDWR|unix.O_TRUNC|unix.O_APPEND) == unix.O_RDWR
	r.guard.Refused(e.path, mayOnlyRead && isRegular && isDatabase(handle, e.name))
	return unix.EROFS
}

// isDatabase knows SQLite's main file by its first bytes, and the files beside it by their names.
func isDatabase(handle int, name string) bool {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	fd, err := reopen(handle, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	const signature = "SQLite format 3\x00"
	var start [len(signature)]byte
	n, err := unix.Read(fd, start[:])
	return err == nil && string(start[:n]) == signature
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

// openExisting looks at what kind of file it is before it opens it.
func (r *request) openExisting(e entry, flags int) error {
	handle, info, err := e.pin()
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	var fileSystem unix.Statfs_t
	if err := errors.Join(unix.Fstatfs(handle, &fileSystem), r.stillWaiting()); err != nil {
		return err
	}
	kind := info.Mode & unix.S_IFMT
	switch {
	case flags&unix.O_CREAT != 0 && flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case kind == unix.S_IFDIR && flags&writeFlags != 0:
		return unix.EISDIR
	case kind == unix.S_IFLNK:
		return unix.ELOOP
	case kind != unix.S_IFDIR && e.slash != "":
		return unix.ENOTDIR
	case kind == unix.S_IFCHR && uint64(info.Rdev) == unix.Mkdev(5, 0): //nolint:unconvert // Rdev is narrower on some architectures
		return r.openTerminal(flags)
	case r.isHostsPipe(info, e.path):
		return unix.EACCES
	case fileSystem.Type == unix.PROC_SUPER_MAGIC && writes(flags):
		return unix.EACCES // these files act with the rights of whoever opened them
	case !writes(flags):
		fd, err := reopen(handle, flags)
		if err != nil {
			return err
		}
		return r.giveForReading(fd, e.path, flags)
	}
	if err := r.checkOpen(e, handle, kind == unix.S_IFREG, flags); err != nil {
		return err
	}
	fd, err := reopen(handle, flags)
	if errors.Is(err, unix.ENXIO) && kind == unix.S_IFIFO && flags&unix.O_NONBLOCK == 0 {
		return r.awaitPeer(handle, flags, reopen)
	} else if err != nil {
		return err
	}
	return r.give(fd, flags)
}

func reopen(handle, flags int) (int, error) {
	return unix.Open(ownLink(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|ownFlags, 0)
}
