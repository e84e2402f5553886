package runs

import (
	"cmp"
	"context"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/executor"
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
	if err := pr.addUnknownOptions(ctx, req.GetWorkspace(), path, report.UnknownOptions, response); err != nil {
		return nil, err
	}
	warned, someoneSearches := map[string]bool{"": true}, false
	warn := func(site script.Site, messages ...string) {
		for _, message := range messages {
			if !warned[message] {
				warned[message] = true
				problem := &scriptv1.Problem{Message: message, File: sourceName(path), Line: int32(site.Line), Column: int32(site.Column)}
				response.Warnings = append(response.Warnings, problem)
			}
		}
	}
	executors := executor.NewSet(snapshot, kit)
	for _, site := range report.Sites {
		executorName := strings.ToLower(strings.TrimSpace(site.Executor))
		options := &scriptv1.Agent{AgentType: site.AgentType, Model: site.Model, Executor: executorName}
		if executors.Name(options) != "" {
			// Its models and its search are the program's own, and not known until it runs.
			_, _, err := executors.Prepare(ctx, options)
			warn(site, messageOf(err))
			someoneSearches = true
			continue
		}
		kind, typeErr := kit.Type(site.AgentType)
		config, unmapped, modelErr := model.ResolveSubagent(snapshot.GetModels(), cmp.Or(site.Model, kind.GetModel()))
		noSearch := ""
		if missing := kit.WhyNoSearch(config); modelErr == nil && missing != "" {
			if agent.NeedsSearch(kind) {
				noSearch = agent.NoSearchWarning(missing)
			}
		} else {
			someoneSearches = true
		}
		warn(site, messageOf(typeErr), unmapped, messageOf(modelErr), noSearch)
	}
	config, _, err := model.ResolveSubagent(snapshot.GetModels(), "")
	if missing, line := kit.WhyNoSearch(config), lineThatSearches(text); err == nil && missing != "" && line > 0 && !someoneSearches {
		if message := agent.NoSearchWarning(missing); !warned[message] {
			warning := &scriptv1.Problem{Message: message, File: sourceName(path), Line: line, Column: 1}
			response.Warnings = append(response.Warnings, warning)
		}
	}
	return response, nil
}

// addUnknownOptions makes them errors or warnings, as a run of that file would.
func (pr *Preparer) addUnknownOptions(
	ctx context.Context, workspace, path string, unknown []*scriptv1.Problem, response *runnerv1.CheckScriptResponse,
) error {
	if len(unknown) > 0 && path != "" {
		resolved, err := pr.config.ResolveName(ctx, &configv1.ResolveNameRequest{Workspace: workspace, Path: path})
		if err != nil || resolved.GetLenientOptions() {
			response.Warnings = append(response.Warnings, unknown...)
			return err
		}
	}
	response.Errors = append(response.Errors, unknown...)
	return nil
}

// lineThatSearches gives the first line of a script that asks for a web search, or 0.
// Prompts are mostly built from parts, so the whole text is searched and not only the calls.
func lineThatSearches(source string) (number int32) {
	for line := range strings.Lines(source) {
		if number++; agent.MentionsSearch(line) && !strings.Contains(line, "disallowedTools") {
			return number
		}
	}
	return 0
}

const standInModel = "none"

// addStandInModel gives a snapshot with no endpoint a default model, for work that calls none.
func addStandInModel(snapshot *configv1.Snapshot) {
	if models := snapshot.GetModels(); models.GetMissingEndpoint() != "" {
		models.DefaultModel, models.Allowed, models.Models = standInModel, nil, append(models.Models, &configv1.Model{Id: standInModel})
	}
}
