package supervisor

import (
	"errors"
	"path/filepath"
	"strconv"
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
	// isDescriptor means that it is a file which a process has open, as /dev/stdout leads to.
	// Then folder is a handle on that file, and name the link to the handle in /proc.
	isDescriptor bool
}

func (e entry) close() { _ = unix.Close(e.folder) }

func (e entry) stat() (info unix.Stat_t, err error) {
	err = unix.Fstatat(e.folder, e.name, &info, unix.AT_SYMLINK_NOFOLLOW)
	return info, err
}

// pin gives a handle that opens nothing, and stays with this file if another takes its name.
func (e entry) pin() (handle int, info unix.Stat_t, err error) {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !e.isDescriptor {
		flags |= unix.O_NOFOLLOW
	}
	if handle, err = unix.Openat(e.folder, e.name, flags, 0); err != nil {
		return -1, info, err
	}
	if err = unix.Fstat(handle, &info); err != nil {
		_ = unix.Close(handle)
	}
	return handle, info, err
}

// locate finds the entry that a call's folder descriptor and path name.
func (r *request) locate(folder, address uint64, follow bool) (entry, error) {
	path, err := r.path(folder, address)
	if err != nil {
		return entry{}, err
	}
	return r.resolve(path, follow)
}

// path reads a call's path, and makes it absolute.
func (r *request) path(folder, address uint64) (string, error) {
	path, err := r.text(address)
	if err != nil {
		return "", err
	}
	return r.absolute(folder, path)
}

func (r *request) absolute(folder uint64, path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	} else if path == "" {
		return "", unix.ENOENT
	}
	base, err := readLink(unix.AT_FDCWD, r.descriptorLink(folder))
	if err != nil || !filepath.IsAbs(base) {
		return "", unix.EBADF
	}
	return strings.TrimSuffix(base, "/") + "/" + path, nil
}

// descriptorLink gives the link in /proc to one of the caller's open files, or to its working folder.
func (r *request) descriptorLink(fd uint64) string {
	if int32(fd) == unix.AT_FDCWD {
		return r.proc("cwd")
	}
	return r.proc("fd/" + strconv.Itoa(int(int32(fd))))
}

// resolve follows a last symbolic link only with follow. If a folder on the way is missing, the entry has only its path.
func (r *request) resolve(path string, follow bool) (entry, error) {
	for range maxLinks {
		e, err := r.resolveOnce(path)
		if err != nil || !follow || e.isDescriptor {
			return e, err
		}
		target, err := readLink(e.folder, e.name)
		if err != nil {
			return e, nil
		}
		if isOpenFile, _ := filepath.Match("/proc/*/fd/*", e.path); isOpenFile {
			defer e.close()
			return openDescriptor(e.folder, e.name)
		}
		e.close()
		if path = target + e.slash; !filepath.IsAbs(target) {
			path = filepath.Dir(e.path) + "/" + path
		}
	}
	return entry{}, unix.ELOOP
}

func (r *request) resolveOnce(path string) (entry, error) {
	if own, ok := inOwnProc(path); ok {
		link, below := cutProcLink(own)
		switch {
		case link == "":
			dir, err := r.procInside(strings.HasPrefix(path, "/proc/thread-self"))
			if err != nil {
				return entry{}, err
			}
			path = dir + "/" + own
		case below == "":
			return openDescriptor(unix.AT_FDCWD, r.proc(link))
		default:
			target, err := readLink(unix.AT_FDCWD, r.proc(link))
			if err != nil {
				return entry{}, unix.ENOENT
			}
			path = target + "/" + below
		}
	}
	trimmed := strings.TrimRight(path, "/")
	dir, name := filepath.Split(trimmed)
	if trimmed == "" || name == ".." {
		dir, name = trimmed+"/", "."
	}
	folder, err := r.openInRoot(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, unix.RESOLVE_NO_MAGICLINKS)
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

// inOwnProc gives the place in the caller's folder of /proc, for the paths that lead to whoever looks.
func inOwnProc(path string) (own string, ok bool) {
	for _, alias := range [...][2]string{{"/proc/self", ""}, {"/proc/thread-self", ""}, {"/dev/fd", "fd"}, {"/proc/net", "net"}} {
		if rest, ok := strings.CutPrefix(path, alias[0]); ok && (rest == "" || rest[0] == '/') {
			return strings.TrimPrefix(alias[1]+rest, "/"), true
		}
	}
	return "", false
}

// cutProcLink splits a place such as fd/3/name at the link by which /proc leads to a file. link is "" if there is none.
func cutProcLink(own string) (link, below string) {
	switch first, rest, _ := strings.Cut(own, "/"); {
	case first == "cwd", first == "root", first == "exe":
		return first, rest
	case first == "fd" && rest != "" && rest[0] >= '0' && rest[0] <= '9':
		number, below, _ := strings.Cut(rest, "/")
		return "fd/" + number, below
	}
	return "", ""
}

// procInside gives the caller's folder in the sandbox's /proc, where processes have other numbers.
func (r *request) procInside(ofThread bool) (string, error) {
	process, err := r.status("NStgid")
	if err != nil || len(process) < 2 {
		return "", unix.ENOENT
	} else if !ofThread {
		return "/proc/" + process[1], nil
	}
	thread, err := r.status("NSpid")
	if err != nil || len(thread) < 2 {
		return "", unix.ENOENT
	}
	return "/proc/" + process[1] + "/task/" + thread[1], nil
}

// openDescriptor takes the path from a handle of its own, since the caller can put another file under the same number.
func openDescriptor(folder int, link string) (entry, error) {
	handle, err := unix.Openat(folder, link, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, err
	}
	path, err := readLink(unix.AT_FDCWD, ownLink(handle))
	if err != nil {
		_ = unix.Close(handle)
		return entry{}, err
	}
	return entry{folder: handle, name: ownLink(handle), path: strings.TrimSuffix(path, " (deleted)"), isDescriptor: true}, nil
}

// openInRoot resolves a path as the command would: its links cannot lead out of the sandbox's root.
func (s *Supervisor) openInRoot(path string, flags int, resolve uint64) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_IN_ROOT | resolve}
	for range maxRetries {
		// A rename anywhere on the machine makes the kernel ask for another try at "..".
		if fd, err := unix.Openat2(s.root, path, &how); !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
	return -1, unix.EAGAIN
}

// maxRetries ends the tries at a file that gives EAGAIN for a lasting reason, such as a lease.
const maxRetries = 10_000

// ownLink is a path to one of this process's open files.
func ownLink(fd int) string { return "/proc/thread-self/fd/" + strconv.Itoa(fd) }

func readLink(folder int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(folder, name, target[:])
	return string(target[:max(n, 0)]), err
}
