package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// renaming keeps one sandbox from moving a folder between another's check of a path and its use of it.
var renaming sync.RWMutex

func (r *request) handle() error {
	call, a := modernize(r.call, r.payload)
	if call == unix.SYS_PRCTL && r.root < 0 {
		return r.begin()
	}
	r.adoptSockets()
	switch {
	case r.root < 0, call == unix.SYS_PRCTL:
		return errHandBack
	case call == unix.SYS_UMASK:
		r.umaskChanged = true
		return errHandBack
	case call == unix.SYS_SET_TID_ADDRESS, call == unix.SYS_SCHED_GETAFFINITY:
		return r.checkProgram()
	case call == unix.SYS_BIND:
		return r.bind(int(int32(a[0])), a[1], uint32(a[2]))
	case call == unix.SYS_SOCKET, call == unix.SYS_SOCKETPAIR:
		return newLocalSocket(int(int32(a[1])))
	case call == unix.SYS_CONNECT:
		return r.connect(int(int32(a[0])), a[1], uint32(a[2]))
	case call == unix.SYS_RENAMEAT2:
		renaming.Lock()
		defer renaming.Unlock()
		return r.rename(a)
	}
	renaming.RLock()
	defer renaming.RUnlock()
	switch call {
	case unix.SYS_OPENAT:
		return r.open(a[0], a[1], int(int32(a[2])), uint32(a[3]))
	case unix.SYS_MKDIRAT:
		return r.create(a[0], a[1], func(e entry) error { return unix.Mkdirat(e.folder, e.name, uint32(a[2])) })
	case unix.SYS_MKNODAT:
		return r.create(a[0], a[1], func(e entry) error { return r.makeNode(e, uint32(a[2]), int(a[3])) })
	case unix.SYS_SYMLINKAT:
		return r.symlink(a)
	case unix.SYS_LINKAT:
		return r.link(a)
	case unix.SYS_UNLINKAT:
		return r.unlink(a[0], a[1], int(int32(a[2])))
	case unix.SYS_TRUNCATE:
		return r.modify(atCWD, a[0], true, func(file string) error { return unix.Truncate(file, int64(a[1])) })
	case unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2:
		return r.chmod(call, a)
	}
	if file, ok := attributesOperand(call, a); ok {
		return r.changeAttributes(call, file)
	}
	return unix.ENOSYS
}

