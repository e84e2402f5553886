package api

import (
	"context"
	"slices"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/artifacts"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/sessions"
)

func (s *Server) ListTasks(ctx context.Context, r *sessionv1.ListTasksRequest) (*sessionv1.ListTasksResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	tasks, err := view.Tasks(ctx, r.IncludeWorkflows)
	return &sessionv1.ListTasksResponse{V: 1, SessionId: view.ID, Now: sessionevent.Now(), Tasks: tasks}, err
}

func (s *Server) ListAgents(ctx context.Context, r *sessionv1.ListAgentsRequest) (*sessionv1.ListAgentsResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	tasks, err := view.Agents(ctx)
	return &sessionv1.ListAgentsResponse{V: 1, SessionId: view.ID, Now: sessionevent.Now(), Tasks: tasks}, err
}

func (s *Server) GetSubagent(ctx context.Context, r *sessionv1.GetSubagentRequest) (*sessionv1.GetSubagentResponse, error) {
	listed, err := s.ListAgents(ctx, &sessionv1.ListAgentsRequest{SessionId: r.SessionId})
	if err != nil {
		return nil, err
	}
	for _, task := range slices.Backward(listed.Tasks) {
		if task.GetToolUseId() == r.ToolCallId || task.Id == r.ToolCallId {
			return &sessionv1.GetSubagentResponse{
				SessionId: task.TranscriptSessionId, TaskId: task.Id, Title: task.Label, Status: task.Status,
				DurationMs: task.RuntimeMs, TotalTokens: task.Stats.GetTotalTokens(),
			}, nil
		}
	}
	return nil, fault.NotFound.Errorf("the call %q launched no agent", r.ToolCallId)
}

func (s *Server) CancelTask(ctx context.Context, r *sessionv1.CancelTaskRequest) (*sessionv1.CancelTaskResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	return view.CancelTask(ctx, r.Kind, r.TaskId)
}

func (s *Server) ListArtifacts(ctx context.Context, r *sessionv1.ListArtifactsRequest) (*sessionv1.ListArtifactsResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	listed, err := artifacts.List(ctx, s.sessions.Store, view.Record)
	return &sessionv1.ListArtifactsResponse{V: 1, SessionId: view.ID, Artifacts: listed}, err
}

func (s *Server) ReadArtifact(ctx context.Context, r *sessionv1.ReadArtifactRequest) (*sessionv1.ReadArtifactResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	artifact, content, err := artifacts.Read(ctx, s.sessions.Store, view.Record, r.ArtifactId)
	return &sessionv1.ReadArtifactResponse{Artifact: artifact, Content: content}, err
}

func (s *Server) RunWorkflowAction(
	ctx context.Context, r *sessionv1.RunWorkflowActionRequest,
) (*sessionv1.RunWorkflowActionResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.RunWorkflowActionResponse, error) {
		return runs.Act(ctx, session.Runs, r)
	})
}

func (s *Server) GetSavedWorkflow(ctx context.Context, r *sessionv1.GetSavedWorkflowRequest) (*sessionv1.GetSavedWorkflowResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	workflow, err := s.sessions.Settings.SavedWorkflow(ctx, view.Workspace, r.Name)
	return &sessionv1.GetSavedWorkflowResponse{V: 1, SessionId: view.ID, Name: r.Name, Workflow: workflow}, err
}

func (s *Server) GetSupportedCommands(
	ctx context.Context, r *sessionv1.GetSupportedCommandsRequest,
) (*sessionv1.GetSupportedCommandsResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	return s.sessions.Settings.SupportedCommands(ctx, view.Record)
}
