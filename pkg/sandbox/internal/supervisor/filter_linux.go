package supervisor

import (
	"encoding/binary"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// rule picks a system call: every use of it, or those in which one argument has one of some bits, or a value.
type rule struct {
	call           uint32
	argument       uint32
	anyBit, equals uint32
	// orNoBit widens anyBit to the uses in which the argument has none of these bits.
	orNoBit uint32
}

// opens picks the uses of open or openat that may write, or give a file's content.
func opens(call, flagsArgument uint32) rule {
	return rule{call: call, argument: flagsArgument, anyBit: writeFlags, orNoBit: unix.O_PATH | unix.O_DIRECTORY}
}

func always(calls ...uint32) (rules []rule) {
	for _, call := range calls {
		rules = append(rules, rule{call: call})
	}
	return rules
}

// watchedCalls is the filter that hands calls to the supervisor.
func watchedCalls(sockets bool) []bpf.RawInstruction {
	rules := always(unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT,
		unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_TRUNCATE, unix.SYS_BIND, unix.SYS_CONNECT, unix.SYS_UMASK)
	rules = append(rules,
		opens(unix.SYS_OPENAT, 2),
		rule{call: unix.SYS_PRCTL, argument: 0, equals: unix.PR_SET_SECCOMP},
	)
	if sockets {
		rules = append(rules, rule{call: unix.SYS_SOCKET, equals: unix.AF_UNIX}, rule{call: unix.SYS_SOCKETPAIR, equals: unix.AF_UNIX})
	}
	return assemble(slices.Concat(rules, attributeCalls(), startUpCalls(), olderCalls()), unix.SECCOMP_RET_USER_NOTIF)
}

// ForbiddenCalls is a filter for bubblewrap's --seccomp. The supervisor begins its work when bubblewrap loads it.
// These calls fail as if the kernel lacked them, so that programs fall back on ordinary ones.
func ForbiddenCalls() []byte {
	rules := always(
		// Ways to open a file that the supervisor would not see.
		unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP, unix.SYS_OPEN_BY_HANDLE_AT,
		// Ways to give the project another path, from a user namespace of the command's own.
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_FSOPEN, unix.SYS_MOVE_MOUNT,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOUNT_SETATTR,
		// The newest way to change a file's flags.
		unix.SYS_FILE_SETATTR,
		// The user's keyrings and the kernel's log are in no namespace.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
	)
	// Nor are a virtual machine's sockets to its host.
	rules = append(rules, rule{call: unix.SYS_SOCKET, argument: 0, equals: unix.AF_VSOCK})
	program, _ := binary.Append(nil, binary.NativeEndian, assemble(rules, noSuchCall)) // instructions have a fixed size
	return program
}

const noSuchCall = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

// assemble makes a filter that takes the action on the calls that the rules pick, and allows the rest.
// Calls in another architecture's numbering, which would pass the rules, all fail.
func assemble(rules []rule, action uint32) []bpf.RawInstruction {
	const (
		// Offsets in struct seccomp_data.
		callOffset, archOffset, argumentsOffset = 0, 4, 16
		x32Calls                                = 0x40000000
	)
	act, allow := bpf.RetConstant{Val: action}, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipFalse: 2},
		bpf.LoadAbsolute{Off: callOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: x32Calls, SkipFalse: 1},
		bpf.RetConstant{Val: noSuchCall},
	}
	for _, r := range rules {
		body := []bpf.Instruction{act}
		load := bpf.LoadAbsolute{Off: argumentsOffset + 8*r.argument, Size: 4}
		if r.anyBit != 0 {
			hasAnyBit := bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: r.anyBit, SkipTrue: 1}
			body = []bpf.Instruction{load, hasAnyBit, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: r.orNoBit, SkipTrue: 1}, act, allow}
		} else if r.equals != 0 {
			body = []bpf.Instruction{load, bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.equals, SkipFalse: 1}, act, allow}
		}
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.call, SkipFalse: uint8(len(body))})
		program = append(program, body...)
	}
	raw, _ := bpf.Assemble(append(program, allow)) // these instructions all have an encoding
	return raw
}
