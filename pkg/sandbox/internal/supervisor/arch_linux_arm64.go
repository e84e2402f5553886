package supervisor

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func olderCalls() []rule { return always(unix.SYS_RENAMEAT) }

// modernize gives the newer call that does the same.
func modernize(call int32, a arguments) (int32, arguments) {
	if call == unix.SYS_RENAMEAT {
		return unix.SYS_RENAMEAT2, arguments{a[0], a[1], a[2], a[3]}
	}
	return call, a
}
