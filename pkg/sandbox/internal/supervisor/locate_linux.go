package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// entry is a name in an open folder of the sandbox. Acting on it reaches that folder, however paths change meanwhile.
type entry struct {
	folder int
	name   string
	// slash is "/" if the path ended with one, which tells the kernel that it must be a folder.
	slash string
	path  string
	// isDescriptor means that name is the /proc link to one of the caller's open files, as /dev/stdout leads to.
	isDescriptor bool
}

func (e entry) close() {
	if !e.isDescriptor {
		_ = unix.Close(e.folder)
	}
}

func (e entry) stat() (info unix.Stat_t, err error) {
	err = unix.Fstatat(e.folder, e.name, &info, unix.AT_SYMLINK_NOFOLLOW)
	return info, err
}

// locate finds the entry that a call's folder descriptor and path name. With follow, a last symbolic link is followed.
// If a folder on the way is missing, the entry has only its path.
func (r *request) locate(folder, address uint64, follow bool) (entry, error) {
	path, err := r.text(address)
	if err != nil {
		return entry{}, err
	}
	if path == "" {
		return entry{}, unix.ENOENT
	}
	if !filepath.IsAbs(path) {
		start := "cwd"
		if int32(folder) != unix.AT_FDCWD {
			start = fmt.Sprint("fd/", int32(folder))
		}
		base, err := readLink(unix.AT_FDCWD, r.proc(start))
		if err != nil || !filepath.IsAbs(base) {
			return entry{}, unix.EBADF
		}
		path = base + "/" + path
	}
	for range maxLinks {
		e, err := r.locateOnce(path)
		if err != nil || !follow || e.isDescriptor {
			return e, err
		}
		target, err := readLink(e.folder, e.name)
		if err != nil {
			return e, nil
		}
		e.close()
		if path = target + e.slash; !filepath.IsAbs(target) {
			path = filepath.Dir(e.path) + "/" + path
		}
	}
	return entry{}, unix.ELOOP
}

func (r *request) locateOnce(path string) (entry, error) {
	// These lead to whoever looks, so the caller's are spelled out.
	for _, own := range []string{"/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/"} {
		if rest, ok := strings.CutPrefix(path, own); ok {
			number, below, _ := strings.Cut(rest, "/")
			link := r.proc("fd/" + number)
			target, err := readLink(unix.AT_FDCWD, link)
			if err != nil {
				return entry{}, unix.ENOENT
			} else if below == "" {
				return entry{folder: unix.AT_FDCWD, name: link, path: target, isDescriptor: true}, nil
			}
			path = target + "/" + below
			break
		}
	}
	trimmed := strings.TrimRight(path, "/")
	dir, name := filepath.Split(trimmed)
	if trimmed == "" {
		dir, name = "/", "."
	}
	folder, err := r.openFolder(dir)
	if err != nil {
		return entry{path: filepath.Clean(path)}, err
	}
	if dir, err = readLink(unix.AT_FDCWD, ownLink(folder)); err != nil {
		_ = unix.Close(folder)
		return entry{}, err
	}
	e := entry{folder: folder, name: name, path: filepath.Join(dir, name)}
	if trimmed != path {
		e.slash = "/"
	}
	return e, nil
}

// openFolder resolves a path as the command would: its links cannot lead out of the sandbox's root.
func (r *request) openFolder(path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for {
		// A rename anywhere on the machine makes the kernel ask for another try at "..".
		if fd, err := unix.Openat2(r.root, path, &how); !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}

// ownLink is a path to one of this process's open files.
func ownLink(fd int) string { return fmt.Sprint("/proc/thread-self/fd/", fd) }

func readLink(folder int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(folder, name, target[:])
	return string(target[:max(n, 0)]), err
}
