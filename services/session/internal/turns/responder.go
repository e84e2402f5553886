package turns

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/artifacts"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/planning"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/subagents"
)

// maxRequestsInTurn ends a model that loops with nobody watching. The next prompt goes on from there.
const maxRequestsInTurn = 1000

// Responder holds the parts of a session that its turns work with.
type Responder struct {
	Session      *state.Session
	Settings     *settings.Reader
	Environments *settings.Environments
	Choices      *settings.Choices
	Inbox        *requests.Inbox
	Subagents    *subagents.Set
	Runs         *runs.Tracker
	Artifacts    *artifacts.Tracker
	// Background holds the conversation's own background commands, which outlast a turn and a change of settings.
	Background tools.Background

	// started says that the SessionStart hooks have run since the session was loaded. Only the turn at work touches it.
	started bool
}

// response is one turn at work, with the settings that it read at its start.
type response struct {
	*Responder
	// ctx is the turn's, for tools that must read something to prepare a call.
	ctx      context.Context
	recorder *recorder.Recorder
	env      *settings.Environment
	// clientMode is state.Interactive, state.Headless or state.Editor.
	clientMode string
	commands   *command.Table
	workflows  *workflowTool
}

func (r *Responder) respond(ctx context.Context, turn *recorder.Recorder, prompt Prompt) error {
	defer r.Artifacts.Recheck(ctx) // a run or a background command may have changed one
	env, err := r.Environments.Refresh(ctx)
	if err != nil {
		return err
	}
	turn.Policy = env.Policy
	record := r.Session.Record()
	commands, _, err := r.Settings.Commands(ctx, record, env.Snapshot)
	if err != nil {
		return err
	}
	gate := r.Settings.Gate(record, env.Snapshot)
	if _, listed := command.Find(commands.ForModel, command.AuthoringSkill); listed && !env.Policy.Disabled(rules.ToolSkill) {
		gate.Reference = "Load the skill " + command.AuthoringSkill + " for the full reference before you write a script."
	}
	workflows := &workflowTool{ctx: ctx, gate: gate, runs: r.Runs, turn: turn, budget: command.TokenTarget(prompt.Text)}
	answering := &response{
		Responder: r, ctx: ctx, recorder: turn, env: env, clientMode: record.Mode, commands: commands, workflows: workflows,
	}
	if prompt.Shell {
		return answering.runShell(prompt)
	}
	if err := answering.promptHooks(prompt.Text); err != nil {
		return err
	}
	return answering.dispatch(prompt.Text)
}

// dispatch runs the command that the text names, or else gives the text to the model.
func (r *response) dispatch(text string) error {
	name, rest, slashed := command.Split(text)
	c, known := command.Find(r.commands.ForUser, name)
	switch {
	case !slashed:
		return r.converseAbout(text)
	case known && c.Source() == command.SourceBuiltIn:
		return builtIns{r}.run(c.Name, rest)
	case !known && r.commands.NeedsWorkflows(name):
		return &sessionevent.Failure{Code: sessionevent.InvalidSettings, Message: fmt.Sprintf(workflowsAreOff, name)}
	case !known && r.clientMode == state.Interactive && command.LooksLikeName(name):
		r.recorder.Say(fmt.Sprintf(unknownCommand, name))
		return nil
	}
	r.Session.Update(func(c *state.Change) { c.NameAfter(text) })
	switch {
	case !known:
		return r.converseAbout(text)
	case c.Workflow != nil && r.clientMode == state.Interactive:
		return r.workflows.callDirectly(text, c.Call(rest, r.workflows.gate.NameOnly))
	case c.Skill == nil:
		return r.converse(c.Expand(rest))
	}
	r.Environments.AllowForSession(c.Skill.GetAllowedTools()...)
	expanded, problems, err := tools.SkillText(r.ctx, r.toolEnv(), c.Skill, rest, true)
	if r.recorder.Warn(problems...); err != nil {
		return err
	}
	attached, err := r.attachments(c.Skill, rest)
	if err != nil {
		return err
	}
	return r.converse(expanded, attached...)
}

const (
	workflowsAreOff = "/%s needs workflows, which are off for sessions. To turn them on, set tools.workflowsEnabled to true: " +
		"in the web shell's Settings, or with `skein config set tools.workflowsEnabled true`."
	unknownCommand = "There is no command `/%s`, so nothing was sent to the model. Type `/` for the list."
)

