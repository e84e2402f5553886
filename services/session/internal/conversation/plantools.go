package conversation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/plan"
)

const todoDescription = `Keep the list of steps for the task at hand, which the person watches. Use it for work of three steps or more.
Each call replaces the whole list, and [] clears it. Keep ids the same from call to call. Mark a step in_progress when work on it starts, and completed as soon as it is really done; several may be in progress at once. A subagent's result does not change its step: you do.`

const todoParameters = `{"type": "object", "required": ["todos"], "properties": {"todos": {"type": "array", "items": {
	"type": "object", "required": ["id", "content", "status"], "properties": {
		"id": {"type": "string", "description": "Short and unique, such as read-schema."},
		"content": {"type": "string"},
		"status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
		"blockedBy": {"type": "array", "items": {"type": "string"}, "description": "Ids of the steps whose results this one needs. Left out, it stays as it was."}}}}}}`

type todoList struct {
	Todos           plan.Todos `json:"todos"`
	PlanID          string     `json:"planId,omitempty"`
	SessionWorkflow bool       `json:"sessionWorkflow,omitempty"`
}

func (r *responder) todoTool() tools.Tool {
	return tools.Typed("todo_write", todoDescription, todoParameters, func(_ *tools.Env, args todoList) (*tools.Call, error) {
		if err := args.Todos.Check(); err != nil {
			return nil, fmt.Errorf("the list was not changed: %w", err)
		}
		return ownCall("todo_write", "", "Update the todo list", true, func(ctx context.Context) (tools.Result, error) {
			return r.writeTodos(args.Todos, tools.CallID(ctx))
		}), nil
	})
}

func (r *responder) writeTodos(todos plan.Todos, callID string) (tools.Result, error) {
	s := r.session
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &s.record.Plan
	approval := state.Write(todos, callID, r.env.snapshot.SessionWorkflow, s.record.ApprovalMode == rules.ModePlan)
	s.save(inTurn(r.promptID, update(&sessionv1.Update{SessionUpdate: "plan", Entries: planEntries(state.Todos), Meta: &sessionv1.Meta{
		QwenTodoPlan: &sessionv1.PlanRef{Id: state.ID}, QwenTranscript: &sessionv1.PlanSource{PlanToolCallId: callID},
		QwenSessionWorkflow: approval != "", PlanApproval: approval,
	}})))

	text := fmt.Sprintf("The list now has %d steps.", len(todos))
	switch {
	case approval == plan.Changed:
		text += " It differs from the plan that the person approved, and is shown to them as changed. Tell them why."
	case approval == plan.AwaitsApproval && state.Revision == nil && len(todos) > 0:
		text += " Only a list whose steps are all pending can be put up for approval: write the remaining work that way before exit_plan_mode."
	}
	detail, err := json.Marshal(todoList{Todos: state.Todos, PlanID: state.ID, SessionWorkflow: approval != ""})
	return tools.Result{Text: text, DetailJSON: string(detail)}, err
}

const enterPlanDescription = `Switch to plan mode, in which you research and propose, and can change nothing until the person approves. Use it when they ask for a plan, or before a large change whose approach they should choose. Do not use it for small or clear tasks.`

func (r *responder) enterPlanTool() tools.Tool {
	const parameters = `{"type": "object", "properties": {"userRequested": {"type": "boolean", "description": "The person asked for a plan or for plan mode."}}}`
	type arguments struct {
		UserRequested bool `json:"userRequested"`
	}
	return tools.Typed("enter_plan_mode", enterPlanDescription, parameters, func(_ *tools.Env, args arguments) (*tools.Call, error) {
		return ownCall("enter_plan_mode", "", "Enter plan mode", true, func(context.Context) (tools.Result, error) {
			s := r.session
			defer s.limitRuns()
			s.mu.Lock()
			defer s.mu.Unlock()
			switch mode := s.record.ApprovalMode; {
			case mode == rules.ModeYolo && !args.UserRequested:
				return tools.Result{Text: "The person chose to work without approvals, so plan mode stays off. Go on with the task."}, nil
			case mode != rules.ModePlan:
				s.save(s.switchMode(rules.ModePlan, "")...)
			}
			return tools.Result{Text: "Plan mode is on."}, nil
		}), nil
	})
}

const exitPlanDescription = `In plan mode: put your plan to the person. If they approve it, plan mode ends and you carry the plan out. Call it once the plan is settled, in place of asking for approval in prose.`

const exitPlanParameters = `{"type": "object", "required": ["plan"], "properties": {
	"plan": {"type": "string", "description": "In Markdown: what will change, where, and how you will check it."},
	"originalRequest": {"type": "string", "description": "What the person asked for."},
	"researchSummary": {"type": "string", "description": "The findings that the plan rests on."}}}`

