package supervisor

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// connect only takes note of an internet address. What stops that connection is that the sandbox's network has no route out.
func (r *request) connect(socket int, address uint64, size uint32) error {
	raw, _ := r.memory(address, int(min(max(size, 1), unix.SizeofSockaddrUnix)))
	peer, ok := internetAddress(raw)
	switch {
	case !ok && r.isHostsSocket(raw):
		return unix.EACCES
	case !ok:
	case r.serveProxy != nil && peer.Port() == r.proxyPort:
		if err := r.listenOn(socket); err != nil {
			return err
		}
		return unix.ECONNREFUSED
	default:
		r.guard.Connecting(peer)
	}
	return errHandBack
}

// isHostsSocket is true if a struct sockaddr_un names a socket that a process outside has made since the start.
// Unlike the mounts that hide earlier ones, this does not hold against a program that sets out to deceive it.
func (r *request) isHostsSocket(raw []byte) bool {
	if len(raw) <= 2 || binary.NativeEndian.Uint16(raw) != unix.AF_UNIX {
		return false
	}
	path, err := r.absolute(atCWD, unix.ByteSliceToString(raw[2:]))
	if err != nil {
		return false
	}
	e, err := r.resolve(path, true)
	if err != nil {
		return false
	}
	defer e.close()
	if info, err := e.stat(); err != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK || !r.guard.IsShared(e.path) {
		return false
	}
	// This lists the sandbox's own sockets, each by the path that it was given, which may be a relative one.
	own, _ := os.ReadFile(r.proc("net/unix"))
	name := filepath.Base(e.path) + "\n"
	return !bytes.Contains(own, []byte("/"+name)) && !bytes.Contains(own, []byte(" "+name))
}

// internetAddress reads a struct sockaddr_in or sockaddr_in6.
func internetAddress(raw []byte) (peer netip.AddrPort, ok bool) {
	if len(raw) < unix.SizeofSockaddrInet4 {
		return peer, false
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET:
		ip, ok = netip.AddrFromSlice(raw[4:8])
	case family == unix.AF_INET6 && len(raw) >= 24:
		ip, ok = netip.AddrFromSlice(raw[8:24])
	}
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(raw[2:])), ok
}

// listenOn makes the caller's socket the proxy's listener.
func (r *request) listenOn(socket int) error {
	serve := r.serveProxy
	r.serveProxy = nil
	process, err := unix.PidfdOpen(int(r.thread), 0)
	if err != nil {
		return err
	}
	defer unix.Close(process)
	if err := r.stillWaiting(); err != nil {
		return err
	}
	fd, err := unix.PidfdGetfd(process, socket, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "proxy")
	defer file.Close()
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(r.proxyPort)}); err != nil {
		return err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return err
	}
	listener, err := net.FileListener(file)
	if err == nil {
		serve(listener)
	}
	return err
}
