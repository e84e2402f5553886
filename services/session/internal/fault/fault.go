// Package fault holds the session service's errors. Each kind is mapped to a gRPC status here, and nowhere else.
package fault

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
)

// Kind classifies an error, for errors.Is and for making errors.
type Kind string

// These kinds reach clients as the reason of an ErrorInfo, as the contract says.
const (
	SessionNotFound Kind = "session_not_found"
	RequestNotFound Kind = "request_not_found"
	InvalidOption   Kind = "invalid_option_id"
	InvalidWorkflow Kind = "workflow_invalid_params"
	StaleApproval   Kind = "stale_approval"
	InUse           Kind = "session_in_use"
	Closed          Kind = "session_closed"
)

// These kinds have only a status code.
const (
	BadInput    Kind = "bad input"
	NotFound    Kind = "not found"
	WrongState  Kind = "wrong state"
	Forbidden   Kind = "forbidden"
	TooMany     Kind = "too many"
	Unavailable Kind = "unavailable"
)

var (
	reasoned = map[Kind]codes.Code{
		SessionNotFound: codes.NotFound, RequestNotFound: codes.NotFound,
		InvalidOption: codes.InvalidArgument, InvalidWorkflow: codes.InvalidArgument,
		StaleApproval: codes.Aborted, InUse: codes.Aborted, Closed: codes.FailedPrecondition,
	}
	unreasoned = map[Kind]codes.Code{
		BadInput: codes.InvalidArgument, NotFound: codes.NotFound, WrongState: codes.FailedPrecondition,
		TooMany: codes.ResourceExhausted, Unavailable: codes.Unavailable, Forbidden: codes.PermissionDenied,
	}
)

// ErrStopping refuses work once the service has stopped.
var ErrStopping = Unavailable.Errorf("the session service is stopping")

func (k Kind) Error() string { return string(k) }

// Errorf makes an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &fault{kind: k, message: fmt.Sprintf(format, args...)}
}

// Invalid is short for BadInput.Errorf.
func Invalid(format string, args ...any) error { return BadInput.Errorf(format, args...) }

type fault struct {
	kind    Kind
	message string
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

// GRPCStatus is what the server sends for the error.
func (f *fault) GRPCStatus() *status.Status {
	if code, ok := reasoned[f.kind]; ok {
		return status.Convert(rpc.Reasoned(code, string(f.kind), f.message))
	}
	return status.New(unreasoned[f.kind], f.message)
}
