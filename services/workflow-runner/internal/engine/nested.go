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
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// nestedScripts reads and approves each nested workflow once an attempt, so that every lane runs the same bytes.
type nestedScripts struct {
	mu sync.Mutex
	// recorded is what earlier attempts ran.
	recorded map[ledger.InputID]*journalv1.Input
	loaded   map[ledger.InputID]*scriptv1.NestedSource
}

// NestedLoad is the request for a nested workflow's script.
func NestedLoad(run *runnerv1.Run, id ledger.InputID) *configv1.LoadWorkflowRequest {
	request := &configv1.LoadWorkflowRequest{Workspace: run.GetWorkspace(), ForModel: run.GetOrigin().GetModel()}
	if id.WorkflowPath != "" {
		request.Target = &configv1.LoadWorkflowRequest_Path{Path: id.WorkflowPath}
	} else {
		request.Target = &configv1.LoadWorkflowRequest_Name{Name: id.WorkflowName}
	}
	return request
}

func (a *Attempt) answerNested(request *scriptv1.NestedRequest) {
	id := ledger.InputID{WorkflowName: request.GetName(), WorkflowPath: request.GetScriptPath()}
	n := &a.nested
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.loaded[id] == nil {
		source, err := a.loadNested(id)
		if errors.Is(err, agent.ErrHalted) || a.ctx.Err() != nil {
			return
		}
		if n.loaded == nil {
			n.loaded = map[ledger.InputID]*scriptv1.NestedSource{}
		}
		n.loaded[id] = &scriptv1.NestedSource{Source: source}
		if err != nil {
			n.loaded[id].Rejection = "workflow(): " + plaintext.Valid(status.Convert(err).Message())
		}
	}
	answer := &scriptv1.NestedSource{Request: request.GetId(), Source: n.loaded[id].GetSource(), Rejection: n.loaded[id].GetRejection()}
	a.send(&scriptv1.ToScript{Nested: []*scriptv1.NestedSource{answer}})
}

func (a *Attempt) loadNested(id ledger.InputID) (*scriptv1.Source, error) {
	origin := a.setup.Run.GetOrigin()
	if id.WorkflowPath != "" && origin.GetNameOnly() {
		return nil, errors.New("tools.workflowNameOnly is on, so a nested workflow is called by name, not by scriptPath")
	}
	recorded := a.nested.recorded[id]
	loaded, err := a.setup.Config.LoadWorkflow(a.ctx, NestedLoad(a.setup.Run, id))
	input := &journalv1.Input{Digest: loaded.GetWorkflow().GetDigest(), File: loaded.GetWorkflow().GetPath(), Source: loaded.GetSource()}
	if input.Kind = (&journalv1.Input_WorkflowName{WorkflowName: id.WorkflowName}); id.WorkflowPath != "" {
		input.Kind = &journalv1.Input_WorkflowPath{WorkflowPath: id.WorkflowPath}
	}
	if recorded != nil && (a.setup.RecordedInputs || err != nil) {
		input = recorded
	} else if err != nil {
		return nil, err
	}
	if err := a.approveNested(id, loaded.GetWorkflow(), input, recorded); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.noteInput(input)
		if err != nil {
			a.tally.warn(fmt.Sprintf("The recorded %s runs, because its file cannot be read: %s", input.GetFile(), status.Convert(err).Message()))
		}
	}
	return &scriptv1.Source{File: input.GetFile(), Text: input.GetSource()}, nil
}

// approveNested holds a nested workflow to the rules, in a model's run as if the model had called it itself.
// Bytes that an earlier attempt ran need no new approval, but a deny rule still stops them.
func (a *Attempt) approveNested(id ledger.InputID, onDisk *configv1.Workflow, input, recorded *journalv1.Input) error {
	workflow := &configv1.Workflow{Name: onDisk.GetName(), Names: onDisk.GetNames(), Generated: onDisk.GetGenerated(), Path: input.GetFile(), Digest: input.GetDigest()}
	action := rules.WorkflowAction(workflow, id.WorkflowName, id.WorkflowPath)
	if !a.setup.Run.GetOrigin().GetModel() {
		if d := a.policy.DecideForHost(action); d.Verdict == rules.Deny {
			return a.refuseNested(action, &agentv1.Refusal{Action: action, Reason: d.Reason})
		}
		return nil
	}
	if recorded.GetDigest() == input.GetDigest() && a.policy.Decide(action).Verdict != rules.Deny {
		return nil
	}
	action.Detail = input.GetSource()
	grant, err := a.authorize(a.ctx, nil, action)
	if err != nil || grant.Refusal == nil {
		return err
	}
	return a.refuseNested(action, grant.Refusal)
}

func (a *Attempt) refuseNested(action *agentv1.Action, refusal *agentv1.Refusal) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tally.refused(&runnerv1.Call{Label: "workflow()"}, refusal)
	return fmt.Errorf("%s was refused: %s", action.GetSummary(), refusal.GetReason())
}
