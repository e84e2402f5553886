package api

import (
	"context"

	"github.com/skein/skein/pkg/audit"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// StartRun starts a new run.
func (s *Server) StartRun(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.StartRunResponse, error) {
	run, err := s.runs.Launcher.Start(audit.Declared(ctx, req.GetOrigin().GetActor()), req)
	return &runnerv1.StartRunResponse{Run: run}, toStatus(err)
}

// ResumeRun begins a new attempt.
func (s *Server) ResumeRun(ctx context.Context, req *runnerv1.ResumeRunRequest) (*runnerv1.ResumeRunResponse, error) {
	run, err := s.runs.Launcher.Resume(audit.Declared(ctx, req.GetOrigin().GetActor()), req)
	return &runnerv1.ResumeRunResponse{Run: run}, toStatus(err)
}

// RetryRun is a resume of a run that has something to try again.
func (s *Server) RetryRun(ctx context.Context, req *runnerv1.RetryRunRequest) (*runnerv1.RetryRunResponse, error) {
	resume := &runnerv1.ResumeRunRequest{
		Id: req.GetId(), Policy: req.GetPolicy(), MovedTo: req.GetMovedTo(), Keep: req.GetKeep(), Recheck: req.GetRecheck(),
	}
	run, err := s.runs.Launcher.Retry(ctx, resume)
	return &runnerv1.RetryRunResponse{Run: run}, toStatus(err)
}

// RerunRun starts a run over, under a new id.
func (s *Server) RerunRun(ctx context.Context, req *runnerv1.RerunRunRequest) (*runnerv1.RerunRunResponse, error) {
	run, err := s.runs.Launcher.Rerun(audit.Declared(ctx, req.GetOrigin().GetActor()), req)
	return &runnerv1.RerunRunResponse{Run: run}, toStatus(err)
}

// CheckScript finds what can be known without running a script.
func (s *Server) CheckScript(ctx context.Context, req *runnerv1.CheckScriptRequest) (*runnerv1.CheckScriptResponse, error) {
	response, err := s.runs.Preparer.Check(ctx, req)
	return response, toStatus(err)
}

// DryRun executes a script on made-up answers, and stores nothing.
func (s *Server) DryRun(ctx context.Context, req *runnerv1.DryRunRequest) (*runnerv1.DryRunResponse, error) {
	response, err := s.runs.Launcher.DryRun(ctx, req)
	return response, toStatus(err)
}
