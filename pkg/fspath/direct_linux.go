package fspath

import "golang.org/x/sys/unix"

// isDirect reports whether a path exists and leads through no link. It takes two system calls, however deep the path is.
func isDirect(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}
