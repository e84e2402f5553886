package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Answer answers an approval or a checkpoint. A checkpoint can be answered while the run is at rest too.
func (c *Controller) Answer(ctx context.Context, req *runnerv1.AnswerRequestRequest) (*runnerv1.Run, error) {
	at, err := c.locator.locateHere(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if h := at.here; h != nil {
		if err := h.attempt.Answer(ctx, req); !errors.Is(err, approval.ErrClosed) {
			return h.attempt.Summary(), err
		}
		if err := h.awaitRelease(ctx); err != nil {
			return nil, err
		}
	}
	return c.amend(ctx, req.GetId(), ownership.Holder{}, func(run *runnerv1.Run, w *journal.Writer) error {
		return c.answerAtRest(ctx, run, w, req)
	})
}

func (c *Controller) answerAtRest(ctx context.Context, run *runnerv1.Run, w *journal.Writer, answer *runnerv1.AnswerRequestRequest) error {
	i := slices.IndexFunc(run.GetRequests(), func(r *runnerv1.Request) bool { return r.GetId() == answer.GetRequestId() })
	if i < 0 {
		return fmt.Errorf("%w: %s", approval.ErrNoRequest, answer.GetRequestId())
	}
	request := run.GetRequests()[i]
	call, err := c.store.Events.Call(ctx, run, request.GetCall())
	if err != nil {
		return err
	}
	record, err := c.store.History.Record(ctx, run.GetId(), call.GetRecord())
	if err != nil {
		return err
	}
	return engine.StoredCheckpoint{Run: run, Request: request, Call: call, Record: record}.Answer(ctx, w, answer)
}
