package api

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/services/workflow-runner/internal/export"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
	"github.com/skein/skein/services/workflow-runner/internal/runs"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
)

var codeOfKind = map[runs.Kind]codes.Code{
	runs.Invalid: codes.InvalidArgument, runs.Refused: codes.FailedPrecondition, runs.Unavailable: codes.Unavailable,
	runs.Full: codes.ResourceExhausted,
}

// toStatus leaves what it does not know to the interceptor, which logs it.
func toStatus(err error) error {
	if own, ok := errors.AsType[*runs.Error](err); ok {
		if own.Detail != nil {
			return rpc.Detailed(codeOfKind[own.Kind], err.Error(), own.Detail)
		}
		return status.Error(codeOfKind[own.Kind], err.Error())
	}
	_, unknownLabel := errors.AsType[*resume.UnknownLabelError](err)
	switch {
	case errors.Is(err, journal.ErrRunNotFound), errors.Is(err, journal.ErrCallNotFound), errors.Is(err, approval.ErrNoRequest):
		return status.Error(codes.NotFound, err.Error())
	case unknownLabel, errors.Is(err, journal.ErrPageToken), errors.Is(err, approval.ErrBadAnswer):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, export.ErrNotAnExport), errors.Is(err, export.ErrLaterFormat),
		errors.Is(err, export.ErrDamaged), errors.Is(err, export.ErrTooLarge):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, spend.ErrBadDay):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, approval.ErrNeedsAdmin):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, runs.ErrLive), errors.Is(err, ownership.ErrTaken):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, journal.ErrDamaged):
		return status.Error(codes.DataLoss, err.Error()+". Restore the store from a backup, or remove the run and start its workflow again")
	case errors.Is(err, journal.ErrUnwritable):
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}

// toOwnerStatus is toStatus for a call that only a live run's owner can answer.
// If that has become another process, the router sees so and passes the call on.
func toOwnerStatus(err error) error {
	if errors.Is(err, runs.ErrLive) {
		return ownerChanged{err}
	}
	return toStatus(err)
}

type ownerChanged struct{ error }

func (e ownerChanged) GRPCStatus() *status.Status { return status.Convert(toStatus(e.error)) }

func ownedElsewhere(err error) bool { return errors.As(err, new(ownerChanged)) }
