package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// PauseRun lets each agent finish its turn.
func (s *Server) PauseRun(ctx context.Context, req *runnerv1.PauseRunRequest) (*runnerv1.PauseRunResponse, error) {
	run, err := s.runs.Controller.Pause(ctx, req.GetId())
	return &runnerv1.PauseRunResponse{Run: run}, toOwnerStatus(err)
}

// CancelRun stops a run, and waits for that.
func (s *Server) CancelRun(ctx context.Context, req *runnerv1.CancelRunRequest) (*runnerv1.CancelRunResponse, error) {
	stop := s.runs.Controller.Cancel
	if req.GetInterrupt() {
		stop = s.runs.Controller.Interrupt
	}
	run, err := stop(ctx, req.GetId())
	return &runnerv1.CancelRunResponse{Run: run}, toOwnerStatus(err)
}

// CancelCall stops one agent, and waits for that.
func (s *Server) CancelCall(ctx context.Context, req *runnerv1.CancelCallRequest) (*runnerv1.CancelCallResponse, error) {
	call, err := s.runs.Controller.CancelCall(ctx, req.GetId(), req.GetCall())
	return &runnerv1.CancelCallResponse{Call: call}, toOwnerStatus(err)
}

// LimitRun holds a live attempt to an approval mode.
func (s *Server) LimitRun(ctx context.Context, req *runnerv1.LimitRunRequest) (*runnerv1.LimitRunResponse, error) {
	mode, err := rules.ParseMode(req.GetApprovalMode())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &runnerv1.LimitRunResponse{}, toOwnerStatus(s.runs.Controller.Limit(ctx, req.GetId(), mode))
}

// AnswerRequest answers an approval or a checkpoint.
func (s *Server) AnswerRequest(ctx context.Context, req *runnerv1.AnswerRequestRequest) (*runnerv1.AnswerRequestResponse, error) {
	// The run's log names whom the gateway identified, and the audit record keeps the request's own word beside that.
	ctx = audit.Declared(ctx, req.GetActor())
	req.Actor = cmp.Or(rpc.CallerOf(ctx).Person.GetName(), req.GetActor())
	run, err := s.runs.Controller.Answer(ctx, req)
	response := &runnerv1.AnswerRequestResponse{Run: run}
	isCheckpoint := req.GetApproval() == runnerv1.Approval_APPROVAL_UNSPECIFIED
	if err == nil && isCheckpoint && !req.GetStayPaused() {
		response.Run, response.Warning = s.runs.Launcher.ResumeAnswered(ctx, run)
	}
	return response, toOwnerStatus(err)
}

// DeleteRun removes a run's journal, and those of its worktrees that hold no changes.
func (s *Server) DeleteRun(ctx context.Context, req *runnerv1.DeleteRunRequest) (*runnerv1.DeleteRunResponse, error) {
	deleted, err := s.runs.Controller.Delete(ctx, req.GetId())
	return deleted, toStatus(err)
}
