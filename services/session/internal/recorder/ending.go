package recorder

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/lifetime"
)

// Finish shows the calls that were left without a result as failed, and gives the event that ends the turn.
// err is what the work returned under ctx. cause is nil, a reason for which it was cut short, or a *sessionevent.Failure.
func (r *Recorder) Finish(ctx context.Context, err error) (ended sessionevent.TurnEnded, cause error) {
	r.reportSpend(ctx)
	switch {
	case err == nil:
	case lifetime.CutShort(context.Cause(ctx)):
		cause = context.Cause(ctx)
	default:
		cause = r.explain(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if cause != nil {
		for _, call := range r.open {
			r.Emit(calls.CutOff(call.Id, call.Name, cause)) // the agent loop tells the model at the next turn
		}
		r.open = nil
	}
	ended = TurnEnded(r.source.PromptID, cause)
	ended.Model, ended.Requests, ended.Usage = r.Model, r.meter.stats(), r.meter.usage
	return ended, cause
}

// explain keeps an unexpected cause out of the transcript: it may hold SQL.
func (r *Recorder) explain(err error) *sessionevent.Failure {
	if failure, ok := errors.AsType[*sessionevent.Failure](err); ok {
		return failure
	}
	if outage, ok := errors.AsType[*model.Outage](err); ok {
		return &sessionevent.Failure{Code: sessionevent.ModelUnavailable, Message: outage.Error()}
	}
	if st, ok := status.FromError(err); ok {
		if st.Code() == codes.FailedPrecondition {
			return &sessionevent.Failure{Code: sessionevent.InvalidSettings, Message: st.Message()}
		}
		return &sessionevent.Failure{Code: sessionevent.Internal, Message: st.Message()}
	}
	r.session.Logger.Error("turn failed", zap.Error(err))
	return &sessionevent.Failure{Code: sessionevent.Internal, Message: "internal error; see the server log"}
}

// ModelFailed is the failure of an agent that could not do its work.
func ModelFailed(message string) error {
	return &sessionevent.Failure{Code: sessionevent.ModelFailed, Message: message}
}

// TurnEnded is the event for a turn that ended with a cause, as Finish gives it.
func TurnEnded(promptID string, cause error) sessionevent.TurnEnded {
	ended := sessionevent.TurnEnded{PromptID: promptID}
	switch failure, failed := errors.AsType[*sessionevent.Failure](cause); {
	case cause == nil:
	case errors.Is(cause, lifetime.ErrCancelled):
		ended.Cancelled = true
	case failed:
		ended.Failure = failure
	default:
		ended.Failure = interrupted("The turn was cut off: %v.")
	}
	return ended
}

// PromptDropped ends a prompt that never started. Run later, it would follow work that was cut off, perhaps with nobody there.
func PromptDropped(promptID string, cause error) sessionevent.TurnEnded {
	if !errors.Is(cause, lifetime.ErrCancelled) {
		cause = interrupted("A prompt that was waiting never started: %v. Send it again.")
	}
	return TurnEnded(promptID, cause)
}

func interrupted(format string) *sessionevent.Failure {
	return &sessionevent.Failure{Code: sessionevent.Interrupted, Message: fmt.Sprintf(format, lifetime.ErrInterrupted)}
}
