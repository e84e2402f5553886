package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// AnswerRequest answers an approval or a checkpoint.
func (s *Server) AnswerRequest(ctx context.Context, req *runnerv1.AnswerRequestRequest) (*runnerv1.AnswerRequestResponse, error) {
	return route(ctx, s, req, runnerv1.RunnerServiceClient.AnswerRequest, func(at location) (*runnerv1.AnswerRequestResponse, error) {
		if h := at.here; h != nil {
			if err := h.attempt.Answer(ctx, req); !errors.Is(err, engine.ErrClosed) {
				return &runnerv1.AnswerRequestResponse{Run: h.attempt.Summary()}, err
			}
			if err := h.await(ctx); err != nil {
				return nil, err
			}
		}
		run, err := s.amend(ctx, req.GetId(), journal.Lease{}, func(run *runnerv1.Run, w *journal.Writer) error { return s.answerAtRest(ctx, run, w, req) })
		return &runnerv1.AnswerRequestResponse{Run: run}, err
	})
}

func (s *Server) answerAtRest(ctx context.Context, run *runnerv1.Run, w *journal.Writer, answer *runnerv1.AnswerRequestRequest) error {
	i := slices.IndexFunc(run.GetRequests(), func(r *runnerv1.Request) bool { return r.GetId() == answer.GetRequestId() })
	if i < 0 {
		return fmt.Errorf("%w: %s", engine.ErrNoRequest, answer.GetRequestId())
	}
	request := run.GetRequests()[i]
	choice, err := engine.Choice(request, answer.GetAnswer())
	if err != nil {
		return err
	}
	call, err := s.store.Call(ctx, run, request.GetCall())
	if err != nil {
		return err
	}
	record, err := s.store.Record(ctx, run.GetId(), call.GetRecord())
	if err != nil {
		return err
	}
	w.Group.Lock()
	defer w.Group.Unlock()
	engine.AnswerAtRest(w, call, record, choice)
	w.Log(engine.Answered(request, answer))
	w.Audit(engine.AuditAnswer(ctx, run, request, answer))
	if run.Requests = slices.Delete(run.Requests, i, i+1); len(run.GetRequests()) == 0 && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED {
		run.Error = ""
	}
	return nil
}
