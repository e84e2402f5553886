package files

import "golang.org/x/sys/unix"

// passThrough opens a folder on the way to a file, which needs no right to list it.
const passThrough = unix.O_PATH

// openWithoutLinks takes one system call. Old kernels and some containers lack it, so the slow way has the last word.
func openWithoutLinks(path string) (int, error) {
	how := &unix.OpenHow{Flags: forReading | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if fd, err := unix.Openat2(unix.AT_FDCWD, path, how); err == nil {
		return fd, nil
	}
	return openEachName(path)
}
