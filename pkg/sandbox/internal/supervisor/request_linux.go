package supervisor

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type arguments [6]uint64

// atCWD is AT_FDCWD as an argument.
const atCWD = uint64(unix.AT_FDCWD & 0xffffffff)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id      uint64
	thread  uint32
	_       uint32
	call    int32
	_       uint32
	_       uint64
	payload arguments
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// newDescriptor is the kernel's struct seccomp_notif_addfd.
type newDescriptor struct {
	id        uint64
	_         uint32 // flags
	source    uint32
	_         uint32 // the number to give it in the caller
	openFlags uint32
}

var (
	// errHandBack has the kernel carry the call out. It is only for calls that the mounts make safe.
	errHandBack = errors.New("the kernel carries the call out")
	// errAnswerLater means that another goroutine will answer.
	errAnswerLater = errors.New("the call is still being carried out")
)

// request is one system call that waits for its answer.
type request struct {
	*Supervisor
	notification
	// result is what the call returns if it succeeds.
	result int64
}

func (r *request) answer(err error) {
	reply := response{id: r.id, value: r.result}
	switch errno, isErrno := errors.AsType[unix.Errno](err); {
	case errors.Is(err, errAnswerLater):
		return
	case errors.Is(err, errHandBack):
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		reply.errno = -int32(errno)
	case err != nil:
		reply.errno = -int32(unix.EIO)
	}
	_ = ioctl(r.notifications, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply) // the caller may have been killed
}

// later leaves the answer to a goroutine, while the supervisor serves other calls. That goroutine may outlive the supervisor.
func (r *request) later(answer func(waiting *request)) error {
	notifications, err := duplicate(r.notifications)
	if err != nil {
		return err
	}
	go func() {
		defer unix.Close(notifications)
		answer(&request{Supervisor: &Supervisor{notifications: notifications}, notification: r.notification})
	}()
	return errAnswerLater
}

// stillWaiting fails if the caller has gone, in which case its id in /proc may have been another process's.
func (r *request) stillWaiting() error {
	return ioctl(r.notifications, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &r.id)
}

// give makes a descriptor the call's result, and closes it here. It must be closed before the call returns,
// or a program that is written and run at once fails with "text file busy".
// SECCOMP_ADDFD_FLAG_SEND would save a step, but if Skein is stopped during it, the call returns 0 with no descriptor.
func (r *request) give(fd int, flags int) (err error) {
	defer unix.Close(fd)
	if flags&unix.O_NONBLOCK == 0 {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	}
	add := newDescriptor{id: r.id, source: uint32(fd), openFlags: uint32(flags & unix.O_CLOEXEC)}
	r.result, err = ioctlValue(r.notifications, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
	return err
}

// proc gives the path of one of the caller's entries in /proc.
func (r *request) proc(name string) string {
	return "/proc/" + strconv.Itoa(int(r.thread)) + "/" + name
}

// memory reads up to size bytes of the caller's, stopping at the end of what is mapped. The next read overwrites them.
func (r *request) memory(address uint64, size int) ([]byte, error) {
	data := r.buffer[:size]
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(size)
	n, err := unix.ProcessVMReadv(int(r.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return data[:max(n, 0)], err
}

func (r *request) text(address uint64) (string, error) {
	data, err := r.memory(address, unix.PathMax)
	if err != nil {
		return "", err
	}
	text, _, ended := bytes.Cut(data, []byte{0})
	if !ended {
		return "", unix.ENAMETOOLONG
	}
	return string(text), nil
}

// status gives the values of a field of the caller's /proc status.
func (r *request) status(field string) ([]string, error) {
	text, err := os.ReadFile(r.proc("status"))
	_, text, _ = bytes.Cut(text, []byte("\n"+field+":"))
	text, _, _ = bytes.Cut(text, []byte("\n"))
	return strings.Fields(string(text)), err
}

// adoptUmask has what is made next get the mode that the caller would have given it.
func (r *request) adoptUmask() error {
	if !r.umaskChanged {
		return nil
	}
	values, err := r.status("Umask")
	if err != nil {
		return err
	}
	mask, err := strconv.ParseInt(strings.Join(values, ""), 8, 32)
	if err == nil {
		unix.Umask(int(mask))
	}
	return err
}
