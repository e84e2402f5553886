package engine

import (
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// nestedWorkflows reads and approves each nested workflow once an attempt, so that every lane runs the same bytes.
type nestedWorkflows struct {
	*core
	approvals *approvals
	// recorded is what earlier attempts ran.
	recorded map[resume.InputID]*journalv1.Input

	// loading guards loaded, and is taken before mu.
	loading sync.Mutex
	loaded  map[resume.InputID]*scriptv1.NestedSource
}

func newNestedWorkflows(c *core, asking *approvals) *nestedWorkflows {
	return &nestedWorkflows{
		core: c, approvals: asking, recorded: c.setup.History.Inputs(), loaded: map[resume.InputID]*scriptv1.NestedSource{},
	}
}

// NestedLoad is the request for a nested workflow's script.
func NestedLoad(run *runnerv1.Run, id resume.InputID) *configv1.LoadWorkflowRequest {
	request := &configv1.LoadWorkflowRequest{Workspace: run.GetWorkspace(), ForModel: run.GetOrigin().GetModel()}
	if id.WorkflowPath != "" {
		request.Target = &configv1.LoadWorkflowRequest_Path{Path: id.WorkflowPath}
	} else {
		request.Target = &configv1.LoadWorkflowRequest_Name{Name: id.WorkflowName}
	}
	return request
}

func (n *nestedWorkflows) answer(request *scriptv1.NestedRequest) {
	id := resume.InputID{WorkflowName: request.GetName(), WorkflowPath: request.GetScriptPath()}
	n.loading.Lock()
	defer n.loading.Unlock()
	if n.loaded[id] == nil {
		source, err := n.load(id)
		if errors.Is(err, agent.ErrHalted) || n.life.ctx.Err() != nil {
			return
		}
		n.loaded[id] = &scriptv1.NestedSource{Source: source}
		if err != nil {
			n.loaded[id].Rejection = "workflow(): " + plaintext.Valid(status.Convert(err).Message())
		}
	}
	answer := &scriptv1.NestedSource{Request: request.GetId(), Source: n.loaded[id].GetSource(), Rejection: n.loaded[id].GetRejection()}
	n.outbox.send(&scriptv1.ToScript{Nested: []*scriptv1.NestedSource{answer}})
}

func (n *nestedWorkflows) load(id resume.InputID) (*scriptv1.Source, error) {
	if id.WorkflowPath != "" && n.setup.Run.GetOrigin().GetNameOnly() {
		return nil, errors.New("tools.workflowNameOnly is on, so a nested workflow is called by name, not by scriptPath")
	}
	recorded := n.recorded[id]
	loaded, unreadable := n.setup.Config.LoadWorkflow(n.life.ctx, NestedLoad(n.setup.Run, id))
	if unreadable != nil && n.project.present() != nil {
		return nil, agent.ErrHalted
	}
	input := inputOf(id, loaded)
	if recorded != nil && (n.setup.RecordedInputs || unreadable != nil) {
		input = recorded
	} else if unreadable != nil {
		return n.standIn(id, unreadable)
	}
	if err := n.approve(id, loaded.GetWorkflow(), input); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.life.closed {
		n.calls.noteInput(input)
		if n.setup.DryRun {
			n.guesswork.written = append(n.guesswork.written, input.GetSource())
		}
		if unreadable != nil {
			cause := status.Convert(unreadable).Message()
			n.tally.warn(fmt.Sprintf("The recorded %s runs, because its file cannot be read: %s", input.GetFile(), cause))
		}
	}
	// With its file gone its folder is not known, and it must not fail now on an option that passed before.
	lenient := loaded.GetWorkflow().GetLenientOptions() || unreadable != nil
	return &scriptv1.Source{File: input.GetFile(), Text: input.GetSource(), LenientOptions: lenient}, nil
}

// standIn gives the fault back, unless a dry run excuses the workflow's name.
func (n *nestedWorkflows) standIn(id resume.InputID, fault error) (*scriptv1.Source, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name := id.WorkflowName + id.WorkflowPath; n.excuse(status.Convert(fault).Message(), name) {
		return madeUpWorkflow(name), nil
	}
	return nil, fault
}

func inputOf(id resume.InputID, loaded *configv1.LoadWorkflowResponse) *journalv1.Input {
	input := &journalv1.Input{Digest: loaded.GetWorkflow().GetDigest(), File: loaded.GetWorkflow().GetPath(), Source: loaded.GetSource()}
	if id.WorkflowPath != "" {
		input.Kind = &journalv1.Input_WorkflowPath{WorkflowPath: id.WorkflowPath}
	} else {
		input.Kind = &journalv1.Input_WorkflowName{WorkflowName: id.WorkflowName}
	}
	return input
}

// approve holds a nested workflow to the rules, in a model's or a trigger's run as if a model had called it.
// Bytes that an earlier attempt ran need no new approval, but a deny rule still stops them.
func (n *nestedWorkflows) approve(id resume.InputID, onDisk *configv1.Workflow, input *journalv1.Input) error {
	workflow := &configv1.Workflow{
		Name: onDisk.GetName(), Names: onDisk.GetNames(), Generated: onDisk.GetGenerated(),
		Path: input.GetFile(), Digest: input.GetDigest(),
	}
	action := rules.WorkflowAction(workflow, id.WorkflowName, id.WorkflowPath)
	if !n.setup.Run.GetOrigin().RunsApprovedScripts() {
		if d := n.policy.DecideForHost(action); d.Verdict == rules.Deny {
			return n.refuse(&agentv1.Refusal{Action: action, Reason: d.Reason})
		}
		return nil
	}
	if n.recorded[id].GetDigest() == input.GetDigest() && n.policy.Decide(action).Verdict != rules.Deny {
		return nil
	}
	action.Detail = input.GetSource()
	grant, err := n.approvals.authorize(n.life.ctx, nil, action)
	if err != nil || grant.Refusal == nil {
		return err
	}
	return n.refuse(grant.Refusal)
}

func (n *nestedWorkflows) refuse(refusal *agentv1.Refusal) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tally.refused(&runnerv1.Call{Label: "workflow()"}, refusal)
	return fmt.Errorf("%s was refused: %s", refusal.GetAction().GetSummary(), refusal.GetReason())
}
