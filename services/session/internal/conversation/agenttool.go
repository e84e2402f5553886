package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/session/internal/plan"
)

const agentDescription = `Hand a self-contained task to a subagent, which has its own context and tools and gives back one answer. Use it for wide searches and for independent pieces of work; do small things yourself.
- It sees nothing of this conversation and cannot ask questions. Put in the prompt all that it needs, whether it may change files, and the form of the answer.
- To run several at once, make all the calls in one turn. Agents that edit the same files at once need isolation.
- By default it runs in the background, and its answer comes later in a task notification. Do not poll for it or redo its work: go on with something else, or end your turn.
- The person does not see its answer, so pass on what matters.

Agent types:
`

const agentParameters = `{"type": "object", "required": ["description", "prompt"], "properties": {
	"description": {"type": "string", "description": "A label of a few words, for the person."},
	"prompt": {"type": "string"},
	"subagent_type": {"type": "string", "description": "general-purpose by default."},
	"todo_id": {"type": "string", "description": "The step of the todo list that it works on. Required while an approved plan is unfinished."},
	"run_in_background": {"type": "boolean", "description": "True by default. Give false when you cannot go on without the answer."},
	"isolation": {"type": "string", "enum": ["worktree"], "description": "Work in a fresh git worktree, which is kept if it changes."},
	"working_dir": {"type": "string", "description": "An existing linked worktree of this repository to work in. Not with isolation."}}}`

type agentArgs struct {
	Description string       `json:"description"`
	Prompt      string       `json:"prompt"`
	Type        string       `json:"subagent_type"`
	TodoID      plan.GivenID `json:"todo_id"`
	Background  *bool        `json:"run_in_background"`
	Isolation   string       `json:"isolation"`
	WorkingDir  string       `json:"working_dir"`
}

func (a agentArgs) background() bool { return a.Background == nil || *a.Background }

func (a agentArgs) check() error {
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

func (r *responder) agentTool() tools.Tool {
	var types strings.Builder
	for _, kind := range r.env.snapshot.AgentTypes {
		if kind.Unsupported == "" {
			fmt.Fprintf(&types, "- %s: %s\n", kind.Name, plaintext.ClipRunes(plaintext.OneLine(kind.Description), 400))
		}
	}
	return tools.Typed(rules.ToolAgent, agentDescription+types.String(), agentParameters, func(_ *tools.Env, args agentArgs) (*tools.Call, error) {
		if err := args.check(); err != nil {
			return nil, err
		}
		state := r.session.Record().Plan
		approved, err := state.Admit(string(args.TodoID))
		if err != nil {
			return nil, err
		}
		kind, err := r.env.kit.Type(args.Type)
		if err != nil {
			return nil, err
		}
		args.Type = kind.Name
		spec, warnings, err := r.env.kit.Subagent(r.ctx, &scriptv1.Agent{AgentType: kind.Name})
		if r.warn(warnings); err != nil {
			return nil, err
		}
		call := ownCall(rules.ToolAgent, kind.Name, kind.Name+": "+args.Description, approved, func(ctx context.Context) (tools.Result, error) {
			return r.delegate(ctx, args, spec)
		})
		call.Action.Detail, call.Concurrent = args.Prompt, true
		return call, nil
	})
}

func (r *responder) delegate(ctx context.Context, args agentArgs, spec agent.Spec) (tools.Result, error) {
	s := r.session
	lifetime := ctx
	if args.background() {
		lifetime = rpc.OnBehalf(s.ctx, ctx)
	}
	a, err := s.startAgent(lifetime, r.env, tools.CallID(ctx), args, spec)
	if err != nil {
		return tools.Result{}, err
	}
	r.emit(callLaunched(tools.CallID(ctx), rules.ToolAgent, a.id))
	detail := `{"taskId":` + plaintext.Quote(a.id) + `}`
	if args.background() {
		return tools.Result{Text: "The agent works in the background as the task " + a.id + ". A task notification will bring its answer.", DetailJSON: detail}, nil
	}
	<-a.done
	return tools.Result{Text: a.answer, IsError: a.snapshot().Status != "completed", DetailJSON: detail}, nil
}
