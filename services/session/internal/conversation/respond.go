package conversation

import (
	"context"
	"strings"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/store"
)

// responder is one turn at work, and what the session's own tools work through.
type responder struct {
	*host
	// ctx is the turn's, for tools that must read something to prepare a call.
	ctx      context.Context
	env      *environment
	mode     string
	gate     launch.Gate
	commands *command.Table
	// budget is the user's target for the runs of this turn, in output tokens.
	budget int64
}

func (s *Session) respond(ctx context.Context, h *host, text string) error {
	env, err := s.refresh(ctx)
	if err != nil {
		return err
	}
	record := s.Record()
	h.policy = env.policy
	r := &responder{host: h, ctx: ctx, env: env, mode: record.Mode, gate: s.manager.gate(record, env.snapshot), budget: command.TokenTarget(text)}
	if r.commands, _, err = s.manager.commands(ctx, record, env.snapshot); err != nil {
		return err
	}
	if _, listed := command.Find(r.commands.ForModel, command.AuthoringSkill); listed && !h.policy.Disabled(rules.ToolSkill) {
		r.gate.Reference = "Load the skill " + command.AuthoringSkill + " for the full reference before you write a script."
	}

	var notes []string
	name, rest, slashed := command.Split(text)
	switch c, known := command.Find(r.commands.ForUser, name); {
	case !slashed || !known:
		if r.mode == interactive && r.offersWorkflows() && env.snapshot.WorkflowKeywordTrigger && command.MentionsWorkflow(text) {
			notes = append(notes, launch.Reminder(r.gate.NameOnly))
		}
	case c.Source() == "builtin":
		return r.workflowsCommand(rest)
	case c.Workflow != nil && r.mode == interactive:
		return r.callDirectly(text, c.Call(rest, r.gate.NameOnly))
	default:
		s.allow(false, c.Skill.GetAllowedTools()...)
		text = c.Expand(rest)
	}
	return r.converse(notes, text)
}

// commands also gives the catalog that it was made from.
func (m *Manager) commands(ctx context.Context, record store.Record, snapshot *configv1.Snapshot) (*command.Table, []*configv1.Workflow, error) {
	listed, err := m.Config.ListWorkflows(ctx, &configv1.ListWorkflowsRequest{Workspace: record.Workspace})
	if err != nil {
		return nil, nil, err
	}
	return command.NewTable(snapshot, listed.Workflows, m.locked(record, snapshot)), listed.Workflows, nil
}

func (r *responder) offersWorkflows() bool {
	return r.env.snapshot.WorkflowsEnabled && !r.policy.Disabled(rules.ToolWorkflow)
}

func (r *responder) converse(notes []string, text string) error {
	s, snapshot := r.session, r.env.snapshot
	config, aliasWarning, err := model.Resolve(snapshot.Models, "")
	if err != nil {
		return &turnError{"model_unavailable", err.Error()}
	}
	for _, note := range notes {
		r.Append(message(agentv1.Role_ROLE_NOTE, note))
	}
	if text != "" {
		r.Append(message(agentv1.Role_ROLE_USER, text))
	}
	if err := r.log.Commit(); err != nil {
		return err
	}
	history, err := s.manager.Store.Messages(r.ctx, s.id)
	if err != nil {
		return err
	}
	// Otherwise each turn would read the whole session, however little of it the model still sees.
	if shorter := agent.Compacted(history); shorter != nil {
		history = shorter
		r.add(store.Batch{Rewrite: true, Messages: shorter})
	}
	offered, warnings := r.tools()
	r.warn(append(warnings, aliasWarning))
	toolEnv := r.env.kit.Env(snapshot.Workspace)
	toolEnv.Background = &s.background

	outcome, err := agent.Run(r.ctx, agent.Spec{
		Model: r.env.kit.Client(config), ModelID: config.Id, System: instructions(snapshot, r.mode),
		Tools: offered, Env: toolEnv, Stall: time.Duration(snapshot.Limits.GetStallSeconds()) * time.Second,
		Identity: telemetry.Identity{Name: "session", Session: s.id},
		MaxTurns: maxRequestsInTurn, BeforeRequest: r.planNotes(history),
	}, history, r.host)
	r.warn(outcome.Warnings)
	if err == nil && outcome.Failure != "" {
		return &turnError{"model_failed", outcome.Failure}
	}
	return err
}

// maxRequestsInTurn ends a model that loops with nobody watching. The next prompt goes on from there.
const maxRequestsInTurn = 1000

func (h *host) warn(warnings []string) {
	for _, text := range warnings {
		if text != "" {
			h.emit(warning(text))
		}
	}
}

func (r *responder) tools() (offered []tools.Tool, warnings []string) {
	// The session has a skill tool of its own, which also knows workflows.
	offered = append(r.session.recordingArtifacts(tools.Builtin(false)), r.agentTool(), r.enterPlanTool(), r.exitPlanTool())
	if snapshot := r.env.snapshot; snapshot.TodoWrite || snapshot.SessionWorkflow {
		offered = append(offered, r.todoTool())
	}
	if r.offersWorkflows() {
		offered = append(offered, workflowTool{r, r.gate.Definition()})
	}
	if len(r.commands.ForModel) > 0 {
		offered = append(offered, r.skillTool())
	}
	remote, warnings := r.env.kit.MCPTools(r.ctx)
	return r.env.kit.Enabled(append(offered, remote...)), warnings
}

// planNotes tells the model of plan mode once in each turn, and when it ends. The system message stays the same, and cached.
func (r *responder) planNotes(history []*agentv1.Message) func(*agent.Spec) []*agentv1.Message {
	believesPlanning, toldThisTurn := false, false
	for _, m := range history {
		if m.Role == agentv1.Role_ROLE_NOTE && (m.Text == planningOverNote || strings.HasPrefix(m.Text, planningNote)) {
			believesPlanning = m.Text != planningOverNote
		}
	}
	return func(*agent.Spec) []*agentv1.Message {
		planning := r.policy.Mode() == rules.ModePlan
		if planning == believesPlanning && (toldThisTurn || !planning) {
			return nil
		}
		believesPlanning, toldThisTurn = planning, true
		note := planningOverNote
		if planning && r.env.snapshot.SessionWorkflow {
			note = trackedPlanningNote
		} else if planning {
			note = planningNote
		}
		return []*agentv1.Message{message(agentv1.Role_ROLE_NOTE, note)}
	}
}

// ownCall is a call of one of the session's tools, which asks unless it is harmless.
func ownCall(tool, name, summary string, harmless bool, run func(context.Context) (tools.Result, error)) *tools.Call {
	action := &agentv1.Action{Tool: tool, Kind: agentv1.ActionKind_ACTION_KIND_OTHER, Name: name, Summary: summary}
	if harmless {
		action.Kind = agentv1.ActionKind_ACTION_KIND_INTERNAL
	}
	return &tools.Call{Action: action, Run: run}
}

func failure(text string) tools.Result {
	return tools.Result{Text: plaintext.Valid(text), IsError: true}
}
