package supervisor

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// maxBinding bounds the sockets that are waited for. One whose bind has failed never appears.
const maxBinding = 16

// socketID has the time of birth, since a file system gives a deleted file's number to the next that is made.
type socketID struct {
	inode uint64
	born  unix.StatxTimestamp
}

func (e entry) socketID() (id socketID, isSocket bool) {
	var info unix.Statx_t
	err := unix.Statx(e.folder, e.name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &info)
	return socketID{info.Ino, info.Btime}, err == nil && info.Mode&unix.S_IFMT == unix.S_IFSOCK
}

// locateSocket finds the file that a struct sockaddr_un names. Other addresses name none.
func (r *request) locateSocket(raw []byte, follow bool) (e entry, found bool) {
	if len(raw) <= 2 || binary.NativeEndian.Uint16(raw) != unix.AF_UNIX {
		return e, false
	}
	path, err := r.absolute(atCWD, unix.ByteSliceToString(raw[2:]))
	if err == nil {
		e, err = r.resolve(path, follow)
	}
	return e, err == nil
}

// bind notes where the command makes a socket, among files that others can write too.
func (r *request) bind(address uint64, size uint32) error {
	raw, _ := r.memory(address, int(min(max(size, 1), unix.SizeofSockaddrUnix)))
	e, found := r.locateSocket(raw, false)
	if !found {
		return errHandBack
	}
	defer e.close()
	if _, err := e.stat(); err == nil || !r.guard.IsShared(e.path) {
		return errHandBack
	}
	if err := r.check(e.path); err != nil {
		return err
	}
	r.binding = append(r.binding[max(0, len(r.binding)-maxBinding):], e.path)
	return errHandBack
}

// adoptSockets runs before each call, so a socket is known as the command's own before it can be renamed or connected to.
func (r *request) adoptSockets() {
	r.binding = slices.DeleteFunc(r.binding, func(path string) bool {
		e, err := r.resolve(path, false)
		if err != nil {
			return true
		}
		defer e.close()
		id, isSocket := e.socketID()
		if isSocket {
			r.ownSockets[id] = true
		}
		return isSocket
	})
}

// connectLocally refuses a socket that a process outside has made since the start.
// Unlike the mounts that hide earlier ones, this does not hold against a program that sets out to deceive it.
func (r *request) connectLocally(raw []byte) error {
	e, found := r.locateSocket(raw, true)
	if !found {
		return errHandBack
	}
	defer e.close()
	id, isSocket := e.socketID()
	// The command may have made it only now, on another thread.
	if r.adoptSockets(); !isSocket || r.ownSockets[id] || !r.guard.IsShared(e.path) {
		return errHandBack
	}
	r.guard.RefusedSocket(e.path)
	return unix.EACCES
}