type proposal struct {
	Plan            string `json:"plan"`
	OriginalRequest string `json:"originalRequest,omitempty"`
	ResearchSummary string `json:"researchSummary,omitempty"`
}

func (r *responder) exitPlanTool() tools.Tool {
	return tools.Typed("exit_plan_mode", exitPlanDescription, exitPlanParameters, func(_ *tools.Env, args proposal) (*tools.Call, error) {
		if strings.TrimSpace(args.Plan) == "" {
			return nil, errors.New("plan is blank")
		}
		// The tool asks by itself, so that no mode or allow rule can approve a plan.
		return ownCall("exit_plan_mode", "", "Approve the plan", true, func(ctx context.Context) (tools.Result, error) {
			return r.propose(ctx, args)
		}), nil
	})
}

func (r *responder) propose(ctx context.Context, p proposal) (tools.Result, error) {
	s := r.session
	s.mu.Lock()
	asked := planQuestion{session: s, revision: s.record.Plan.Revision, modeChanges: s.modeChanges}
	state := s.record.State
	s.mu.Unlock()
	if state.ApprovalMode != rules.ModePlan {
		return failure("Plan mode is not on, so there is nothing to approve. Go on with the task."), nil
	}
	if r.mode == nonInteractive {
		return failure("There is no one to approve the plan, so plan mode stays on. Give the plan as your answer."), nil
	}

	input, err := json.Marshal(p)
	if err != nil {
		return tools.Result{}, err
	}
	call := askedCall(tools.CallID(ctx), &agentv1.Action{Tool: "exit_plan_mode", Summary: "Approve the plan", Detail: p.Plan})
	call.RawInput, call.Meta.QwenTodoApproval = rawValue(string(input)), revisionOf(asked.revision)
	outcome, err := s.ask(ctx, &request{promptID: r.promptID, apply: asked.apply, describe: describePlan(p.Plan), Interaction: &sessionv1.Interaction{
		Kind: "plan", Action: call, PlanExecutionMode: state.AfterPlan, Options: []*sessionv1.PermissionOption{
			option(restorePrevious, "Approve, and work in "+cmp.Or(state.AfterPlan, state.BeforePlan, rules.ModeDefault)+" mode"),
			option(proceedOnce, "Approve, and ask before edits"), option(proceedAlways, "Approve, and allow edits"), option(refuse, "Keep planning"),
		},
	}})
	switch {
	case errors.Is(err, fault.StaleApproval):
		return failure("The plan is not approved: " + err.Error() + "."), nil
	case err != nil:
		return tools.Result{}, err
	case sessionevent.Refuses(outcome):
		// With nothing said, the model has nothing to go on until the person speaks.
		return tools.Result{Text: "The person did not approve the plan" + theirWords(outcome) + ". Plan mode stays on.", EndTurn: theirWords(outcome) == ""}, nil
	case asked.revision != nil:
		return tools.Result{Text: "The plan is approved. Carry it out: give each agent the todo_id of its step, start independent steps together, and keep the statuses up to date."}, nil
	}
	return tools.Result{Text: "The plan is approved. Carry it out."}, nil
}

// planQuestion is what held when the person was asked.
type planQuestion struct {
	session     *Session
	revision    *plan.Revision
	modeChanges int
}

func (q planQuestion) apply(_ context.Context, answer *sessionv1.AnswerPermissionRequest) error {
	if sessionevent.Refuses(answer.Outcome) {
		return nil
	}
	s := q.session
	defer s.limitRuns()
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &s.record.State
	if s.modeChanges != q.modeChanges || state.Plan.Revision != q.revision {
		return fault.StaleApproval.Errorf("the approval is stale, because the plan or the approval mode changed after it was asked for")
	}
	mode := rules.ModeDefault
	switch answer.Outcome.OptionId {
	case proceedAlways:
		mode = rules.ModeAutoEdit
	case restorePrevious:
		mode = cmp.Or(state.AfterPlan, state.BeforePlan, mode)
		if expected := answer.ExpectedPlanExecutionMode; (state.AfterPlan != "" || expected != "") && !sameMode(expected, mode) {
			return fault.StaleApproval.Errorf("the approval is stale, because it does not name %s, the mode in which the plan would run", mode)
		}
	}

	state.Plan.Approve()
	events := s.switchMode(mode, "")
	if q.revision != nil {
		events = append(events, event("plan_approved", &sessionv1.EventData{Revision: revisionOf(q.revision)}))
	}
	s.save(events...)
	return nil
}

func sameMode(given, canonical string) bool {
	parsed, _ := rules.ParseMode(given)
	return given != "" && parsed == canonical
}
