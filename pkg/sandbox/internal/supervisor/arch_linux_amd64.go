package supervisor

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

func olderCalls() []rule {
	return append(
		always(unix.SYS_CREAT, unix.SYS_MKDIR, unix.SYS_MKNOD, unix.SYS_SYMLINK, unix.SYS_LINK, unix.SYS_RENAME, unix.SYS_RENAMEAT,
			unix.SYS_UNLINK, unix.SYS_RMDIR, unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN,
			unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT),
		opens(unix.SYS_OPEN, 1),
	)
}

// modernize gives the newer call that does the same, such as mkdirat for mkdir. It drops the arguments that only the kernel needs.
func modernize(call int32, a arguments) (int32, arguments) {
	switch call {
	case unix.SYS_OPEN:
		return unix.SYS_OPENAT, arguments{atCWD, a[0], a[1], a[2]}
	case unix.SYS_CREAT:
		return unix.SYS_OPENAT, arguments{atCWD, a[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, a[1]}
	case unix.SYS_MKDIR:
		return unix.SYS_MKDIRAT, arguments{atCWD, a[0], a[1]}
	case unix.SYS_MKNOD:
		return unix.SYS_MKNODAT, arguments{atCWD, a[0], a[1], a[2]}
	case unix.SYS_SYMLINK:
		return unix.SYS_SYMLINKAT, arguments{a[0], atCWD, a[1]}
	case unix.SYS_LINK:
		return unix.SYS_LINKAT, arguments{atCWD, a[0], atCWD, a[1]}
	case unix.SYS_RENAME:
		return unix.SYS_RENAMEAT2, arguments{atCWD, a[0], atCWD, a[1]}
	case unix.SYS_RENAMEAT:
		return unix.SYS_RENAMEAT2, arguments{a[0], a[1], a[2], a[3]}
	case unix.SYS_UNLINK:
		return unix.SYS_UNLINKAT, arguments{atCWD, a[0]}
	case unix.SYS_RMDIR:
		return unix.SYS_UNLINKAT, arguments{atCWD, a[0], unix.AT_REMOVEDIR}
	case unix.SYS_CHMOD:
		return unix.SYS_FCHMODAT, arguments{atCWD, a[0], a[1]}
	case unix.SYS_CHOWN:
		return unix.SYS_FCHOWNAT, arguments{atCWD, a[0]}
	case unix.SYS_LCHOWN:
		return unix.SYS_FCHOWNAT, arguments{atCWD, a[0], 0, 0, unix.AT_SYMLINK_NOFOLLOW}
	case unix.SYS_UTIME, unix.SYS_UTIMES:
		return unix.SYS_UTIMENSAT, arguments{atCWD, a[0]}
	case unix.SYS_FUTIMESAT:
		return unix.SYS_UTIMENSAT, arguments{a[0], a[1]}
	}
	return call, a
}
