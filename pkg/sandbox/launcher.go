// Package sandbox starts commands, confined by the operating system or not.
package sandbox

import (
	"context"
	"io"
	"os"

	"github.com/skein/skein/pkg/proc"
)

// Command describes a program to start. Argv[0] is looked up in Env's PATH.
type Command struct {
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env []string
	// Stdin may be nil. An output that is not a file is copied until Wait returns, and nil is discarded.
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// Launcher starts the commands of one run or session. It is safe for concurrent use.
// A nil Launcher starts every command unconfined.
type Launcher struct{}

// Process is a running command.
type Process struct {
	*proc.Process
}

// Start starts the command, and ends it, with all that it started, when ctx is done.
func (l *Launcher) Start(ctx context.Context, c Command) (*Process, error) {
	process, err := proc.Start(ctx, proc.Spec{Argv: c.Argv, Dir: c.Dir, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr})
	if err != nil {
		return nil, err
	}
	return &Process{Process: process}, nil
}
