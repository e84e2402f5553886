package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// CheckScript finds what can be known without running a script.
func (s *Server) CheckScript(ctx context.Context, req *runnerv1.CheckScriptRequest) (*runnerv1.CheckScriptResponse, error) {
	path, text, err := s.readScript(ctx, req.GetWorkspace(), req.GetScript(), false)
	if err != nil {
		return nil, err
	}
	answer, err := s.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: req.GetWorkspace()})
	if err != nil {
		return nil, err
	}
	snapshot := answer.GetSnapshot()
	addStandInModel(snapshot)
	kit := agent.NewKit(snapshot, s.models, rules.New(snapshot))
	defer kit.Close()

	report := script.Inspect(&scriptv1.Source{File: sourceName(path), Text: text})
	response := &runnerv1.CheckScriptResponse{Meta: report.Meta, Errors: report.Errors}
	warned := map[string]bool{"": true}
	for _, site := range report.Sites {
		_, typeErr := kit.Type(site.AgentType)
		_, unmapped, modelErr := model.Resolve(snapshot.GetModels(), site.Model)
		for _, message := range []string{messageOf(typeErr), unmapped, messageOf(modelErr)} {
			if !warned[message] {
				warned[message] = true
				response.Warnings = append(response.Warnings, &scriptv1.Problem{Message: message, File: sourceName(path), Line: int32(site.Line), Column: int32(site.Column)})
			}
		}
	}
	return response, nil
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// addStandInModel gives a snapshot with no endpoint a default model, for work that calls none.
func addStandInModel(snapshot *configv1.Snapshot) {
	if models := snapshot.GetModels(); models.GetMissingEndpoint() != "" {
		models.DefaultModel, models.Allowed, models.Models = "none", nil, append(models.Models, &configv1.Model{Id: "none"})
	}
}

// DryRun executes a script on made-up answers, and stores nothing.
func (s *Server) DryRun(ctx context.Context, req *runnerv1.DryRunRequest) (*runnerv1.DryRunResponse, error) {
	d, err := s.draftDry(ctx, req)
	if err != nil {
		return nil, toStatus(err)
	}
	var view *journal.View
	d.Journal, view = journal.Scratch(d.Run.GetAttempt())
	attempt, err := engine.Start(d.Setup)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "") })()
	<-attempt.Done()
	return &runnerv1.DryRunResponse{Run: attempt.Summary(), Calls: view.Calls(), Logs: view.Logs, OutsideChanges: d.outsideChanges}, nil
}

func (s *Server) draftDry(ctx context.Context, req *runnerv1.DryRunRequest) (*draft, error) {
	if req.GetStart() != nil {
		return s.draftStart(ctx, newRunID(), req.GetStart(), true)
	}
	if req.GetResume() == nil {
		return nil, status.Error(codes.InvalidArgument, "give a start or a resume to try")
	}
	last, err := s.stopped(ctx, req.GetResume().GetId())
	if err != nil {
		return nil, err
	}
	return s.draftResume(ctx, last, req.GetResume(), runnerv1.StartMode_START_MODE_RESUME, true)
}
