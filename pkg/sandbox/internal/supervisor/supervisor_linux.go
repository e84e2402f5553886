package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Guard makes the decisions. Paths are absolute, with no symbolic link, as the command sees them.
type Guard interface {
	MayRead(path string) bool
	MayChange(path string) bool
	// MayChangeAttributes is MayChange for a change that leaves the file's content and name as they are.
	MayChangeAttributes(path string) bool
	// LeavesOut says whether the host has a file at a path where the sandbox shows none.
	LeavesOut(path string) bool
	// MayLink says whether a symbolic link may stand at a path that may be changed.
	MayLink(path string) bool
	// IsShared says whether processes outside the sandbox can put a file at a path.
	IsShared(path string) bool
	// Refused is told of each change that was refused. tentative is set for the opening of a
	// database, which SQLite tries for writing even if it is only to read.
	Refused(path string, tentative bool)
	// RefusedFolder is Refused for the making of a folder.
	RefusedFolder(path string)
	// RefusedProgram is told of each hidden program that the command tried to run.
	RefusedProgram(path string)
	// RefusedSocket is told of each socket of the host that the command tried to connect to.
	RefusedSocket(path string)
	// Connecting is told of each address that the command tries to reach.
	Connecting(netip.AddrPort)
}

// Supervisor serves one command and all that it starts.
type Supervisor struct {
	guard Guard
	// WatchSockets keeps the command from sockets that the host makes while it runs. Set it before Attach.
	WatchSockets bool
	// kept holds the folders that outlast the sandbox, by their paths.
	kept map[string]*os.Root
	// proxyPort and serveProxy are set until the command's network has its listener.
	proxyPort  uint16
	serveProxy func(net.Listener)

	// notifications delivers the calls, and stop is an eventfd that ends the wait for them.
	notifications, stop int
	// root is the sandbox's root folder, or -1 while bubblewrap is still setting it up.
	root int
	// ownPipes are the named pipes that the command has made.
	ownPipes map[fileID]bool
	// ownSockets are those that it has made, and binding are copies of those that it is about to give a file.
	ownSockets map[socketID]bool
	binding    []int
	// umaskChanged is set once any process has set its umask. Until then all have Skein's, and none need be looked up.
	umaskChanged bool
	done         chan struct{}
	buffer       [unix.PathMax]byte
}

// New makes a supervisor, which does nothing until Attach.
func New(guard Guard) *Supervisor {
	return &Supervisor{guard: guard, root: -1, kept: map[string]*os.Root{}, ownPipes: map[fileID]bool{}, ownSockets: map[socketID]bool{}}
}

// Keep has a folder of the sandbox stay readable after the command's end. Call it before Attach.
func (s *Supervisor) Keep(path string) { s.kept[path] = nil }

// Kept gives those folders after Close, for the caller to close. One that the command never saw is left out.
func (s *Supervisor) Kept() map[string]*os.Root {
	maps.DeleteFunc(s.kept, func(_ string, folder *os.Root) bool { return folder == nil })
	return s.kept
}

// ListenInside has serve called with a listener on that port of the sandbox's own loopback. Only a process
// inside can make such a socket, so the supervisor takes over the first one that tries to connect to the port.
func (s *Supervisor) ListenInside(port uint16, serve func(net.Listener)) {
	s.proxyPort, s.serveProxy = port, serve
}

// Attach puts the calling thread, and so the process that it starts next, under supervision.
// The thread must be locked, and never be used again.
func (s *Supervisor) Attach() error {
	if auditArch == 0 {
		return fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	filter := watchedCalls(s.WatchSockets)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	// Without the second flag, a signal could restart a call that has already been carried out.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp notifications, which need Linux 5.19, are not available: %w", errno)
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		_ = unix.Close(int(fd))
		return err
	}
	s.notifications, s.stop, s.done = int(fd), stop, make(chan struct{})
	// From Linux 6.6, this spares each call a trip through the scheduler.
	_ = unix.IoctlSetInt(s.notifications, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	go s.serve()
	return nil
}

// Close stops the supervisor. From then on every watched call fails.
// It reports whether bubblewrap got as far as starting the command.
func (s *Supervisor) Close() (started bool) {
	if s.done != nil {
		_, _ = unix.Write(s.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		<-s.done
		_ = unix.Close(s.stop)
	}
	return s.root >= 0
}

func (s *Supervisor) serve() {
	defer close(s.done)
	defer unix.Close(s.notifications)
	defer func() {
		for _, fd := range append(s.binding, s.root) {
			_ = unix.Close(fd)
		}
	}()
	if becomeDeputy() != nil {
		return
	}
	for {
		ready := []unix.PollFd{{Fd: int32(s.notifications), Events: unix.POLLIN}, {Fd: int32(s.stop), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 || ready[1].Revents != 0 {
			return
		}
		r := &request{Supervisor: s}
		// This fails if the caller has been interrupted meanwhile.
		if ioctl(s.notifications, unix.SECCOMP_IOCTL_NOTIF_RECV, &r.notification) == nil {
			r.answer(r.handle())
		}
	}
}

// becomeDeputy gives the goroutine a thread with no more rights than the command has, and a umask of its own.
// The thread stays locked, so it ends with the goroutine.
func becomeDeputy() error {
	runtime.LockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var capabilities [2]unix.CapUserData
	if err := unix.Capget(&header, &capabilities[0]); err != nil {
		return err
	}
	capabilities[0].Effective, capabilities[1].Effective = 0, 0
	return errors.Join(unix.Capset(&header, &capabilities[0]), unix.Unshare(unix.CLONE_FS))
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	_, err := ioctlValue(fd, request, argument)
	return err
}

func ioctlValue[T any](fd int, request uintptr, argument *T) (int64, error) {
	for {
		value, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
		if errno == 0 {
			return int64(value), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}
