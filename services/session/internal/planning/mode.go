package planning

import (
	"context"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/settings"
)

const enterPlanDescription = "Switch to plan mode, in which you research and propose, and can change nothing until the person " +
	"approves. Use it when they ask for a plan, or before a large change whose approach they should choose. " +
	"Do not use it for small or clear tasks."

// What Skein tells the model about plan mode.
const (
	planningNote = `Plan mode is on. Read and search as much as you need, but change nothing: edits and commands that write are refused. ` +
		`When you know what to do, call exit_plan_mode with the plan, which asks the person to approve it. ` +
		`If they only asked a question, just answer it.`
	trackedPlanningNote = planningNote + ` First write the plan's steps with todo_write: ` +
		`all pending, each with a stable id, and blockedBy wherever a step needs another's result. ` +
		`That list is what the person approves. Afterwards, give every agent the todo_id of its step, and keep the statuses up to date.`
	planningOverNote = `Plan mode is off, so you may make changes.`
)

// EnterTool is enter_plan_mode.
func (p Planner) EnterTool() tools.Tool {
	const parameters = `{"type": "object", "properties": {
	"userRequested": {"type": "boolean", "description": "The person asked for a plan or for plan mode."}}}`
	type arguments struct {
		UserRequested bool `json:"userRequested"`
	}
	return tools.Typed(calls.ToolEnterPlan, enterPlanDescription, parameters, func(_ *tools.Env, args arguments) (*tools.Call, error) {
		return calls.Harmless(calls.ToolEnterPlan, "Enter plan mode", func(context.Context) (tools.Result, error) {
			return tools.Result{Text: p.enter(args.UserRequested)}, nil
		}), nil
	})
}

func (p Planner) enter(userRequested bool) string {
	text := "Plan mode is on."
	p.Choices.ChangeMode(func(c settings.ModeChange) {
		switch {
		case c.ApprovalMode == rules.ModeYolo && !userRequested:
			text = "The person chose to work without approvals, so plan mode stays off. Go on with the task."
		case c.ApprovalMode != rules.ModePlan:
			c.Switch(rules.ModePlan, "")
		}
	})
	return text
}

// Notes gives an agent.Spec.BeforeRequest that tells the model of plan mode once in each turn, and when it ends.
// So the system message stays the same, and cached.
func (p Planner) Notes(policy *rules.Policy, history []*agentv1.Message) func(*agent.Spec) []*agentv1.Message {
	believesPlanning, toldThisTurn := false, false
	for _, m := range history {
		if m.Role == agentv1.Role_ROLE_NOTE && (m.Text == planningOverNote || strings.HasPrefix(m.Text, planningNote)) {
			believesPlanning = m.Text != planningOverNote
		}
	}
	return func(*agent.Spec) []*agentv1.Message {
		isPlanning := policy.Mode() == rules.ModePlan
		if isPlanning == believesPlanning && (toldThisTurn || !isPlanning) {
			return nil
		}
		believesPlanning, toldThisTurn = isPlanning, true
		note := planningOverNote
		if isPlanning && p.Tracked {
			note = trackedPlanningNote
		} else if isPlanning {
			note = planningNote
		}
		return []*agentv1.Message{recorder.Message(agentv1.Role_ROLE_NOTE, note)}
	}
}