// converseAbout gives the model an ordinary prompt.
func (r *response) converseAbout(text string) error {
	if r.remindsOfWorkflows(text) {
		return r.converse(text, launch.Reminder(r.workflows.gate.NameOnly))
	}
	return r.converse(text)
}

func (r *response) offersWorkflows() bool {
	return r.env.Snapshot.WorkflowsEnabled && !r.env.Policy.Disabled(rules.ToolWorkflow)
}

func (r *response) remindsOfWorkflows(text string) bool {
	triggerIsOn := r.clientMode == state.Interactive && r.env.Snapshot.WorkflowKeywordTrigger
	return triggerIsOn && r.offersWorkflows() && command.MentionsWorkflow(text)
}

// converse runs the agent loop on the history, with Skein's notes and the prompt added.
func (r *response) converse(text string, notes ...string) error {
	spec, err := r.spec()
	if err != nil {
		return err
	}
	for _, note := range notes {
		r.recorder.Append(recorder.Message(agentv1.Role_ROLE_NOTE, note))
	}
	if text != "" {
		r.recorder.Append(recorder.Message(agentv1.Role_ROLE_USER, text))
	}
	history, err := r.history()
	if err != nil {
		return err
	}
	planner := planning.Planner{
		Session: r.Session, Choices: r.Choices, Inbox: r.Inbox, PromptID: r.recorder.PromptID(), Tracked: r.env.Snapshot.SessionWorkflow,
	}
	spec.Tools, spec.BeforeRequest = r.tools(planner, model.Find(r.env.Snapshot.Models, spec.ModelID)), planner.Notes(r.env.Policy, history)
	outcome, err := r.recorder.Run(r.ctx, spec, history)
	r.recorder.Warn(outcome.Warnings...)
	if err == nil && outcome.Failure != "" {
		return recorder.ModelFailed(outcome.Failure)
	}
	return err
}

// spec describes the conversation's agent, without its tools.
func (r *response) spec() (agent.Spec, error) {
	snapshot := r.env.Snapshot
	config, aliasWarning, err := model.Resolve(snapshot.Models, "")
	if err != nil {
		return agent.Spec{}, &sessionevent.Failure{Code: sessionevent.ModelUnavailable, Message: err.Error()}
	}
	r.recorder.Model = config.Id
	r.recorder.Warn(aliasWarning)
	return agent.Spec{
		Model: r.env.Kit.Client(config), ModelID: config.Id, System: instructions(snapshot, r.clientMode), Env: r.toolEnv(),
		Stall: time.Duration(snapshot.Limits.GetStallSeconds()) * time.Second, MaxTurns: maxRequestsInTurn,
		Identity: telemetry.Identity{Name: "session", Session: r.Session.ID}, Project: r.env.Kit.Project(nil),
	}, nil
}

func (r *response) toolEnv() *tools.Env {
	env := r.env.Kit.Env(r.Session.Workspace)
	env.Background = &r.Background
	return env
}

// history reads what the model sees. It is in memory only during a turn.
func (r *response) history() ([]*agentv1.Message, error) {
	if err := r.Session.Log.Commit(); err != nil {
		return nil, err
	}
	history, err := r.Session.Store.Messages(r.ctx, r.Session.ID)
	if err != nil {
		return nil, err
	}
	// What a summary has replaced is dropped, or each turn would read the whole session.
	if shorter := agent.Compacted(history); shorter != nil {
		r.recorder.Add(store.Batch{Rewrite: true, Messages: shorter})
		return shorter, nil
	}
	return history, nil
}

func (r *response) tools(planner planning.Planner, config *configv1.Model) []tools.Tool {
	// The session has a skill tool of its own, which also knows workflows.
	offered := r.Artifacts.Wrap(tools.Builtin(false))
	offered = append(offered, r.Subagents.Tool(r.ctx, r.env, r.recorder), planner.EnterTool(), planner.ExitTool())
	if snapshot := r.env.Snapshot; snapshot.TodoWrite || snapshot.SessionWorkflow {
		offered = append(offered, planner.TodoTool())
	}
	if r.offersWorkflows() {
		offered = append(offered, r.workflows.offer())
	}
	if len(r.commands.ForModel) > 0 {
		offered = append(offered, skillTool(r.commands, r.Environments))
	}
	remote, warnings := r.env.Kit.MCPTools(r.ctx)
	r.recorder.Warn(warnings...)
	search, _ := r.env.Kit.WebSearch(config, remote)
	return r.env.Kit.Enabled(slices.Concat(offered, search, remote))
}
