// Package sandbox starts commands, confined by the operating system or not.
//
// A confined command sees only what is on a list: the project, the toolchains and their caches. It can do
// nothing that the file tools could not do unasked. Linux confines it with bubblewrap, and macOS with Seatbelt.
package sandbox

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/proc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox/internal/gitview"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Command describes a program to start. Argv[0] is looked up in Env's PATH.
type Command struct {
	Argv []string
	Dir  string
	// Env is the whole environment. A confined command gets only the variables that are known to hold no secret.
	Env []string
	// Stdin may be nil. An output that is not a file is copied until Wait returns, and nil is discarded.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Profile confines the command. With nil it runs with the user's rights.
	Profile *Profile
}

// Profile says how a command is confined.
type Profile struct {
	// Root is the real path of the project or worktree.
	Root string
	// Writable lets the command change what is in Root, but for its protected paths.
	Writable bool
	// Policy says which files are hidden or protected, and which hosts can be reached.
	Policy *rules.Policy
	// Input, if set, is one of the launcher's private folders, which the command may read.
	Input string
	// Open is for a program that needs the user's sign-in and the network, such as another coding agent.
	// It keeps its environment and the whole machine, less Skein's folder and the files that the rules hide.
	// This stops a program that does not ask, and not one that means to get out.
	Open bool
}

// Launcher starts the commands of one run or session. It is safe for concurrent use.
// A nil Launcher can start only unconfined commands.
type Launcher struct {
	machine *machine
	// backend is nil, with the reason, where commands cannot be confined.
	backend func() (*backend, error)
	scratch scratch
	caches  cacheLayers
	indexes indexes
	git     gitview.Views
}

// New does no I/O until a command is to be confined.
func New(snapshot *configv1.Snapshot) *Launcher {
	l := &Launcher{machine: newMachine(snapshot), scratch: scratch{parent: snapshot.GetSandbox().GetStateDir()}}
	l.backend = sync.OnceValues(func() (*backend, error) { return probe(snapshot) })
	l.git.Scratch = l.scratch.folder
	return l
}

// Close removes what confined commands left in their private /tmp and caches. Call it once they have ended.
func (l *Launcher) Close() {
	l.git.Close()
	l.indexes.close()
	l.scratch.remove()
}

// Check says why commands cannot be confined on this machine, and how to mend that; nil if they can.
func (l *Launcher) Check() error {
	if l == nil {
		return errNoLauncher
	}
	_, err := l.backend()
	return err
}

// NeedsExpressions is true on macOS, where no supervisor judges each file as it is opened.
func (l *Launcher) NeedsExpressions() bool { return !hasSupervisor }

// Access tells what a command that is confined to root could do with a real path outside it.
func (l *Launcher) Access(root, path string, writable bool) rules.FileAccess {
	return l.machine.access(root, path, writable)
}

// Process is a running command.
type Process struct {
	*proc.Process
	// guard is nil if the command is not confined.
	guard *guard
}

// Start starts the command, and ends it, with all that it started, when ctx is done.
func (l *Launcher) Start(ctx context.Context, c Command) (*Process, error) {
	spec := proc.Spec{Argv: c.Argv, Dir: c.Dir, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
	if c.Profile == nil {
		process, err := proc.Start(ctx, spec)
		if err != nil {
			return nil, err
		}
		return &Process{Process: process}, nil
	}
	if err := l.Check(); err != nil {
		return nil, err
	}
	b, _ := l.backend()
	g, err := l.newGuard(ctx, b, c)
	if err != nil {
		return nil, err
	}
	if spec.Dir = fspath.Real(c.Dir); !c.Profile.Open {
		spec.Env = l.machine.environment(c.Env, g)
	}
	process, err := b.start(ctx, spec, g)
	if err != nil {
		return nil, err
	}
	return &Process{Process: process, guard: g}, nil
}

// WriteBlocked is closed when the sandbox first blocks a write. It is nil for a command that is not confined.
func (p *Process) WriteBlocked() <-chan struct{} {
	if p.guard == nil {
		return nil
	}
	return p.guard.writeBlocked
}

// Blocked says what the sandbox kept the command from doing, as in "writing made.txt", or "" if nothing.
// It takes the command's output, which shows whether an attempt that often fails unnoticed did matter.
func (p *Process) Blocked(output string) string {
	if p.guard == nil {
		return ""
	}
	return p.guard.blocked(output)
}
