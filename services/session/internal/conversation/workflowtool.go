package conversation

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// workflowTool takes its arguments as text, so that the gate sees them as they were sent.
type workflowTool struct {
	*responder
	definition model.Tool
}

func (t workflowTool) Definition() model.Tool { return t.definition }

func (t workflowTool) Prepare(_ *tools.Env, argumentsJSON string) (*tools.Call, error) {
	prepared, err := t.gate.Prepare(t.ctx, argumentsJSON)
	if err != nil {
		return nil, err
	}
	return &tools.Call{Action: prepared.Action, Run: func(ctx context.Context) (tools.Result, error) { return t.launch(ctx, prepared) }}, nil
}

func (r *responder) launch(ctx context.Context, prepared *launch.Launch) (tools.Result, error) {
	callID := tools.CallID(ctx)
	run, err := r.start(ctx, prepared)
	if err != nil {
		return failure(err.Error()), nil
	}
	r.emit(callLaunched(callID, rules.ToolWorkflow, run.Id))
	if prepared.Background {
		return tools.Result{Text: launch.Started(run), DetailJSON: runDetail(run)}, nil
	}

	result, err := r.await(ctx, run.Id)
	if err == nil && ctx.Err() != nil {
		// The loop drops the result of a cancelled call, but this one says which run it was.
		r.Append(toolMessage(callID, result))
		return tools.Result{}, ctx.Err()
	}
	return result, err
}

// start returns with the run on the session's list.
func (r *responder) start(ctx context.Context, prepared *launch.Launch) (*runnerv1.Run, error) {
	s := r.session
	if id := prepared.Resumes; id != "" && s.claim(id, true) {
		defer s.claim(id, false)
	}
	policy := s.runPolicy()
	policy.Budget = r.budget
	// A cancelled request could leave a run going whose id nobody learns.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), runnerTimeout)
	defer cancel()
	run, err := prepared.Start(starting, policy, s.origin(tools.CallID(ctx)))
	switch {
	case err != nil:
	case prepared.Background:
		s.adopt(run.Id)
	default:
		s.track(run.Id)
	}
	return run, err
}

// await follows a run in the foreground. Cancelling the turn cancels the run.
// If the process stops instead, the run stays on the session's list, and its result comes as news.
func (r *responder) await(ctx context.Context, id string) (tools.Result, error) {
	s := r.session
	last, err := s.follow(ctx, id, r.promptID)
	settled := false
	defer func() { s.untrack(id, last, settled, nil) }()

	cause, cancelled := errors.AsType[cancellation](context.Cause(ctx))
	if ctx.Err() != nil && !cancelled {
		return tools.Result{}, ctx.Err()
	}
	settled = true
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), runnerTimeout)
	defer cancel()
	if cancelled {
		// It fails if the run has just ended, and the report then says how.
		_, _ = s.manager.Runner.CancelRun(rpc.WithCaller(ending, cause.by), &runnerv1.CancelRunRequest{Id: id})
	} else if err != nil {
		return failure(lostRun(id, err)), nil
	}
	report, err := r.gate.Report(ending, id)
	if err != nil {
		return failure(lostRun(id, err)), nil
	}
	return tools.Result{Text: plaintext.Valid(report.Text()), IsError: !report.Completed(), DetailJSON: runDetail(report.Run)}, nil
}

func runDetail(run *runnerv1.Run) string {
	return `{"runId":` + plaintext.Quote(run.Id) + `,"status":` + plaintext.Quote(plaintext.EnumWord(run.GetStatus())) + `}`
}

func toolMessage(callID string, result tools.Result) *agentv1.Message {
	m := message(agentv1.Role_ROLE_TOOL, result.Text)
	m.ToolCallId, m.ToolName, m.IsError, m.DetailJson = callID, rules.ToolWorkflow, result.IsError, result.DetailJSON
	return m
}

// callDirectly runs a workflow's command through the same gate, rules and approval as a model's call, with no request to the model.
func (r *responder) callDirectly(line, argumentsJSON string) error {
	call := &agentv1.ToolCall{Id: sessionevent.CommandCallPrefix + uuid.NewString(), Name: rules.ToolWorkflow, ArgumentsJson: argumentsJSON}
	r.open = append(r.open, call)
	r.emit(callBegan(call))
	result, err := r.runDirectly(call)
	if err != nil {
		return err
	}
	r.open = nil
	// A made-up turn of the model's would lack the signatures that some providers demand.
	told := "The user ran the command " + line + "\n" + launch.Element("result", result.Text)
	r.add(store.Batch{Events: []*sessionv1.Event{callEnded(result)}, Messages: []*agentv1.Message{message(agentv1.Role_ROLE_USER, told)}})
	return nil
}

func (r *responder) runDirectly(call *agentv1.ToolCall) (*agentv1.Message, error) {
	prepared, err := r.gate.Prepare(r.ctx, call.ArgumentsJson)
	if err != nil {
		return toolMessage(call.Id, failure(err.Error())), r.ctx.Err()
	}
	grant, err := r.Authorize(r.ctx, call, prepared.Action)
	if err != nil {
		return nil, err
	}
	if grant.Refusal != nil {
		refused := toolMessage(call.Id, failure("The workflow did not run: "+grant.Refusal.Reason+"."))
		refused.Refusal = grant.Refusal
		return refused, nil
	}
	result, err := r.launch(tools.WithCallID(r.ctx, call.Id), prepared)
	return toolMessage(call.Id, result), err
}
