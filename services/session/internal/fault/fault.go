// Package fault holds the errors that a client may act on, each with the reason that the contract gives it.
package fault

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
)

// Kind is a reason, for errors.Is and for making errors.
type Kind string

// The reasons.
const (
	SessionNotFound Kind = "session_not_found"
	RequestNotFound Kind = "request_not_found"
	InvalidOption   Kind = "invalid_option_id"
	InvalidWorkflow Kind = "workflow_invalid_params"
	StaleApproval   Kind = "stale_approval"
	InUse           Kind = "session_in_use"
	Closed          Kind = "session_closed"
)

func (k Kind) Error() string { return string(k) }

// Errorf makes an error of this kind, which gRPC sends as a status.
func (k Kind) Errorf(format string, args ...any) error {
	return &fault{kind: k, message: fmt.Sprintf(format, args...)}
}

func (k Kind) code() codes.Code {
	switch k {
	case SessionNotFound, RequestNotFound:
		return codes.NotFound
	case StaleApproval, InUse:
		return codes.Aborted
	case Closed:
		return codes.FailedPrecondition
	default:
		return codes.InvalidArgument
	}
}

type fault struct {
	kind    Kind
	message string
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

func (f *fault) GRPCStatus() *status.Status {
	return status.Convert(rpc.Reasoned(f.kind.code(), string(f.kind), f.message))
}

// Invalid is a fault in a request that has no reason of its own.
func Invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
