package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The mounts hide the sockets that the host had in the project when a command started.
// This file keeps the command from those that the host makes later, and lets it use its own.

const (
	// maxBinding bounds the sockets that are waited for. One whose bind has failed never gets a file.
	maxBinding = 16
	// socketFile is the ioctl SIOCUNIXFILE, which opens the file that a socket is bound to.
	socketFile = unix.SIOCPROTOPRIVATE
)

// socketID has the time of birth, since a file system gives a deleted file's number to the next that is made.
type socketID struct {
	inode uint64
	born  unix.StatxTimestamp
}

func identifySocket(handle int) (id socketID, isSocket bool) {
	var info unix.Statx_t
	err := unix.Statx(handle, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &info)
	return socketID{info.Ino, info.Btime}, err == nil && info.Mode&unix.S_IFMT == unix.S_IFSOCK
}

// newLocalSocket refuses those for datagrams, each of which can name a peer where no filter sees it.
func newLocalSocket(kind int) error {
	if kind &^= unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK; kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
		return unix.ESOCKTNOSUPPORT
	}
	return errHandBack
}

// borrow gives a copy of one of the caller's descriptors.
func (r *request) borrow(fd int) (int, error) {
	group, err := r.status("Tgid")
	if err != nil {
		return -1, err
	}
	id, _ := strconv.Atoi(strings.Join(group, ""))
	process, err := unix.PidfdOpen(id, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	if err := r.stillWaiting(); err != nil {
		return -1, err
	}
	return unix.PidfdGetfd(process, fd, 0)
}

// socketAddress copies a call's struct sockaddr.
func (r *request) socketAddress(address uint64, size uint32) ([]byte, error) {
	const largest = 128 // a struct sockaddr_storage
	if size < 2 || size > largest {
		return nil, unix.EINVAL
	}
	raw, err := r.memory(address, int(size))
	if len(raw) < int(size) {
		return nil, cmp.Or[error](err, unix.EFAULT)
	}
	return slices.Clone(raw), nil
}

// namesFile reports whether a socket's address is a path.
func namesFile(raw []byte) bool {
	return len(raw) > 2 && binary.NativeEndian.Uint16(raw) == unix.AF_UNIX && raw[2] != 0
}

func (r *request) locateSocket(raw []byte, follow bool) (entry, error) {
	path, err := r.absolute(atCWD, unix.ByteSliceToString(raw[2:]))
	if err != nil {
		return entry{}, err
	}
	return r.resolve(path, follow)
}

// bind notes a socket that the command is about to put among files that others can write too.
func (r *request) bind(fd int, address uint64, size uint32) error {
	raw, err := r.socketAddress(address, size)
	if err != nil || !namesFile(raw) {
		return errHandBack
	}
	e, err := r.locateSocket(raw, false)
	if err != nil {
		return errHandBack
	}
	defer e.close()
	if _, err := e.stat(); err == nil || !r.guard.IsShared(e.path) {
		return errHandBack
	}
	if err := r.check(e.path); err != nil {
		return err
	}
	socket, err := r.borrow(fd)
	if err != nil {
		return err
	}
	if r.binding = append(r.binding, socket); len(r.binding) > maxBinding {
		_ = unix.Close(r.binding[0])
		r.binding = r.binding[1:]
	}
	return errHandBack
}

// adoptSockets runs before each call. It asks each socket for its file, since another's may have the name by now.
func (s *Supervisor) adoptSockets() {
	s.binding = slices.DeleteFunc(s.binding, func(socket int) bool {
		handle, err := ioctlValue[byte](socket, socketFile, nil)
		if errors.Is(err, unix.ENOENT) {
			return false
		} else if err == nil {
			id, _ := identifySocket(int(handle))
			s.ownSockets[id] = true
			_ = unix.Close(int(handle))
		}
		_ = unix.Close(socket)
		return true
	})
}

// pinPeer gives a handle on the socket at an address, unless a process outside has made it.
func (r *request) pinPeer(raw []byte) (handle int, err error) {
	e, err := r.locateSocket(raw, true)
	if err != nil {
		return -1, err
	}
	defer e.close()
	if handle, _, err = e.pin(); err != nil {
		return -1, err
	}
	// The command may have made it only now, on another thread.
	r.adoptSockets()
	if id, isSocket := identifySocket(handle); isSocket && !r.ownSockets[id] && r.guard.IsShared(e.path) {
		_ = unix.Close(handle)
		r.guard.RefusedSocket(e.path)
		return -1, unix.EACCES
	}
	return handle, nil
}
