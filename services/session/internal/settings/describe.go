package settings

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// State gives what a composer shows. Settings that do not parse become a warning, so that the transcript stays readable.
func (r *Reader) State(ctx context.Context, record store.Record) (*sessionv1.SessionState, error) {
	shown := &sessionv1.SessionState{
		Mode: record.Mode, ApprovalMode: record.ApprovalMode, PlanExecutionMode: state.Optional(record.AfterPlan),
		ParentSessionId: state.Optional(record.ParentID), WorkflowNameOnly: record.NameOnly,
	}
	snapshot, err := r.Snapshot(ctx, record)
	switch status.Code(err) {
	case codes.OK:
	case codes.FailedPrecondition, codes.InvalidArgument, codes.NotFound:
		shown.Warnings = []string{status.Convert(err).Message()}
		return shown, nil
	default:
		return nil, err
	}
	models := snapshot.Models
	shown.Model, shown.Warnings = models.GetDefaultModel(), snapshot.Warnings
	shown.SessionWorkflow, shown.WorkflowsEnabled = snapshot.SessionWorkflow, snapshot.WorkflowsEnabled
	shown.WorkflowNameOnly = r.NameOnly(record, snapshot)
	if missing := models.GetMissingEndpoint(); missing != "" {
		shown.Warnings = append(shown.Warnings, missing)
	}
	for _, m := range models.GetModels() {
		if len(models.Allowed) == 0 || slices.Contains(models.Allowed, m.Id) {
			shown.AvailableModels = append(shown.AvailableModels, m.Id)
		}
	}
	return shown, nil
}

// SupportedCommands gives the slash commands, the model's skills and the saved workflows.
func (r *Reader) SupportedCommands(ctx context.Context, record store.Record) (*sessionv1.GetSupportedCommandsResponse, error) {
	snapshot, err := r.Snapshot(ctx, record)
	if err != nil {
		return nil, err
	}
	table, workflows, err := r.Commands(ctx, record, snapshot)
	if err != nil {
		return nil, err
	}
	supported := &sessionv1.GetSupportedCommandsResponse{
		V: 1, SessionId: record.ID, AvailableSkills: command.Names(table.ForModel), WorkflowsEnabled: snapshot.WorkflowsEnabled,
		WorkflowToolFeatures: &sessionv1.WorkflowToolFeatures{
			SourceRef: true, AgentStepId: true, WorkflowStepId: true, RunSavedArgs: true, RunScript: true, RetryHistorical: true,
			NameOnly: new(r.NameOnly(record, snapshot)),
		},
	}
	for _, c := range table.ForUser {
		offered := &sessionv1.Command{
			Name: c.Name, Description: c.Description, Meta: &sessionv1.CommandMeta{Source: c.Source(), ModelInvocable: c.ModelInvocable()},
		}
		if c.Hint() != "" {
			offered.Input = &sessionv1.CommandInput{Hint: c.Hint()}
		}
		supported.AvailableCommands = append(supported.AvailableCommands, offered)
	}
	if snapshot.HostsDisabledReason == "" {
		for _, w := range workflows {
			saved := &sessionv1.SavedWorkflowName{Name: w.Name, Source: plaintext.EnumWord(w.Tier)}
			supported.SavedWorkflows = append(supported.SavedWorkflows, saved)
		}
	}
	return supported, nil
}

// SavedWorkflow gives nil for an unknown name.
func (r *Reader) SavedWorkflow(ctx context.Context, workspace, name string) (*sessionv1.SavedWorkflow, error) {
	request := &configv1.LoadWorkflowRequest{Workspace: workspace, Target: &configv1.LoadWorkflowRequest_Name{Name: name}}
	loaded, err := r.Config.LoadWorkflow(ctx, request)
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w := loaded.Workflow
	return &sessionv1.SavedWorkflow{Source: plaintext.EnumWord(w.Tier), ScriptPath: w.Path, Script: loaded.Source, Meta: w.Meta}, nil
}