// begin runs when bubblewrap loads its filter, the last thing that it does before it starts the command.
func (r *request) begin() error {
	root, err := unix.Open(r.proc("root"), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := r.stillWaiting(); err != nil {
		_ = unix.Close(root)
		return err
	}
	r.root = root
	for path := range r.kept {
		if folder, err := r.openInRoot(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, unix.RESOLVE_NO_SYMLINKS); err == nil {
			r.kept[path], _ = os.OpenRoot(ownLink(folder))
			_ = unix.Close(folder)
		}
	}
	return errHandBack
}

func (r *request) check(path string) error {
	if r.guard.MayChange(path) {
		return nil
	}
	if call, _ := modernize(r.call, r.payload); call == unix.SYS_MKDIRAT {
		r.guard.RefusedFolder(path)
	} else {
		r.guard.Refused(path, false)
	}
	return unix.EROFS
}

func (r *request) checkLink(path string) error {
	if r.guard.MayLink(path) {
		return nil
	}
	r.guard.Refused(path, false)
	return unix.EROFS
}

// missingFolder reports a write to a folder that the sandbox does not show, which fails as if it were not there.
func (r *request) missingFolder(e entry, err error) error {
	if errors.Is(err, unix.ENOENT) && e.path != "" {
		_ = r.check(e.path)
	}
	return err
}

// missingFile reports a change to a file that the host has and the sandbox does not show, as by `rm -f ~/notes`.
func (r *request) missingFile(path string, err error) error {
	if errors.Is(err, unix.ENOENT) && r.guard.LeavesOut(path) {
		r.guard.Refused(path, false)
	}
	return err
}

// create makes a new name. One that exists is not a refusal: `mkdir -p` tries every folder on the way.
func (r *request) create(folder, address uint64, makeEntry func(entry) error) error {
	e, err := r.locate(folder, address, false)
	if err != nil {
		return r.missingFolder(e, err)
	}
	defer e.close()
	if _, err := e.stat(); err == nil || e.isDescriptor {
		return unix.EEXIST
	}
	if err := r.check(e.path); err != nil {
		return err
	}
	if err := r.adoptUmask(); err != nil {
		return err
	}
	return makeEntry(e)
}

// existing finds an entry that a call is about to remove or move.
func (r *request) existing(folder, address uint64) (entry, error) {
	e, err := r.locate(folder, address, false)
	if err != nil {
		return e, r.missingFile(e.path, err)
	} else if e.isDescriptor {
		return e, unix.EPERM
	}
	if _, err = e.stat(); err == nil {
		err = r.check(e.path)
	}
	if err != nil {
		e.close()
	}
	return e, r.missingFile(e.path, err)
}

func (r *request) unlink(folder, address uint64, flags int) error {
	e, err := r.existing(folder, address)
	if err != nil {
		return err
	}
	defer e.close()
	return unix.Unlinkat(e.folder, e.name+e.slash, flags)
}

func (r *request) symlink(a arguments) error {
	target, err := r.text(a[0])
	if err != nil {
		return err
	}
	return r.create(a[1], a[2], func(e entry) error {
		if err := r.checkLink(e.path); err != nil {
			return err
		}
		return unix.Symlinkat(target, e.folder, e.name+e.slash)
	})
}

func (r *request) link(a arguments) error {
	from, err := r.locate(a[0], a[1], a[4]&unix.AT_SYMLINK_FOLLOW != 0)
	if err != nil {
		return err
	}
	defer from.close()
	flags := 0
	if from.isDescriptor {
		flags = unix.AT_SYMLINK_FOLLOW // this is how a file opened with O_TMPFILE gets its name
	}
	return r.create(a[2], a[3], func(to entry) error {
		// A second name would be a way to change the file. This error has programs make a copy.
		if !r.guard.MayChange(from.path) {
			return unix.EXDEV
		}
		// The file may be a symbolic link.
		if err := cmp.Or(r.checkLink(to.path), r.stillWaiting()); err != nil {
			return err
		}
		return unix.Linkat(from.folder, from.name, to.folder, to.name+to.slash, flags)
	})
}

func (r *request) rename(a arguments) error {
	from, err := r.existing(a[0], a[1])
	if err != nil {
		return err
	}
	defer from.close()
	to, err := r.locate(a[2], a[3], false)
	if err != nil {
		return r.missingFolder(to, err)
	}
	defer to.close()
	if to.isDescriptor {
		return unix.EPERM
	}
	flags := uint(uint32(a[4]))
	if _, err := to.stat(); err == nil && flags&unix.RENAME_NOREPLACE != 0 {
		return unix.EEXIST // how mv finds out that its target is a folder
	}
	if err := r.checkMove(from, to); err != nil {
		return err
	}
	if flags&unix.RENAME_EXCHANGE != 0 {
		if err := r.checkMove(to, from); err != nil {
			return err
		}
	}
	return unix.Renameat2(from.folder, from.name+from.slash, to.folder, to.name+to.slash, flags)
}

// checkMove checks all that a rename would carry along, at its old path and at its new one.
func (r *request) checkMove(from, to entry) error {
	if from.name == "." || from.name == ".." {
		return unix.EBUSY
	}
	top := ownLink(from.folder) + "/" + from.name
	return filepath.WalkDir(top, func(path string, moved fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below := strings.TrimPrefix(path, top)
		if err := r.check(from.path + below); err != nil {
			return err
		}
		if err := r.check(to.path + below); err != nil || moved.Type() != fs.ModeSymlink {
			return err
		}
		return r.checkLink(to.path + below)
	})
}

func (r *request) chmod(call int32, a arguments) error {
	follow := call == unix.SYS_FCHMODAT || a[3]&unix.AT_SYMLINK_NOFOLLOW == 0
	if call == unix.SYS_FCHMODAT2 && a[3]&unix.AT_EMPTY_PATH != 0 {
		return unix.ENOSYS // programs then name the file through /proc
	}
	return r.modify(a[0], a[1], follow, func(file string) error { return unix.Chmod(file, uint32(a[2])) })
}

// modify changes a file in place. change gets a path that leads to the very file that was judged.
func (r *request) modify(folder, address uint64, follow bool, change func(file string) error) error {
	e, err := r.locate(folder, address, follow)
	if err != nil {
		return r.missingFile(e.path, err)
	}
	defer e.close()
	handle, info, err := e.pin()
	if err != nil {
		return r.missingFile(e.path, err)
	}
	defer unix.Close(handle)
	if err := cmp.Or(r.check(e.path), r.stillWaiting()); err != nil {
		return err
	}
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFCHR:
		return unix.EPERM // /dev/null is the host's own, and root is its owner
	case unix.S_IFLNK:
		return unix.EOPNOTSUPP
	}
	return change(ownLink(handle))
}
