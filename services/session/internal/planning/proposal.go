package planning

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/plan"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

const exitPlanDescription = "In plan mode: put your plan to the person. If they approve it, plan mode ends and you carry the " +
	"plan out. Call it once the plan is settled, in place of asking for approval in prose."

const exitPlanParameters = `{"type": "object", "required": ["plan"], "properties": {
	"plan": {"type": "string", "description": "In Markdown: what will change, where, and how you will check it."},
	"originalRequest": {"type": "string", "description": "What the person asked for."},
	"researchSummary": {"type": "string", "description": "The findings that the plan rests on."}}}`

type proposal struct {
	Plan            string `json:"plan"`
	OriginalRequest string `json:"originalRequest,omitempty"`
	ResearchSummary string `json:"researchSummary,omitempty"`
}

// ExitTool is exit_plan_mode.
func (p Planner) ExitTool() tools.Tool {
	return tools.Typed(calls.ToolExitPlan, exitPlanDescription, exitPlanParameters, func(_ *tools.Env, args proposal) (*tools.Call, error) {
		if strings.TrimSpace(args.Plan) == "" {
			return nil, errors.New("plan is blank")
		}
		// The tool asks by itself, so that no mode or allow rule can approve a plan.
		return calls.Harmless(calls.ToolExitPlan, "Approve the plan", func(ctx context.Context) (tools.Result, error) {
			return p.propose(ctx, args)
		}), nil
	})
}

func (p Planner) propose(ctx context.Context, proposed proposal) (tools.Result, error) {
	record, activity := p.Session.Snapshot()
	if record.ApprovalMode != rules.ModePlan {
		return calls.Failure("Plan mode is not on, so there is nothing to approve. Go on with the task."), nil
	}
	if !p.Inbox.Attended() {
		return calls.Failure("There is no one to approve the plan, so plan mode stays on. Give the plan as your answer."), nil
	}
	shown, err := showProposal(tools.CallID(ctx), proposed, record)
	if err != nil {
		return tools.Result{}, err
	}
	asked := question{Planner: p, revision: record.Plan.Revision, modeChanges: activity.ModeChanges}
	answer, err := p.Inbox.AskPlan(ctx, p.PromptID, proposed.Plan, shown, asked.apply)
	switch {
	case errors.Is(err, fault.StaleApproval):
		return calls.Failure("The plan is not approved: " + err.Error() + "."), nil
	case err != nil:
		return tools.Result{}, err
	case answer.Scope == approval.Deny:
		// With nothing said, the model has nothing to go on until the person speaks.
		words := approval.Words(answer)
		text := "The person did not approve the plan" + words + ". Plan mode stays on."
		if asked.revision != nil {
			text += " The todo list was dropped with it: " +
				"write all of the revised steps with todo_write before you call exit_plan_mode again."
		}
		return tools.Result{Text: text, EndTurn: words == ""}, nil
	case asked.revision != nil:
		return tools.Result{Text: "The plan is approved. Carry it out: give each agent the todo_id of its step, " +
			"start independent steps together, and keep the statuses up to date."}, nil
	}
	return tools.Result{Text: "The plan is approved. Carry it out."}, nil
}

func showProposal(callID string, proposed proposal, record store.Record) (*sessionv1.Interaction, error) {
	input, err := json.Marshal(proposed)
	if err != nil {
		return nil, err
	}
	call := calls.Asked(callID, &agentv1.Action{Tool: calls.ToolExitPlan, Summary: "Approve the plan", Detail: proposed.Plan})
	call.RawInput, call.Meta.QwenTodoApproval = calls.RawValue(string(input)), showRevision(record.Plan.Revision)
	return &sessionv1.Interaction{
		Kind: sessionevent.RequestPlan, Action: call, PlanExecutionMode: record.AfterPlan,
		Options: []*sessionv1.PermissionOption{
			requests.Option(sessionevent.OptionRestoreMode, "Approve, and work in "+chosenMode(record.State)+" mode"),
			requests.Option(sessionevent.OptionOnce, "Approve, and ask before edits"),
			requests.Option(sessionevent.OptionAlways, "Approve, and allow edits"),
			requests.Option(sessionevent.OptionRefuse, "Keep planning"),
		},
	}, nil
}

// chosenMode is the mode that the person chose for carrying the plan out, or else the one that plan mode replaced.
func chosenMode(s store.State) string { return cmp.Or(s.AfterPlan, s.BeforePlan, rules.ModeDefault) }

// question is what held when the person was asked. If it no longer holds, their answer is about something else.
type question struct {
	Planner
	revision    *plan.Revision
	modeChanges int
}

func (q question) apply(_ context.Context, answer *sessionv1.AnswerPermissionRequest) (err error) {
	if sessionevent.Refuses(answer.Outcome) {
		q.Session.Update(q.reject)
		return nil
	}
	q.Choices.ChangeMode(func(c settings.ModeChange) { err = q.approve(c, answer) })
	return err
}

// reject drops the steps that were sent back. Otherwise the approval of a later plan would bind them,
// if the model revised only its text, and a new list would inherit their edges.
func (q question) reject(c *state.Change) {
	if q.revision != nil && c.Plan.Revision == q.revision {
		c.Emit(sessionevent.PlanRejected{Revision: showRevision(q.revision)})
		ClearList(c, q.PromptID)
	}
}

func (q question) approve(c settings.ModeChange, answer *sessionv1.AnswerPermissionRequest) error {
	if c.Activity.ModeChanges != q.modeChanges || c.Plan.Revision != q.revision {
		return fault.StaleApproval.Errorf("the approval is stale, because the plan or the approval mode changed after it was asked for")
	}
	mode := rules.ModeDefault
	switch answer.Outcome.OptionId {
	case sessionevent.OptionAlways:
		mode = rules.ModeAutoEdit
	case sessionevent.OptionRestoreMode:
		mode = chosenMode(c.State)
		expected := answer.ExpectedPlanExecutionMode
		if mustMatch := c.AfterPlan != "" || expected != ""; mustMatch && !sameMode(expected, mode) {
			const stale = "the approval is stale, because it does not name %s, the mode in which the plan would run"
			return fault.StaleApproval.Errorf(stale, mode)
		}
	}

	if err := rules.CheckCeiling(c.Activity.Ceilings, mode); err != nil {
		return fault.Invalid("%v", err)
	}

	c.Plan.Approve()
	c.Switch(mode, "")
	if q.revision != nil {
		c.Emit(sessionevent.PlanApproved{Revision: showRevision(q.revision)})
	}
	return nil
}

func sameMode(given, canonical string) bool {
	parsed, _ := rules.ParseMode(given)
	return given != "" && parsed == canonical
}
