package subagents

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/plan"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/settings"
)

const agentDescription = "Hand a self-contained task to a subagent, which has its own context and tools and gives back one " +
	"answer. Use it for wide searches and for independent pieces of work; do small things yourself.\n" +
	"- It sees nothing of this conversation and cannot ask questions. " +
	"Put in the prompt all that it needs, whether it may change files, and the form of the answer.\n" +
	"- To run several at once, make all the calls in one turn. Agents that edit the same files at once need isolation.\n" +
	"- By default it runs in the background, and its answer comes later in a task notification. " +
	"Do not poll for it or redo its work: go on with something else, or end your turn.\n" +
	"- The person does not see its answer, so pass on what matters.\n\n" +
	"Agent types:\n"

const agentParameters = `{"type": "object", "required": ["description", "prompt"], "properties": {
	"description": {"type": "string", "description": "A label of a few words, for the person."},
	"prompt": {"type": "string"},
	"subagent_type": {"type": "string", "description": "general-purpose by default."},
	"todo_id": {"type": "string",
		"description": "The step of the todo list that it works on. Required while an approved plan is unfinished."},
	"run_in_background": {"type": "boolean", "description": "True by default. Give false when you cannot go on without the answer."},
	"isolation": {"type": "string", "enum": ["worktree"], "description": "Work in a fresh git worktree, which is kept if it changes."},
	"working_dir": {"type": "string", "description": "An existing linked worktree of this repository to work in. Not with isolation."}}}`

type arguments struct {
	Description string       `json:"description"`
	Prompt      string       `json:"prompt"`
	Type        string       `json:"subagent_type"`
	TodoID      plan.GivenID `json:"todo_id"`
	Background  *bool        `json:"run_in_background"`
	Isolation   string       `json:"isolation"`
	WorkingDir  string       `json:"working_dir"`
}

func (a arguments) background() bool { return a.Background == nil || *a.Background }

func (a arguments) check() error {
	switch {
	case strings.TrimSpace(a.Description) == "" || strings.TrimSpace(a.Prompt) == "":
		return errors.New("description and prompt must not be blank")
	case a.Isolation != "" && a.Isolation != "worktree":
		return errors.New(`isolation must be "worktree", or left out`)
	case a.Isolation != "" && a.WorkingDir != "":
		return errors.New("give isolation or working_dir, not both")
	case a.TodoID != "":
		return plan.CheckID(string(a.TodoID))
	}
	return nil
}

// Tool is the agent tool for one turn. ctx is the turn's, and turn records it.
func (s *Set) Tool(ctx context.Context, env *settings.Environment, turn *recorder.Recorder) tools.Tool {
	description := agentDescription + listTypes(env.Snapshot.AgentTypes)
	return tools.Typed(rules.ToolAgent, description, agentParameters, func(_ *tools.Env, args arguments) (*tools.Call, error) {
		if err := args.check(); err != nil {
			return nil, err
		}
		steps := s.Session.Record().Plan
		approvedWithPlan, err := steps.Admit(string(args.TodoID))
		if err != nil {
			return nil, err
		}
		kind, err := env.Kit.Type(args.Type)
		if err != nil {
			return nil, err
		}
		if args.Type = kind.Name; kind.Isolated && args.WorkingDir == "" {
			args.Isolation = "worktree"
		}
		spec, warnings, err := env.Kit.Subagent(ctx, &scriptv1.Agent{AgentType: kind.Name})
		turn.Warn(warnings...)
		if err != nil {
			return nil, err
		}
		run := func(ctx context.Context) (tools.Result, error) { return s.delegate(ctx, env, turn, args, spec) }
		call := calls.Named(rules.ToolAgent, kind.Name, kind.Name+": "+args.Description, approvedWithPlan, run)
		call.Action.Detail, call.Concurrent = args.Prompt, true
		return call, nil
	})
}

func listTypes(types []*configv1.AgentType) string {
	var list strings.Builder
	for _, kind := range types {
		if kind.Unsupported == "" && kind.Executor == nil {
			fmt.Fprintf(&list, "- %s: %s\n", kind.Name, plaintext.ClipRunes(plaintext.OneLine(kind.Description), 400))
		}
	}
	return list.String()
}

func (s *Set) delegate(
	ctx context.Context, env *settings.Environment, turn *recorder.Recorder, args arguments, spec agent.Spec,
) (tools.Result, error) {
	callID := tools.CallID(ctx)
	if args.background() {
		ctx = rpc.OnBehalf(s.Session.Lifetime.Context(), ctx) // it outlives the turn
	}
	a, err := s.start(ctx, env, callID, args, spec)
	if err != nil {
		return tools.Result{}, err
	}
	turn.Emit(calls.Launched(callID, rules.ToolAgent, a.id))
	result := tools.Result{DetailJSON: `{"taskId":` + plaintext.Quote(a.id) + `}`}
	if args.background() {
		result.Text = "The agent works in the background as the task " + a.id + ". A task notification will bring its answer."
		return result, nil
	}
	<-a.done
	result.Text, result.IsError = a.answer, a.progress.Task().Status != sessionevent.TaskCompleted
	return result, nil
}
