// Package launch is the one way in for workflow calls that a model or a slash
// command makes. It applies the name-only lock, validates the call, reads the
// script once, and words the outcome. The caller decides the Action under its
// own policy before it starts the run.
package launch

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Gate serves one caller in one workspace. The text of its errors is for the model.
type Gate struct {
	Config    configv1.ConfigServiceClient
	Runner    runnerv1.RunnerServiceClient
	Workspace string
	// NameOnly is the lock.
	NameOnly bool
	// Background says that the caller can tell the model of a run that ends later.
	Background bool
	// SizeGuideline is the snapshot's.
	SizeGuideline string
	// Reference is a sentence that says how the model gets script.Reference.
	Reference string
}

// Launch is a valid call that has not started. It holds the bytes that Action describes.
type Launch struct {
	// Action is for the rules. Its Detail is the card that a person approves.
	Action     *agentv1.Action
	Background bool
	// Resumes is a run's id, or empty for a new run.
	Resumes string

	gate   Gate
	call   call
	script *runnerv1.Script
}

// Prepare checks a call and reads its script. It starts nothing.
func (g Gate) Prepare(ctx context.Context, argumentsJSON string) (*Launch, error) {
	c, err := g.parse(argumentsJSON)
	if err != nil {
		return nil, err
	}
	saved, source, err := g.load(ctx, c)
	if err != nil {
		return nil, err
	}
	report := script.Inspect(&scriptv1.Source{File: fileName(saved), Text: source})
	if len(report.Errors) > 0 {
		return nil, g.unfit(report.Errors[0], saved == nil)
	}
	shownArgs := c.args
	if c.resumeID != "" {
		earlier, err := g.Runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: c.resumeID})
		if err != nil {
			return nil, fmt.Errorf("cannot resume %s: %w", c.resumeID, withoutFraming(err))
		}
		if earlier.Run.Workspace != g.Workspace {
			return nil, fmt.Errorf("cannot resume %s: it belongs to another workspace", c.resumeID)
		}
		if shownArgs == "" {
			shownArgs = earlier.ArgsJson
		}
	}

	action := rules.WorkflowAction(saved, c.name, c.scriptPath)
	action.Summary, action.Detail = card{call: c, saved: saved, source: source, report: report, args: shownArgs}.render()
	return &Launch{
		Action: action, Background: c.background, Resumes: c.resumeID,
		gate: g, call: c, script: &runnerv1.Script{Path: saved.GetPath(), Source: &source},
	}, nil
}

// load gives no workflow for an inline script.
func (g Gate) load(ctx context.Context, c call) (*configv1.Workflow, string, error) {
	request := &configv1.LoadWorkflowRequest{Workspace: g.Workspace, ForModel: true}
	switch {
	case c.name != "":
		request.Target = &configv1.LoadWorkflowRequest_Name{Name: c.name}
	case c.scriptPath != "":
		request.Target = &configv1.LoadWorkflowRequest_Path{Path: c.scriptPath}
	default:
		return nil, c.script, nil
	}
	loaded, err := g.Config.LoadWorkflow(ctx, request)
	if err != nil {
		return nil, "", withoutFraming(err)
	}
	return loaded.Workflow, loaded.Source, nil
}

// Start starts or resumes the run. It fills in what the call and the lock say about the origin.
func (l *Launch) Start(ctx context.Context, policy *runnerv1.Policy, origin *runnerv1.Origin) (*runnerv1.Run, error) {
	g, c := l.gate, l.call
	origin.Model, origin.NameOnly, origin.Background, origin.SourceRef = true, g.NameOnly, c.background, c.sourceRef
	if c.reuse != nil {
		policy = proto.CloneOf(cmp.Or(policy, &runnerv1.Policy{}))
		policy.Reuse = c.reuse
	}
	if c.resumeID == "" {
		started, err := g.Runner.StartRun(ctx, &runnerv1.StartRunRequest{
			Workspace: g.Workspace, Script: l.script, ArgsJson: c.args, Policy: policy, Origin: origin, Fresh: c.fresh,
		})
		return started.GetRun(), l.explain(err)
	}
	request := &runnerv1.ResumeRunRequest{
		Id: c.resumeID, Script: l.script, Policy: policy, Origin: origin,
		Recheck: c.recheck, Keep: c.keep, Fresh: c.fresh, FreshAll: c.freshAll,
	}
	if c.args != "" {
		request.ArgsJson = &c.args
	}
	resumed, err := g.Runner.ResumeRun(ctx, request)
	return resumed.GetRun(), l.explain(err)
}

func fileName(saved *configv1.Workflow) string {
	if saved == nil {
		return "inline"
	}
	return saved.Path
}
