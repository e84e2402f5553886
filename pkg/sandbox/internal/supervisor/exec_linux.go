package supervisor

import (
	"cmp"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// startUpCalls are made by a program's C library or by Go's runtime before any of the program's own code runs.
//
// execve itself cannot be watched. Skein starts bubblewrap with it while Go's scheduler waits, so the supervisor might never
// get to answer. Nor would its path show what the kernel goes on to start, such as the interpreter of a script.
func startUpCalls() []rule { return always(unix.SYS_SET_TID_ADDRESS, unix.SYS_SCHED_GETAFFINITY) }

// checkProgram kills the caller if it was started from a hidden file.
func (r *request) checkProgram() error {
	path, err := readLink(unix.AT_FDCWD, r.proc("exe"))
	path = strings.TrimSuffix(path, " (deleted)")
	if err != nil || !filepath.IsAbs(path) || r.guard.MayRead(path) {
		return errHandBack
	}
	if err := r.stillWaiting(); err != nil {
		return err
	}
	r.guard.RefusedProgram(path)
	return cmp.Or[error](unix.Kill(int(r.thread), unix.SIGKILL), unix.EACCES)
}
