package site

import (
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// The size of a Terminal.
const (
	Columns = 80
	Rows    = 24
)

// Terminal is a command on a pseudo-terminal, with an emulator that shows what a person would see.
type Terminal struct {
	*Process

	keyboard *os.File
	emulator *vt.Emulator
	drained  chan struct{}
}

// StartOnTerminal starts skein with a terminal as stdin, stdout and stderr.
func (s *Site) StartOnTerminal(args ...string) *Terminal {
	s.t.Helper()
	keyboard, device, err := pty.Open()
	Must(s.t, err)
	defer device.Close()
	s.t.Cleanup(func() { keyboard.Close() })
	Must(s.t, pty.Setsize(keyboard, &pty.Winsize{Cols: Columns, Rows: Rows}))

	command := s.Command(args...)
	command.Env = append(slices.Clone(command.Env), "TERM=xterm-256color", "LANG=C.UTF-8")
	command.Stdin, command.Stdout, command.Stderr = device, device, device
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	t := &Terminal{Process: s.Launch(command), keyboard: keyboard, emulator: vt.NewEmulator(Columns, Rows), drained: make(chan struct{})}

	// Both copies end, with an error, when the command has closed the terminal.
	go func() {
		_, _ = io.Copy(t.output.guard(t.emulator), keyboard)
		_ = t.emulator.InputPipe().(io.Closer).Close()
		close(t.drained)
	}()
	go func() {
		_, _ = io.Copy(keyboard, t.emulator) // the emulator's answers to queries
		_, _ = io.Copy(io.Discard, t.emulator)
	}()
	return t
}

// Type sends keys. Enter is "\r", and Ctrl-C is "\x03".
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.t.Fatalf("type %q: %v\n%s", keys, err, t.Output())
	}
}

// Output is the text on the screen, after the lines that have scrolled off it.
func (t *Terminal) Output() string {
	text, _ := t.output.read(t.text)
	return text
}

func (t *Terminal) text() string {
	var text strings.Builder
	for _, line := range t.emulator.Scrollback().Lines() {
		text.WriteString(line.String() + "\n")
	}
	return text.String() + t.emulator.String()
}

// Await waits until Output matches a regular expression, and returns the match and its groups.
func (t *Terminal) Await(pattern string) []string {
	t.t.Helper()
	return t.output.await(t.t, pattern, t.text, t.drained)
}

// RunID waits for the id that `run` and `resume` print.
func (t *Terminal) RunID() string {
	t.t.Helper()
	return t.Await(runIDPattern)[1]
}

// Wait waits for the process to end. The result's Stdout is the terminal's Output.
func (t *Terminal) Wait() *Result {
	t.t.Helper()
	result := t.Process.Wait()
	<-t.drained
	result.Stdout = t.Output()
	return result
}
