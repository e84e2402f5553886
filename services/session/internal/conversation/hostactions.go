package conversation

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

type hostAction func(context.Context, *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error)

// Act carries out a host's action. Neither the rules nor the lock apply: they govern models.
func (s *Session) Act(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*sessionv1.RunWorkflowActionResponse, error) {
	act, known := map[string]hostAction{
		"run-saved": s.startRun, "run-script": s.startRun, "pause": s.pauseRun, "resume": s.resumeRun,
		"retry": s.resumeRun, "rerun": s.rerun, "delete-history": s.deleteRun,
	}[r.Action]
	switch {
	case !known:
		return nil, fault.Invalid("the action must be run-saved, run-script, pause, resume, retry, rerun or delete-history, not %q", r.Action)
	case r.TaskId == "":
		return nil, fault.InvalidWorkflow.Errorf("the action needs a taskId")
	case r.Action == "run-script" && strings.TrimSpace(r.Script) == "":
		return nil, fault.InvalidWorkflow.Errorf("run-script needs a script")
	}
	if err := launch.CheckInputs(r.ArgsJson, sourceRef(r)); err != nil {
		return nil, fault.InvalidWorkflow.Errorf("%v", err)
	}
	snapshot, err := s.manager.snapshot(ctx, s.Record())
	if err != nil {
		return nil, err
	}
	if reason := snapshot.HostsDisabledReason; reason != "" {
		return &sessionv1.RunWorkflowActionResponse{Reason: &reason}, nil
	}
	if !s.claim(r.TaskId, true) {
		return &sessionv1.RunWorkflowActionResponse{Reason: optional("another action on " + r.TaskId + " is under way")}, nil
	}
	defer s.claim(r.TaskId, false)

	// A host that hangs up must not leave a run going that the session does not follow.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), runnerTimeout)
	defer cancel()
	run, err := act(ctx, r)
	if err != nil {
		return refusedAction(run, err)
	}
	if run == nil {
		return &sessionv1.RunWorkflowActionResponse{Changed: true}, nil
	}
	if r.Action != "pause" {
		s.adopt(run.Id)
	}
	return &sessionv1.RunWorkflowActionResponse{Changed: true, Status: optional(runStatus(run)), TaskId: &run.Id}, nil
}

// claim reports whether it changed the key's state.
func (s *Session) claim(key string, held bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.acting[key]
	if s.acting[key] = true; !held {
		delete(s.acting, key)
	}
	return was != held
}

func refusedAction(run *runnerv1.Run, err error) (*sessionv1.RunWorkflowActionResponse, error) {
	st := status.Convert(err)
	switch st.Code() {
	case codes.InvalidArgument:
		return nil, fault.InvalidWorkflow.Errorf("%s", st.Message())
	case codes.NotFound, codes.FailedPrecondition, codes.PermissionDenied, codes.Aborted:
	default:
		return nil, err
	}
	refused := &sessionv1.RunWorkflowActionResponse{Reason: optional(st.Message())}
	if run != nil {
		refused.Status = optional(runStatus(run))
	}
	if changes, ok := rpc.Detail[*runnerv1.OutsideChanges](err); ok {
		refused.OutsideChanges = changes.Files
	}
	return refused, nil
}

func sourceRef(r *sessionv1.RunWorkflowActionRequest) *runnerv1.SourceRef {
	if r.SourceRef == nil {
		return nil
	}
	return &runnerv1.SourceRef{Id: r.SourceRef.Id, Revision: r.SourceRef.Revision}
}

func (s *Session) startRun(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	script, origin := &runnerv1.Script{Name: r.TaskId}, s.origin("")
	if r.Action == "run-script" {
		script = &runnerv1.Script{Source: &r.Script}
	}
	origin.SourceRef = sourceRef(r)
	started, err := s.manager.Runner.StartRun(ctx, &runnerv1.StartRunRequest{
		Workspace: s.Record().Workspace, Script: script, ArgsJson: r.ArgsJson, Policy: s.runPolicy(), Origin: origin,
	})
	return started.GetRun(), err
}

// ownRun keeps a session to the runs of its workspace.
func (m *Manager) ownRun(ctx context.Context, workspace, id string) (*runnerv1.Run, error) {
	got, err := m.Runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	if code := status.Code(err); code == codes.NotFound || code == codes.InvalidArgument || err == nil && got.Run.Workspace != workspace {
		return nil, status.Errorf(codes.NotFound, "there is no run %s in this workspace", id)
	}
	return got.GetRun(), err
}

// runFor gives the run even when it refuses the action, so that the answer can hold its status.
func (s *Session) runFor(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	run, err := s.manager.ownRun(ctx, s.Record().Workspace, r.TaskId)
	if err != nil {
		return nil, err
	}
	state, need := runStatus(run), ""
	switch {
	case r.Action == "pause" && state != "running":
		need = "a running one"
	case r.Action == "pause" && run.Origin.GetModel() && !run.Origin.GetBackground():
		need = "one in the background, and a turn waits for this one"
	case r.Action == "resume" && state != "paused":
		need = "a paused one"
	case r.Action == "retry" && state != "failed" && (state != "completed" || run.FailureCount == 0):
		need = "one that failed, or completed with failures"
	case r.Action == "rerun" && (run.IsLive() || state == "paused"):
		need = "one that has ended"
	default:
		return run, nil
	}
	return run, status.Errorf(codes.FailedPrecondition, "the run is %s; %s needs %s", state, r.Action, need)
}

func (s *Session) pauseRun(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	if run, err := s.runFor(ctx, r); err != nil {
		return run, err
	}
	paused, err := s.manager.Runner.PauseRun(ctx, &runnerv1.PauseRunRequest{Id: r.TaskId})
	return paused.GetRun(), err
}

func (s *Session) resumeRun(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	if run, err := s.runFor(ctx, r); err != nil {
		return run, err
	}
	if r.Action == "retry" && !r.FreshAll && len(r.Fresh) == 0 {
		retried, err := s.manager.Runner.RetryRun(ctx, &runnerv1.RetryRunRequest{Id: r.TaskId, Policy: s.runPolicy(), Keep: r.Keep})
		return retried.GetRun(), err
	}
	resumed, err := s.manager.Runner.ResumeRun(ctx, &runnerv1.ResumeRunRequest{
		Id: r.TaskId, Policy: s.runPolicy(), Keep: r.Keep, Fresh: r.Fresh, FreshAll: r.FreshAll,
	})
	return resumed.GetRun(), err
}

func (s *Session) rerun(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	earlier, err := s.runFor(ctx, r)
	if err != nil {
		return earlier, err
	}
	origin := s.origin("")
	origin.SourceRef = earlier.Origin.GetSourceRef()
	started, err := s.manager.Runner.RerunRun(ctx, &runnerv1.RerunRunRequest{Id: r.TaskId, Policy: s.runPolicy(), Origin: origin})
	return started.GetRun(), err
}

func (s *Session) deleteRun(ctx context.Context, r *sessionv1.RunWorkflowActionRequest) (*runnerv1.Run, error) {
	if run, err := s.runFor(ctx, r); err != nil {
		return run, err
	}
	_, err := s.manager.Runner.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: r.TaskId})
	return nil, err
}
