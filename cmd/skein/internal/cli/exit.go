package cli

import (
	"fmt"
)

// Exit is an error that only sets the exit code: the command has already said what happened.
type Exit int

// The exit codes other than 0.
const (
	ExitFailed      Exit = 1
	ExitUsage       Exit = 2
	ExitPartial     Exit = 3
	ExitPaused      Exit = 4
	ExitFindings    Exit = 5
	ExitInterrupted Exit = 130
)

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// UsageError is a fault in the command line.
type UsageError struct{ error }

// Usagef returns an error that exits with ExitUsage.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
