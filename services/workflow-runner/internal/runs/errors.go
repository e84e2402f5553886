package runs

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Kind says whose fault an Error is, and so what the caller can do about it.
type Kind int

// The kinds.
const (
	// Invalid is a request that is wrong in itself.
	Invalid Kind = iota
	// Refused is a request that the state of the run, the project or the settings rules out for now.
	Refused
	// Unavailable is a request that may succeed if it is sent again.
	Unavailable
	// Full is a start or a resume beyond the limit on live runs.
	Full
)

// Error is a failure whose text is meant for the caller.
type Error struct {
	Kind    Kind
	Message string
	// Detail, if set, says the same to programs.
	Detail protoadapt.MessageV1
}

func (e *Error) Error() string { return e.Message }

func (k Kind) errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// ErrLive refuses what can only be done to a run that no process works on.
var ErrLive = errors.New("still running; pause or cancel it first")

var errClosing = Unavailable.errorf("the runner is shutting down")

func errLive(id string) error { return fmt.Errorf("run %s is %w", id, ErrLive) }

func errState(run *runnerv1.Run, action string) error {
	return Refused.errorf("run %s is %s, so it cannot be %s", run.GetId(), plaintext.EnumWord(run.GetStatus()), action)
}

// messageOf gives an error's text, without the code that another service's error carries.
func messageOf(err error) string { return status.Convert(err).Message() }
