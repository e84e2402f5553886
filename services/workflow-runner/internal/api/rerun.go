package api

import (
	"cmp"
	"context"

	"github.com/skein/skein/pkg/audit"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// RerunRun starts a run over, under a new id.
func (s *Server) RerunRun(ctx context.Context, req *runnerv1.RerunRunRequest) (*runnerv1.RerunRunResponse, error) {
	ctx = audit.Declared(ctx, req.GetOrigin().GetActor())
	d, err := s.draftRerun(ctx, req)
	if err != nil {
		return nil, toStatus(err)
	}
	run, err := s.launchNew(ctx, d)
	return &runnerv1.RerunRunResponse{Run: run}, toStatus(err)
}

func (s *Server) draftRerun(ctx context.Context, req *runnerv1.RerunRunRequest) (_ *draft, err error) {
	old, err := s.stopped(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	d, err := s.newDraft(newRun(newRunID(), old.GetWorkspace(), cmp.Or(req.GetOrigin(), old.GetOrigin()), runnerv1.StartMode_START_MODE_RERUN), false)
	if err != nil {
		return nil, err
	}
	defer d.discardOn(&err)
	if _, err := s.recall(ctx, d, old); err != nil {
		return nil, err
	}
	policy := nextPolicy(d.History.Policy, req.GetPolicy())
	d.Run.Name, d.Run.SourceRunId, d.NewDefinition = old.GetName(), old.GetId(), true
	d.History, d.RecordedInputs = &ledger.History{}, old.GetOrigin().GetModel()
	if err := d.prepare(ctx, policy, s.reread(ctx, d)); err != nil {
		return nil, err
	}
	return d, nil
}
