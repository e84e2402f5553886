// Package subprocess runs work on a script in a child process, with limits on its
// memory, CPU time and stack. goja has no such limits of its own, in its parser
// and compiler either, and Go cannot recover from running out of memory or stack.
//
// The child is this same binary, so it needs no set-up, in tests either.
package subprocess

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Child is the parent's handle on a limited process.
type Child struct {
	Stdin  *os.File
	Stdout *os.File

	cmd    *exec.Cmd
	stderr head
	wait   func() error
}

// Start runs the function that Enter was given for role. One stretch of its
// work may use cpu of processor time.
func Start(role string, cpu time.Duration) (*Child, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()

	c := &Child{Stdin: stdin, Stdout: stdout}
	c.cmd = &exec.Cmd{
		Path: path,
		Args: []string{role, cpu.String()},
		// Many of these run at once, so they trade a little speed for size.
		// UTC, so that a replay on another machine builds the same prompts.
		Env:    []string{"GOMAXPROCS=1", fmt.Sprint("GOGC=", usualGCPercent), "GOTRACEBACK=none", "TZ=UTC"},
		Stdin:  childIn,
		Stdout: childOut,
		Stderr: &c.stderr,
		// Ctrl-C goes to the terminal's process group, and is the parent's to handle.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := c.cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	c.wait = sync.OnceValue(c.cmd.Wait)
	return c, nil
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		// Still this program after an upgrade has replaced its file.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Pid identifies the process.
func (c *Child) Pid() int { return c.cmd.Process.Pid }

// Close kills the process, reaps it and closes its pipes.
func (c *Child) Close() {
	_ = c.cmd.Process.Kill()
	_ = c.Stdin.Close()
	_ = c.Stdout.Close()
	_ = c.wait()
}

// Cause tells a script's author why the process died. Call it once Stdout has ended.
func (c *Child) Cause() string {
	_ = c.wait()
	said := strings.ToValidUTF8(string(c.stderr), "")
	if _, cause, ok := strings.Cut(said, limitPrefix); ok {
		return firstLine(cause)
	}
	switch {
	case strings.Contains(said, "stack overflow"):
		return OutOfStack
	case strings.Contains(said, "out of memory"), strings.Contains(said, "allocate"):
		return OutOfMemory
	}
	cause := fmt.Sprintf("the script's process died (%s)", c.cmd.ProcessState)
	if line := firstLine(said); line != "" {
		cause += ": " + line
	}
	return cause
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const keep = 2048
	*h = append(*h, p[:min(len(p), keep-len(*h))]...)
	return len(p), nil
}
