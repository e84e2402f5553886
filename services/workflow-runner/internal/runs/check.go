package runs

import (
	"context"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Check finds what can be known without running a script.
func (pr *Preparer) Check(ctx context.Context, req *runnerv1.CheckScriptRequest) (*runnerv1.CheckScriptResponse, error) {
	path, text, err := pr.readScript(ctx, req.GetWorkspace(), req.GetScript(), false)
	if err != nil {
		return nil, err
	}
	answer, err := pr.config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: req.GetWorkspace()})
	if err != nil {
		return nil, err
	}
	snapshot := answer.GetSnapshot()
	addStandInModel(snapshot)
	kit := agent.NewKit(snapshot, pr.models, rules.New(snapshot))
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
				problem := &scriptv1.Problem{Message: message, File: sourceName(path), Line: int32(site.Line), Column: int32(site.Column)}
				response.Warnings = append(response.Warnings, problem)
			}
		}
	}
	return response, nil
}

// addStandInModel gives a snapshot with no endpoint a default model, for work that calls none.
func addStandInModel(snapshot *configv1.Snapshot) {
	if models := snapshot.GetModels(); models.GetMissingEndpoint() != "" {
		models.DefaultModel, models.Allowed, models.Models = "none", nil, append(models.Models, &configv1.Model{Id: "none"})
	}
}
