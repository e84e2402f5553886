// Package proc starts child processes that do not outlive their owner. Each leads a session of its
// own, which ends when it does. If Skein is killed, a watcher ends whatever is left.
package proc

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// termGrace lets a program remove its lock files before it is killed.
	termGrace = 500 * time.Millisecond
	// drainGrace bounds the wait for output that a daemon, having left the session, still holds open.
	drainGrace = 2 * time.Second
)

// Spec describes a process. Argv[0] is looked up in Env's PATH.
type Spec struct {
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env []string
	// Stdin may be nil. An output that is not a file is copied until Wait returns, and nil is discarded.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// ExtraFiles become the descriptors from FirstExtraFile on.
	ExtraFiles []*os.File
	// BeforeStart, if set, runs on a thread of its own that then starts the process, and ends.
	// So the process inherits what it does to the thread, and nothing else is affected.
	BeforeStart func() error
	// AfterEnd, if set, runs once the process and all that it started have ended, before Done is closed.
	AfterEnd func()
}

// FirstExtraFile follows the three standard descriptors and the watcher's pipe.
const FirstExtraFile = 4

// Process is a running child.
type Process struct {
	pid      int
	done     chan struct{}
	exitCode int
}

type startCheckKey struct{}

// WithStartCheck has Start call check at the last moment, after any wait for a slot or a sandbox. An error prevents the start.
func WithStartCheck(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, startCheckKey{}, check)
}

// KeepStartCheck gives ctx the check of another context, for a process that outlives that one.
func KeepStartCheck(ctx, from context.Context) context.Context {
	return context.WithValue(ctx, startCheckKey{}, from.Value(startCheckKey{}))
}

// Start starts the process, and ends it when ctx is done. A program that cannot be found exits with 127.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w, err := currentWatcher()
	if err != nil {
		return nil, err
	}
	// The child signs in with the watcher itself. It holds the pipe open until it has, so there is
	// no moment at which Skein's death would leave it unwatched.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `echo "+ $$" >&3 && exec "$@" 3>&-`, "skein"}, spec.Argv...)...)
	cmd.Dir, cmd.Env = spec.Dir, append(slices.Clip(spec.Env), w.mark)
	cmd.ExtraFiles = append([]*os.File{w.pipe}, spec.ExtraFiles...)
	// With no terminal, a program that wants a password fails instead of waiting.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if spec.Stdin != nil {
		cmd.Stdin = spec.Stdin
	}

	var out outputs
	if cmd.Stdout, err = out.connect(spec.Stdout); err == nil {
		if cmd.Stderr = cmd.Stdout; spec.Stderr != spec.Stdout {
			cmd.Stderr, err = out.connect(spec.Stderr)
		}
	}
	if check, ok := ctx.Value(startCheckKey{}).(func() error); ok && err == nil {
		err = check()
	}
	if err == nil {
		err = startAfter(spec.BeforeStart, cmd)
	}
	out.handOver()
	if err != nil {
		out.drain()
		return nil, err
	}

	p := &Process{pid: cmd.Process.Pid, done: make(chan struct{})}
	exited := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		signalSession(p.pid, unix.SIGTERM)
		select {
		case <-exited:
		case <-time.After(termGrace):
			_ = cmd.Process.Kill()
		}
	})
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the state says it all
		stop()
		close(exited)
		killSession(p.pid)
		w.forget(p.pid)
		out.drain()
		if spec.AfterEnd != nil {
			spec.AfterEnd()
		}
		p.exitCode = cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.exitCode = 128 + int(status.Signal())
		}
	}()
	return p, nil
}

func startAfter(prepareThread func() error, cmd *exec.Cmd) error {
	if prepareThread == nil {
		return cmd.Start()
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		err := prepareThread()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}

// PID is the id of the process, and of its group and session.
func (p *Process) PID() int { return p.pid }

// Done is closed when the process and all that it started have ended, and the output is copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done and gives the exit code; after a signal, 128 plus its number.
func (p *Process) Wait() int {
	<-p.done
	return p.exitCode
}

// killSession repeats, since a process can fork between being listed and being killed.
func killSession(id int) {
	killed := map[int]bool{}
	for again := true; again; {
		again = false
		for _, pid := range signalSession(id, unix.SIGKILL) {
			again = again || !killed[pid]
			killed[pid] = true
		}
	}
}

// signalSession signals the leader's group, and the processes that made groups of their own, as
// `timeout` does. It gives the latter.
func signalSession(id int, signal unix.Signal) (strays []int) {
	_ = unix.Kill(-id, signal)
	for _, pid := range allProcesses() {
		if session, err := unix.Getsid(pid); err == nil && session == id {
			if group, _ := unix.Getpgid(pid); group != id {
				_ = unix.Kill(pid, signal)
				strays = append(strays, pid)
			}
		}
	}
	return strays
}

// outputs copies from pipes. exec.Cmd would too, but its Wait then lasts as long as any grandchild.
type outputs struct {
	readers, writers []*os.File
	copying          sync.WaitGroup
}

func (o *outputs) connect(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.readers, o.writers = append(o.readers, reader), append(o.writers, writer)
	o.copying.Go(func() {
		defer reader.Close()
		_, _ = io.Copy(to, reader)
	})
	return writer, nil
}

// handOver leaves the child as the only holder of the write ends.
func (o *outputs) handOver() {
	for _, writer := range o.writers {
		_ = writer.Close()
	}
}

func (o *outputs) drain() {
	for _, reader := range o.readers {
		_ = reader.SetReadDeadline(time.Now().Add(drainGrace))
	}
	o.copying.Wait()
}
