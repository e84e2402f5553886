package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// connect only takes note of an internet address. What stops that connection is that the sandbox's network has no route out.
func (r *request) connect(socket int, address uint64, size uint32) error {
	raw, err := r.socketAddress(address, size)
	if err != nil {
		return err
	}
	peer, isInternet := internetAddress(raw)
	if isInternet && r.serveProxy != nil && peer.Port() == r.proxyPort {
		return cmp.Or[error](r.listenOn(socket), unix.ECONNREFUSED)
	} else if isInternet {
		r.guard.Connecting(peer)
	}
	if !r.WatchSockets {
		return errHandBack
	}
	return r.connectFor(socket, raw)
}

// connectFor makes the caller's connection. If the kernel did, another thread could change the address after it was judged.
// The socket stays in the sandbox's network, whoever connects it.
func (r *request) connectFor(fd int, raw []byte) (err error) {
	var held []int
	release := func() {
		for _, fd := range held {
			_ = unix.Close(fd)
		}
	}
	defer func() {
		if !errors.Is(err, errAnswerLater) {
			release()
		}
	}()
	if namesFile(raw) {
		peer, err := r.pinPeer(raw)
		if err != nil {
			return err
		}
		held, raw = append(held, peer), append(raw[:2], ownLink(peer)...)
	}
	socket, err := r.borrow(fd)
	if err != nil {
		return err
	}
	held = append(held, socket)
	// It waits while the listener's queue is full, and the listener may need the supervisor meanwhile.
	return r.later(func(waiting *request) {
		errno := unix.EINTR
		for errno == unix.EINTR {
			_, _, errno = unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&raw[0])), uintptr(len(raw)))
		}
		release()
		waiting.answer(errno)
	})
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
	fd, err := r.borrow(socket)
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
