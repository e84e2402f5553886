package turns

import (
	"context"
	"errors"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/runs"
)

// workflowTool launches runs for one turn: for the model's calls, and for the person's slash commands.
// It takes its arguments as text, so that the gate sees them as they were sent.
type workflowTool struct {
	// ctx is the turn's.
	ctx  context.Context
	gate launch.Gate
	runs *runs.Tracker
	turn *recorder.Recorder
	// budget is the user's target for the runs of this turn, in output tokens.
	budget     int64
	definition model.Tool
}

// offer makes the definition, which a slash command does not need.
func (w *workflowTool) offer() tools.Tool {
	w.definition = w.gate.Definition()
	return w
}

func (w *workflowTool) Definition() model.Tool { return w.definition }

func (w *workflowTool) Prepare(_ *tools.Env, argumentsJSON string) (*tools.Call, error) {
	prepared, err := w.gate.Prepare(w.ctx, argumentsJSON)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context) (tools.Result, error) { return w.launch(ctx, prepared) }
	return &tools.Call{Action: prepared.Action, Run: run}, nil
}

func (w *workflowTool) launch(ctx context.Context, prepared *launch.Launch) (tools.Result, error) {
	callID := tools.CallID(ctx)
	run, foreground, err := w.start(ctx, prepared)
	if err != nil {
		return calls.Failure(err.Error()), nil
	}
	w.turn.Emit(calls.Launched(callID, rules.ToolWorkflow, run.Id))
	if foreground == nil {
		return tools.Result{Text: launch.Started(run), DetailJSON: runDetail(run)}, nil
	}

	result, err := w.await(ctx, run.Id, foreground)
	foreground.Done(err == nil)
	if err == nil && ctx.Err() != nil {
		// The loop drops the result of a cancelled call, but this one says which run it was.
		w.turn.Append(toolMessage(callID, rules.ToolWorkflow, result))
		return tools.Result{}, ctx.Err()
	}
	return result, err
}

// start returns with the run on the session's list. foreground is nil for a run in the background.
func (w *workflowTool) start(ctx context.Context, prepared *launch.Launch) (run *runnerv1.Run, foreground *runs.Foreground, err error) {
	if prepared.Resumes != "" {
		release, _ := w.runs.Claim(prepared.Resumes) // if a host is resuming it too, the runner refuses one of them
		defer release()
	}
	policy := w.runs.Policy()
	policy.Budget = w.budget
	// A cancelled request could leave a run going whose id nobody learns.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), runs.RunnerTimeout)
	defer cancel()
	if run, err = prepared.Start(starting, policy, w.runs.Origin(tools.CallID(ctx))); err != nil {
		return nil, nil, err
	}
	if prepared.Background {
		w.runs.FollowInBackground(run.Id)
		return run, nil, nil
	}
	return run, w.runs.FollowInForeground(run.Id), nil
}

// await gives the result of a run in the foreground. Cancelling the turn cancels the run.
// It fails only if the process stops; the run then goes on, and its result comes as news.
func (w *workflowTool) await(ctx context.Context, id string, foreground *runs.Foreground) (tools.Result, error) {
	err := foreground.Wait(ctx, w.turn.PromptID())
	cancellation, cancelled := errors.AsType[lifetime.Cancellation](context.Cause(ctx))
	if ctx.Err() != nil && !cancelled {
		return tools.Result{}, ctx.Err()
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), runs.RunnerTimeout)
	defer cancel()
	if cancelled {
		// It fails if the run has just ended, and the report then says how.
		_, _ = w.gate.Runner.CancelRun(rpc.WithCaller(ending, cancellation.By), &runnerv1.CancelRunRequest{Id: id})
	} else if err != nil {
		return calls.Failure(runs.Lost(id, err)), nil
	}
	report, err := w.gate.Report(ending, id)
	if err != nil {
		return calls.Failure(runs.Lost(id, err)), nil
	}
	return tools.Result{Text: plaintext.Valid(report.Text()), IsError: !report.Completed(), DetailJSON: runDetail(report.Run)}, nil
}

func runDetail(run *runnerv1.Run) string {
	return `{"runId":` + plaintext.Quote(run.Id) + `,"status":` + plaintext.Quote(plaintext.EnumWord(run.GetStatus())) + `}`
}

func toolMessage(callID, tool string, result tools.Result) *agentv1.Message {
	m := recorder.Message(agentv1.Role_ROLE_TOOL, result.Text)
	m.ToolCallId, m.ToolName, m.IsError, m.DetailJson = callID, tool, result.IsError, result.DetailJSON
	return m
}

func refusedMessage(call *agentv1.ToolCall, what string, refusal *agentv1.Refusal) *agentv1.Message {
	m := toolMessage(call.Id, call.Name, calls.Failure("The "+what+" did not run: "+refusal.Reason+"."))
	m.Refusal = refusal
	return m
}

// callDirectly runs a workflow's command through the same gate, rules and approval as a model's call, with no request to the model.
func (w *workflowTool) callDirectly(typed, argumentsJSON string) error {
	result, err := w.runDirectly(w.turn.StartCommandCall(rules.ToolWorkflow, argumentsJSON))
	if err == nil {
		w.turn.EndCommandCall(typed, result)
	}
	return err
}

func (w *workflowTool) runDirectly(call *agentv1.ToolCall) (*agentv1.Message, error) {
	prepared, err := w.gate.Prepare(w.ctx, call.ArgumentsJson)
	if err != nil {
		return toolMessage(call.Id, call.Name, calls.Failure(err.Error())), w.ctx.Err()
	}
	grant, err := w.turn.Authorize(w.ctx, call, prepared.Action)
	if err != nil {
		return nil, err
	}
	if grant.Refusal != nil {
		return refusedMessage(call, "workflow", grant.Refusal), nil
	}
	result, err := w.launch(tools.WithCallID(w.ctx, call.Id), prepared)
	return toolMessage(call.Id, call.Name, result), err
}
