package site

import (
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is long so that only a hang reaches it, however busy the machine.
const patience = 2 * time.Minute

// The character after the id shows that all of it has arrived.
const runIDPattern = `(wf_[0-9a-f]+)[^0-9a-f]`

// Process is a command that has started, in a process group of its own.
type Process struct {
	Cmd *exec.Cmd

	t              testing.TB
	ended          chan struct{}
	output         watched
	stdout, stderr strings.Builder
}

// Launch starts any command, and captures the output streams that it has not set.
func (s *Site) Launch(command *exec.Cmd) *Process {
	s.t.Helper()
	p := &Process{Cmd: command, t: s.t, ended: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = p.output.guard(&p.stdout)
	}
	if command.Stderr == nil {
		command.Stderr = p.output.guard(&p.stderr)
	}
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	command.WaitDelay = 5 * time.Second // for a child that keeps the pipes open
	Must(s.t, command.Start())
	go func() {
		_ = command.Wait() // ProcessState has the exit code
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		select {
		case <-p.ended:
		default:
			p.SignalGroup(syscall.SIGKILL)
			<-p.ended
		}
	})
	return p
}

// Signal sends a signal to the process alone. One that has ended ignores it.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

// SignalGroup sends a signal to the whole process group, as a terminal does.
func (p *Process) SignalGroup(signal syscall.Signal) { _ = syscall.Kill(-p.Cmd.Process.Pid, signal) }

// Ended is closed when the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Output is what the process has written so far: stdout, then stderr.
func (p *Process) Output() string {
	text, _ := p.output.read(p.text)
	return text
}

func (p *Process) text() string { return p.stdout.String() + p.stderr.String() }

// Await waits for output that matches a regular expression, and returns the match and its groups.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	return p.output.await(p.t, pattern, p.text, p.ended)
}

// RunID waits for the id that `run` and `resume` print.
func (p *Process) RunID() string {
	p.t.Helper()
	return p.Await(runIDPattern)[1]
}

// Wait waits for the process to end.
func (p *Process) Wait() *Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%q did not end. Its output:\n%s", p.Cmd.Args[1:], p.Output())
	}
	return &Result{Code: p.Cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(), t: p.t, args: p.Cmd.Args[1:]}
}

// watched guards output that is being written, and wakes whoever waits for more.
type watched struct {
	mu      sync.Mutex
	changed chan struct{}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (w *watched) guard(to io.Writer) writerFunc {
	return func(data []byte) (int, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.changed != nil {
			close(w.changed)
			w.changed = nil
		}
		return to.Write(data)
	}
}

func (w *watched) read(text func() string) (string, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return text(), w.changed
}

func (w *watched) await(t testing.TB, pattern string, text func() string, ended <-chan struct{}) []string {
	t.Helper()
	expression, deadline := regexp.MustCompile(pattern), time.After(patience)
	for last := false; ; {
		seen, changed := w.read(text)
		if match := expression.FindStringSubmatch(seen); match != nil {
			return match
		}
		if last {
			t.Fatalf("no output matches %q:\n%s", pattern, seen)
		}
		select {
		case <-changed:
		case <-ended:
			last = true
		case <-deadline:
			last = true
		}
	}
}
