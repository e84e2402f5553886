package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

const (
	// ownerRetry paces the calls to an owner that does not answer, until its death shows.
	ownerRetry = 50 * time.Millisecond
	// ownerPatience outlasts a run's move to another runner.
	ownerPatience = 20 * time.Second
)

// route has the run's owner answer a request, or answers it here if there is no other owner.
func route[Req interface{ GetId() string }, Resp any](
	ctx context.Context, s *Server, req Req,
	remote func(runnerv1.RunnerServiceClient, context.Context, Req, ...grpc.CallOption) (Resp, error),
	local func(location) (Resp, error),
) (resp Resp, err error) {
	for patience := time.Now().Add(ownerPatience); ; {
		at, err := s.locate(ctx, req.GetId())
		switch late := time.Now().After(patience); {
		case err != nil:
			return resp, toStatus(err)
		case at.owner != "":
			err = s.callOwner(ctx, at.Lease, func(ctx context.Context, owner runnerv1.RunnerServiceClient) (err error) {
				resp, err = remote(owner, ctx, req)
				return err
			})
			if late || !ownerGone(err) {
				return resp, err
			}
		case late || !s.moving(at):
			resp, err = local(at)
			return resp, toStatus(err)
		}
		if !rest(ctx, ownerRetry) {
			return resp, ctx.Err()
		}
	}
}

// rest reports whether the time passed before the context ended.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func errState(run *runnerv1.Run, action string) error {
	state := strings.ToLower(strings.TrimPrefix(run.GetStatus().String(), "RUN_STATUS_"))
	return status.Errorf(codes.FailedPrecondition, "run %s is %s, so it cannot be %s", run.GetId(), state, action)
}

// PauseRun lets each agent finish its turn.
func (s *Server) PauseRun(ctx context.Context, req *runnerv1.PauseRunRequest) (*runnerv1.PauseRunResponse, error) {
	return route(ctx, s, req, runnerv1.RunnerServiceClient.PauseRun, func(at location) (*runnerv1.PauseRunResponse, error) {
		if at.here == nil {
			return nil, errState(at.Run, "paused")
		}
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
			h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "")
		} else {
			h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_CANCELLED, "")
		}
		if err := h.await(ctx); err != nil {
			return nil, err
		}
		// It may have come to rest in a pause just before.
		if run = h.attempt.Summary(); !resting(run) {
			return run, nil
		}
	}
	if interrupt {
		return run, nil
	}
	return s.amend(ctx, run.GetId(), journal.Lease{}, func(run *runnerv1.Run, _ *journal.Writer) error {
		if !resting(run) {
			return errState(run, "cancelled")
		}
		run.Status, run.Error, run.Requests = runnerv1.RunStatus_RUN_STATUS_CANCELLED, "", nil
		return nil
	})
}

// resting runs have stopped short of an ending of their own.
func resting(run *runnerv1.Run) bool {
	return run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED || run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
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
	if run.Requests = slices.Delete(run.Requests, i, i+1); len(run.GetRequests()) == 0 && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED {
		run.Error = ""
	}
	return nil
}

// DeleteRun removes a run's journal, and those of its worktrees that hold no changes.
func (s *Server) DeleteRun(ctx context.Context, req *runnerv1.DeleteRunRequest) (*runnerv1.DeleteRunResponse, error) {
	h, at, err := s.acquire(ctx, req.GetId(), journal.Lease{})
	if err != nil {
		return nil, toStatus(err)
	}
	defer s.letGo(h)
	kept, err := s.tidyWorktrees(ctx, at.Run)
	if err == nil {
		err = s.store.Delete(ctx, h.lease)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	s.mu.Lock()
	delete(s.unstored, req.GetId())
	s.mu.Unlock()
	s.feed.deleted(at.Run)
	return &runnerv1.DeleteRunResponse{KeptWorktrees: kept}, nil
}

func (s *Server) tidyWorktrees(ctx context.Context, run *runnerv1.Run) (kept []*runnerv1.Worktree, err error) {
	if _, err := os.Stat(s.worktrees(run.GetId())); err != nil {
		return nil, nil
	}
	var history ledger.History
	if err := s.store.History(ctx, run.GetId(), history.Apply); err != nil {
		return nil, err
	}
	for _, record := range history.Records() {
		if worktree := record.GetWorktree(); worktree != nil {
			if removed, _ := engine.GitWorktree(worktree).RemoveIfUnchanged(ctx, run.GetWorkspace()); !removed {
				kept = append(kept, worktree)
			}
		}
	}
	_ = os.Remove(s.worktrees(run.GetId())) // only if empty
	return kept, nil
}
