package mcpcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const listedRuns = 20

// toolbox holds the tools of one connection.
type toolbox struct {
	config    configv1.ConfigServiceClient
	runner    runnerv1.RunnerServiceClient
	workspace string
	policy    *runnerv1.Policy
	// lifetime ends with the connection. Runs in the background outlive the call that started them.
	lifetime context.Context
	// locked stays set once the settings have had the lock.
	locked atomic.Bool
}

// settings reads the rules as they are now.
func (t *toolbox) settings(ctx context.Context) (*configv1.Snapshot, error) {
	got, err := t.config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{
		Workspace: t.workspace, Model: t.policy.GetModel(), ApprovalMode: t.policy.GetApprovalMode(),
	})
	if got.GetSnapshot().GetWorkflowNameOnly() {
		t.locked.Store(true)
	}
	return got.GetSnapshot(), err
}

func (t *toolbox) gate() launch.Gate {
	return launch.Gate{
		Config: t.config, Runner: t.runner, Workspace: t.workspace, NameOnly: t.locked.Load(), Background: true,
		Reference: "The script_reference tool gives the whole script API.",
	}
}

type runInput struct {
	RunID string `json:"runId" jsonschema:"The run's id."`
}

type watchInput struct {
	runInput
	WaitSeconds *float64 `json:"waitSeconds,omitempty" jsonschema:"How long to wait for the run to stop (default 45); 0 does not wait."`
}

type resumeInput struct {
	runInput
	Recheck    bool     `json:"recheck,omitempty" jsonschema:"If files changed outside the run, rerun only what they affect."`
	Keep       bool     `json:"keep,omitempty" jsonschema:"Use finished results as they are, and run no held command again."`
	Fresh      []string `json:"fresh,omitempty" jsonschema:"Labels or numbers of calls to run again although they finished."`
	FreshAll   bool     `json:"freshAll,omitempty" jsonschema:"Run every agent again."`
	Background bool     `json:"run_in_background,omitempty" jsonschema:"Return at once; watch_run gives the result."`
}

func (t *toolbox) register(ctx context.Context, server *mcp.Server) error {
	snapshot, err := t.settings(ctx)
	if err != nil {
		return err
	}
	gate := t.gate()
	gate.SizeGuideline = snapshot.GetSizeGuideline()
	definition := gate.Definition()
	var parameters jsonschema.Schema
	if err := json.Unmarshal(definition.Parameters, &parameters); err != nil {
		return err
	}
	parameters.Properties["run_in_background"].Description = "Return at once; watch_run gives the result. " +
		"Use it for a run that may outlast a tool call's time limit."
	// This tool takes its arguments as text, because decoding them would reorder the keys of args.
	server.AddTool(&mcp.Tool{Name: definition.Name, Description: definition.Description, InputSchema: &parameters},
		func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return result(t.launch(ctx, call, string(call.Params.Arguments))), nil
		})

	add(server, "list_workflows", "List the saved workflows that the workflow tool can run by name.", true, t.listWorkflows)
	add(server, "list_runs", "List this project's latest runs, with their ids and states.", true, t.listRuns)
	add(server, "watch_run", "Wait for a run to stop, and give its result; or give its state if it still runs.", true, t.watch)
	add(server, "resume_run", "Go on with a run that has stopped, with its own script and args. Finished agents are reused.",
		false, t.resume)
	add(server, "cancel_run", "Stop a run that a model started. It can be resumed.", false, t.cancel)
	add(server, "get_changes", "Show what a run's isolated agents changed in their worktrees, as diffs.", true, t.getChanges)
	add(server, "apply_changes", "Merge a run's finished changes into the checkout, all or nothing, uncommitted.", false, t.applyChanges)
	if !gate.NameOnly {
		add(server, "script_reference", "Give the reference for writing workflow scripts.", true,
			func(context.Context, *mcp.CallToolRequest, struct{}) (string, error) { return script.Reference, nil })
	}
	return nil
}

func add[In any](
	server *mcp.Server, name, description string, readOnly bool, run func(context.Context, *mcp.CallToolRequest, In) (string, error),
) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}},
		func(ctx context.Context, call *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			return result(run(ctx, call, in)), nil, nil
		})
}

// result gives an error to the model as a result that it can act on.
func result(text string, err error) *mcp.CallToolResult {
	if err != nil {
		text = status.Convert(err).Message()
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}
}

func (t *toolbox) listWorkflows(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (string, error) {
	catalog, err := t.config.ListWorkflows(ctx, &configv1.ListWorkflowsRequest{Workspace: t.workspace})
	var lines []string
	for _, workflow := range catalog.GetWorkflows() {
		if workflow.GetConsentOutdated() {
			continue
		}
		line := workflow.GetName()
		if description := workflow.GetMeta().GetDescription(); description != "" {
			line += ": " + report.Clip(description, 500)
		}
		if when := report.Clip(workflow.GetMeta().GetWhenToUse(), 500); when != "" {
			line += " — " + when
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return "No workflow is saved. They are read from .qwen/workflows and .claude/workflows, in the project and the home folder.", err
	}
	return strings.Join(lines, "\n"), err
}

func (t *toolbox) listRuns(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (string, error) {
	page, err := t.runner.ListRuns(ctx, &runnerv1.ListRunsRequest{Workspace: t.workspace, PageSize: listedRuns})
	var lines []string
	for _, run := range page.GetRuns() {
		lines = append(lines, state(run))
	}
	if len(lines) == 0 {
		return "This project has no runs.", err
	}
	return strings.Join(lines, "\n"), err
}

func state(run *runnerv1.Run) string { return run.GetId() + " " + report.Headline(run, time.Now()) }

// find keeps a model to the runs of its own project.
func (t *toolbox) find(ctx context.Context, id string) (*runnerv1.Run, error) {
	found, err := t.runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	if err == nil && found.GetRun().GetWorkspace() != t.workspace {
		return nil, fmt.Errorf("%s belongs to another project", id)
	}
	return found.GetRun(), err
}

func (t *toolbox) cancel(ctx context.Context, _ *mcp.CallToolRequest, in runInput) (string, error) {
	run, err := t.find(ctx, in.RunID)
	if err != nil {
		return "", err
	}
	if !run.GetOrigin().GetModel() {
		return "", errors.New("a person started this run, so a person must stop it, with `skein cancel`")
	}
	cancelled, err := t.runner.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: in.RunID})
	return state(cancelled.GetRun()), err
}
