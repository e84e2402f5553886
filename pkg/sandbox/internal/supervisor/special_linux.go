package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

type fileID struct{ device, inode uint64 }

func (r *request) makeNode(e entry, mode uint32, device int) error {
	if err := unix.Mknodat(e.folder, e.name+e.slash, mode, device); err != nil {
		// A hidden file looks like a device, so this is how `cp -r` and tar fail to copy one.
		if errors.Is(err, unix.EPERM) {
			r.guard.Refused(e.path, false)
		}
		return err
	}
	if info, err := e.stat(); err == nil {
		r.ownPipes[idOf(info)] = true
	}
	return nil
}

func idOf(info unix.Stat_t) fileID {
	return fileID{uint64(info.Dev), info.Ino} //nolint:unconvert // Dev is narrower on some architectures
}

// isHostsPipe is true for a named pipe that a process outside has made since the start. The mounts hide earlier ones.
func (r *request) isHostsPipe(info unix.Stat_t, path string) bool {
	return info.Mode&unix.S_IFMT == unix.S_IFIFO && !r.ownPipes[idOf(info)] && r.guard.IsShared(path)
}

// awaitPeer answers the opening of a named pipe once its other end is open, while the supervisor serves other calls.
// Until then, try fails with ENXIO.
func (r *request) awaitPeer(pipe, flags int, try func(pipe, flags int) (fd int, err error)) error {
	pipe, err := duplicate(pipe)
	if err != nil {
		return err
	}
	err = r.later(func(waiting *request) {
		for ; waiting.stillWaiting() == nil; time.Sleep(2 * time.Millisecond) {
			fd, err := try(pipe, flags)
			if errors.Is(err, unix.ENXIO) {
				continue
			} else if err == nil {
				err = waiting.give(fd, flags)
			}
			// Left open after the answer, this copy would count as one more reader.
			_ = unix.Close(pipe)
			waiting.answer(err)
			return
		}
		_ = unix.Close(pipe)
	})
	if !errors.Is(err, errAnswerLater) {
		_ = unix.Close(pipe)
	}
	return err
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// onceItHasAWriter gives a pipe's reading end when a writer has come. Before that, a read would take it for ended.
func onceItHasAWriter(reader, _ int) (int, error) {
	var sink [2]int
	if err := unix.Pipe2(sink[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	defer unix.Close(sink[0])
	defer unix.Close(sink[1])
	// tee takes nothing from the pipe, and fails with EAGAIN if it has a writer that has not written yet.
	_, err := unix.Tee(reader, sink[1], 1, unix.SPLICE_F_NONBLOCK)
	dataOrHangUp := []unix.PollFd{{Fd: int32(reader), Events: unix.POLLIN}}
	if ready, _ := unix.Poll(dataOrHangUp, 0); ready <= 0 && !errors.Is(err, unix.EAGAIN) {
		return -1, unix.ENXIO
	}
	return duplicate(reader)
}

// openTerminal opens the caller's /dev/tty, which only a program such as script gives it. Opened by name, it would be Skein's.
func (r *request) openTerminal(flags int) error {
	const terminalField, pseudoTerminals = 4, 136
	stat, err := os.ReadFile(r.proc("stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) <= terminalField {
		return unix.ENXIO
	}
	device, _ := strconv.ParseUint(string(fields[terminalField]), 10, 32)
	if unix.Major(device) != pseudoTerminals {
		return unix.ENXIO
	}
	fd, err := r.openInRoot(fmt.Sprint("/dev/pts/", unix.Minor(device)), flags&unix.O_ACCMODE|ownFlags, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	return r.give(fd, flags)
}
