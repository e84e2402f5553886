package supervisor

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// attributeCalls change a file's times, owner, mode, flags or extended attributes, and nothing else.
func attributeCalls() []rule {
	return append(
		always(unix.SYS_UTIMENSAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_FCHMOD,
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT),
		rule{call: unix.SYS_IOCTL, argument: 1, equals: unix.FS_IOC_SETFLAGS},
	)
}

// operand is how a call names a file: by a folder's descriptor, the address of a path and AT_ flags.
// With no address it means the descriptor's own file.
type operand struct{ folder, address, flags uint64 }

// attributesOperand gives the file of one of attributeCalls.
func attributesOperand(call int32, a arguments) (file operand, ok bool) {
	switch call {
	case unix.SYS_FCHOWN, unix.SYS_FCHMOD, unix.SYS_FSETXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_IOCTL:
		return operand{folder: a[0]}, true
	case unix.SYS_SETXATTR, unix.SYS_REMOVEXATTR:
		return operand{atCWD, a[0], 0}, true
	case unix.SYS_LSETXATTR, unix.SYS_LREMOVEXATTR:
		return operand{atCWD, a[0], unix.AT_SYMLINK_NOFOLLOW}, true
	case unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT:
		return operand{a[0], a[1], a[2]}, true
	case unix.SYS_UTIMENSAT:
		return operand{a[0], a[1], a[3]}, true
	case unix.SYS_FCHOWNAT:
		return operand{a[0], a[1], a[4]}, true
	}
	return operand{}, false
}

// changeAttributes leaves an allowed change to the kernel, since owners have other numbers in the sandbox.
// A command that swaps the file after the check is still stopped by the mounts, unless the file is newer than they are.
func (r *request) changeAttributes(call int32, file operand) error {
	path, err := r.realPath(file)
	if errors.Is(err, unix.ENOENT) {
		return r.missingFile(path, err)
	} else if err != nil {
		return err
	}
	switch isDevice := filepath.Dir(path) == "/dev"; {
	case path == "":
		return errHandBack
	case isDevice && call != unix.SYS_UTIMENSAT:
		return unix.EPERM // /dev/null is the host's own, and root is its owner
	case !r.guard.MayChangeAttributes(path):
		r.guard.Refused(path, false)
		return unix.EROFS
	}
	return errHandBack
}

// realPath is "" for what has no name, such as a pipe or a deleted file. With ENOENT it gives the path that is missing.
func (r *request) realPath(file operand) (path string, err error) {
	if file.address != 0 {
		if path, err = r.text(file.address); err != nil {
			return "", err
		}
	}
	if path == "" && (file.address == 0 || file.flags&unix.AT_EMPTY_PATH != 0) {
		return r.descriptorPath(file.folder)
	}
	if path, err = r.absolute(file.folder, path); err != nil {
		return "", err
	}
	e, err := r.resolve(path, file.flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return e.path, err
	}
	defer e.close()
	handle, info, err := e.pin()
	if err != nil {
		return e.path, err
	}
	_ = unix.Close(handle)
	if info.Nlink == 0 || !filepath.IsAbs(e.path) {
		return "", nil
	}
	return e.path, nil
}

func (r *request) descriptorPath(fd uint64) (string, error) {
	link := r.descriptorLink(fd)
	path, err := readLink(unix.AT_FDCWD, link)
	if err != nil {
		return "", errHandBack // there is no such descriptor, or the caller has closed its folder in /proc to others
	}
	path, isDeleted := strings.CutSuffix(path, " (deleted)")
	var info unix.Stat_t
	if !filepath.IsAbs(path) || isDeleted && unix.Stat(link, &info) == nil && info.Nlink == 0 {
		return "", nil
	}
	return path, nil
}
