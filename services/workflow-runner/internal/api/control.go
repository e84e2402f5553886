package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

func errState(run *runnerv1.Run, action string) error {
	return status.Errorf(codes.FailedPrecondition, "run %s is %s, so it cannot be %s", run.GetId(), plaintext.EnumWord(run.GetStatus()), action)
}

// PauseRun lets each agent finish its turn.
func (s *Server) PauseRun(ctx context.Context, req *runnerv1.PauseRunRequest) (*runnerv1.PauseRunResponse, error) {
	return route(ctx, s, req, runnerv1.RunnerServiceClient.PauseRun, func(at location) (*runnerv1.PauseRunResponse, error) {
		if at.here == nil {
			return nil, errState(at.Run, "paused")
		}
		at.here.attempt.Journal().Audit(auditEntry(ctx, "pause", at.Run))
		at.here.attempt.Pause()
		err := at.here.attempt.Journal().Commit(ctx)
		_, run, _ := at.here.attempt.Journal().Committed()
		return &runnerv1.PauseRunResponse{Run: run}, err
	})
}

// CancelRun stops a run, and waits for that.
func (s *Server) CancelRun(ctx context.Context, req *runnerv1.CancelRunRequest) (*runnerv1.CancelRunResponse, error) {
	return route(ctx, s, req, runnerv1.RunnerServiceClient.CancelRun, func(at location) (*runnerv1.CancelRunResponse, error) {
		run, err := s.cancel(ctx, at, req.GetInterrupt())
		return &runnerv1.CancelRunResponse{Run: run}, err
	})
}

func (s *Server) cancel(ctx context.Context, at location, interrupt bool) (*runnerv1.Run, error) {
	run := at.Run
	if h := at.here; h != nil {
		h.attempt.Journal().StoppedOnPurpose()
		if interrupt {
			h.attempt.Journal().Audit(auditEntry(ctx, "interrupt", run))
			h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "")
		} else {
			h.attempt.Journal().Audit(auditEntry(ctx, "cancel", run))
			h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_CANCELLED, "")
		}
		if err := h.await(ctx); err != nil {
			return nil, err
		}
		// It may have come to rest in a pause just before.
		if run = h.attempt.Summary(); !run.IsSuspended() {
			return run, nil
		}
	}
	if interrupt {
		return run, nil
	}
	return s.amend(ctx, run.GetId(), journal.Lease{}, func(run *runnerv1.Run, w *journal.Writer) error {
		if !run.IsSuspended() {
			return errState(run, "cancelled")
		}
		w.Audit(auditEntry(ctx, "cancel", run))
		run.Status, run.Error, run.Requests = runnerv1.RunStatus_RUN_STATUS_CANCELLED, "", nil
		return nil
	})
}

func (h *holding) await(ctx context.Context) error {
	select {
	case <-h.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// amend changes a run that is not live. If change fails, it must not have written.
func (s *Server) amend(ctx context.Context, id string, silent journal.Lease, change func(*runnerv1.Run, *journal.Writer) error) (*runnerv1.Run, error) {
	h, at, err := s.acquire(ctx, id, silent)
	if err != nil {
		return nil, err
	}
	defer s.letGo(h)
	w, err := s.store.Amend(ctx, h.lease, at.Stored)
	if err != nil {
		return nil, err
	}
	w.OnSummary = s.publish
	if at.cutOff {
		view, err := s.store.View(ctx, at.Run)
		if err != nil {
			return nil, err
		}
		for _, call := range abandon(view.Calls()) {
			w.Call(call)
		}
		at.Run.EndTime = timestamppb.Now()
	}
	if err := change(at.Run, w); err != nil {
		return nil, err
	}
	return at.Run, w.End(at.Run)
}
