package supervisor

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// connect only takes note of an internet address. What stops that connection is that the sandbox's network has no route out.
func (r *request) connect(socket int, address uint64, size uint32) error {
	raw, _ := r.memory(address, int(min(max(size, 1), unix.SizeofSockaddrUnix)))
	peer, ok := internetAddress(raw)
	switch {
	case !ok:
		return r.connectLocally(raw)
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
