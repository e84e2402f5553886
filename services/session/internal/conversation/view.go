package conversation

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// View reads a session or a subagent's transcript, whichever process owns it.
type View struct {
	store.Record
	manager *Manager
	// These are nil unless it is at work in this process.
	session *Session
	log     *transcript.Log
}

// Local reports whether this process announces the session's changes.
func (v View) Local() bool { return v.log != nil }

// Head gives the end of the transcript for a reader at the cursor.
func (v View) Head(after uint32) transcript.Head {
	if v.log != nil {
		return v.log.Head(after)
	}
	return transcript.Head{Stored: v.LastEvent}
}

// Reaches reports whether a watcher could have been given the cursor.
func (v View) Reaches(cursor uint32) bool {
	last := v.LastEvent
	if v.log != nil {
		last = v.log.Last()
	}
	return cursor <= last || cursor-last <= transcript.MaxUnstored && (v.Busy || v.ParentID != "")
}

// EndsAt reports whether the session is closed, with nothing after the cursor.
func (v View) EndsAt(cursor uint32) bool {
	return v.Closed && (v.log == nil || v.log.Last() <= cursor)
}

// Settings gives what a composer shows. Settings that do not parse become a warning, so that the transcript stays readable.
func (v View) Settings(ctx context.Context) (*sessionv1.SessionState, error) {
	state := &sessionv1.SessionState{
		Mode: v.Mode, ApprovalMode: v.ApprovalMode, PlanExecutionMode: optional(v.AfterPlan), ParentSessionId: optional(v.ParentID), WorkflowNameOnly: v.NameOnly,
	}
	snapshot, err := v.manager.snapshot(ctx, v.Record)
	if code := status.Code(err); code == codes.FailedPrecondition || code == codes.InvalidArgument || code == codes.NotFound {
		state.Warnings = []string{status.Convert(err).Message()}
		return state, nil
	} else if err != nil {
		return nil, err
	}
	models := snapshot.Models
	state.Model, state.Warnings = models.GetDefaultModel(), snapshot.Warnings
	state.SessionWorkflow, state.WorkflowsEnabled, state.WorkflowNameOnly = snapshot.SessionWorkflow, snapshot.WorkflowsEnabled, v.manager.locked(v.Record, snapshot)
	if missing := models.GetMissingEndpoint(); missing != "" {
		state.Warnings = append(state.Warnings, missing)
	}
	for _, m := range models.GetModels() {
		if allowed := models.Allowed; len(allowed) == 0 || slices.Contains(allowed, m.Id) {
			state.AvailableModels = append(state.AvailableModels, m.Id)
		}
	}
	return state, nil
}

// Status says what the session is doing and waiting for.
func (v View) Status(ctx context.Context) (*sessionv1.GetStatusResponse, error) {
	state, err := v.Settings(ctx)
	if err != nil {
		return nil, err
	}
	answer := &sessionv1.GetStatusResponse{
		SessionId: v.ID, WorkspaceCwd: v.Workspace, DisplayName: v.Name, Closed: v.Closed, LastEventId: v.Head(0).Last(), State: state,
	}
	switch s := v.session; {
	case s != nil:
		s.mu.Lock()
		defer s.mu.Unlock()
		answer.HasActivePrompt, answer.HasBackgroundWork = s.active != nil, len(s.agents) > 0 || s.following > 0
		for _, r := range s.requests {
			answer.PendingInteractions = append(answer.PendingInteractions, r.Interaction)
		}
	case v.ParentID != "":
		answer.HasActivePrompt = !v.Closed
	case v.Busy && !v.Closed:
		left, err := v.manager.unfinished(ctx, v.Record)
		if err != nil {
			return nil, err
		}
		answer.HasActivePrompt, answer.HasBackgroundWork = len(left.turns) > 0, len(left.turns) == 0 || len(v.Runs) > 0
		for _, r := range left.requests {
			answer.PendingInteractions = append(answer.PendingInteractions, sessionevent.Interaction(r.Data))
		}
	}
	answer.IsWaitingForPermission = len(answer.PendingInteractions) > 0
	return answer, nil
}

// Commands gives the slash commands, the model's skills and the saved workflows.
func (v View) Commands(ctx context.Context) (*sessionv1.GetSupportedCommandsResponse, error) {
	snapshot, err := v.manager.snapshot(ctx, v.Record)
	if err != nil {
		return nil, err
	}
	table, workflows, err := v.manager.commands(ctx, v.Record, snapshot)
	if err != nil {
		return nil, err
	}
	answer := &sessionv1.GetSupportedCommandsResponse{
		V: 1, SessionId: v.ID, AvailableSkills: command.Names(table.ForModel), WorkflowsEnabled: snapshot.WorkflowsEnabled,
		WorkflowToolFeatures: &sessionv1.WorkflowToolFeatures{
			SourceRef: true, AgentStepId: true, WorkflowStepId: true, RunSavedArgs: true, RunScript: true, RetryHistorical: true,
			NameOnly: new(v.manager.locked(v.Record, snapshot)),
		},
	}
	hints := map[string]string{"builtin": workflowsHint, "workflow": "[JSON or text]", "skill": "[arguments]"}
	for _, c := range table.ForUser {
		answer.AvailableCommands = append(answer.AvailableCommands, &sessionv1.Command{
			Name: c.Name, Description: c.Description, Input: &sessionv1.CommandInput{Hint: hints[c.Source()]},
			Meta: &sessionv1.CommandMeta{Source: c.Source(), ModelInvocable: c.ModelInvocable()},
		})
	}
	if snapshot.HostsDisabledReason == "" {
		for _, w := range workflows {
			answer.SavedWorkflows = append(answer.SavedWorkflows, &sessionv1.SavedWorkflowName{Name: w.Name, Source: plaintext.EnumWord(w.Tier)})
		}
	}
	return answer, nil
}

// SavedWorkflow gives nil for an unknown name.
func (v View) SavedWorkflow(ctx context.Context, name string) (*sessionv1.SavedWorkflow, error) {
	loaded, err := v.manager.Config.LoadWorkflow(ctx, &configv1.LoadWorkflowRequest{Workspace: v.Workspace, Target: &configv1.LoadWorkflowRequest_Name{Name: name}})
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w := loaded.Workflow
	return &sessionv1.SavedWorkflow{Source: plaintext.EnumWord(w.Tier), ScriptPath: w.Path, Script: loaded.Source, Meta: w.Meta}, nil
}
