package cli

import (
	"fmt"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Exit is an error that only sets the exit code: the command has already said what happened.
type Exit int

// The exit codes other than 0.
const (
	ExitFailed      Exit = 1
	ExitUsage       Exit = 2
	ExitPartial     Exit = 3
	ExitPaused      Exit = 4
	ExitInterrupted Exit = 130
)

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// UsageError is a fault in the command line.
type UsageError struct{ error }

// Usagef returns an error that exits with ExitUsage.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Detail finds a detail of type T on an error from a service.
func Detail[T proto.Message](err error) (T, bool) {
	for _, detail := range status.Convert(err).Details() {
		if found, ok := detail.(T); ok {
			return found, true
		}
	}
	var none T
	return none, false
}
