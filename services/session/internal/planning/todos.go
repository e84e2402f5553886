// Package planning holds the tools with which a model keeps its todo list, enters plan mode and has a plan approved.
package planning

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/plan"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
)

// Planner offers the planning tools to one turn.
type Planner struct {
	Session  *state.Session
	Choices  *settings.Choices
	Inbox    *requests.Inbox
	PromptID string
	// Tracked is the Session Workflow setting: the todo list is then what the person approves.
	Tracked bool
}

const todoDescription = "Keep the list of steps for the task at hand, which the person watches. " +
	"Use it for work of three steps or more.\n" +
	"Each call replaces the whole list, and [] clears it. Keep ids the same from call to call. " +
	"Mark a step in_progress when work on it starts, and completed as soon as it is really done; several may be in progress at " +
	"once. A subagent's result does not change its step: you do."

const todoParameters = `{"type": "object", "required": ["todos"], "properties": {"todos": {"type": "array", "items": {
	"type": "object", "required": ["id", "content", "status"], "properties": {
		"id": {"type": "string", "description": "Short and unique, such as read-schema."},
		"content": {"type": "string"},
		"status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
		"blockedBy": {"type": "array", "items": {"type": "string"},
			"description": "Ids of the steps whose results this one needs. Left out, it stays as it was."}}}}}}`

type todoList struct {
	Todos           plan.Todos `json:"todos"`
	PlanID          string     `json:"planId,omitempty"`
	SessionWorkflow bool       `json:"sessionWorkflow,omitempty"`
}

// TodoTool is todo_write.
func (p Planner) TodoTool() tools.Tool {
	return tools.Typed(calls.ToolTodoWrite, todoDescription, todoParameters, func(_ *tools.Env, args todoList) (*tools.Call, error) {
		if err := args.Todos.Check(); err != nil {
			return nil, fmt.Errorf("the list was not changed: %w", err)
		}
		return calls.Harmless(calls.ToolTodoWrite, "Update the todo list", func(ctx context.Context) (tools.Result, error) {
			return p.writeTodos(args.Todos, tools.CallID(ctx))
		}), nil
	})
}

func (p Planner) writeTodos(todos plan.Todos, callID string) (tools.Result, error) {
	var written plan.State
	var standing sessionevent.Approval
	p.Session.Update(func(c *state.Change) {
		standing = c.Plan.Write(todos, callID, p.Tracked, c.ApprovalMode == rules.ModePlan)
		written = c.Plan
		c.EmitInTurn(p.PromptID, sessionevent.Plan{
			ID: written.ID, CallID: callID, Entries: entries(written.Todos), Tracked: standing != "", Approval: standing,
		})
	})

	text := fmt.Sprintf("The list now has %d steps.", len(todos))
	switch {
	case standing == sessionevent.Changed:
		text += " It differs from the plan that the person approved, and is shown to them as changed. Tell them why."
	case standing == sessionevent.AwaitsApproval && written.Revision == nil && len(todos) > 0:
		text += " Only a list whose steps are all pending can be put up for approval: " +
			"write the remaining work that way before exit_plan_mode."
	}
	detail, err := json.Marshal(todoList{Todos: written.Todos, PlanID: written.ID, SessionWorkflow: standing != ""})
	return tools.Result{Text: text, DetailJSON: string(detail)}, err
}

// ClearList drops the todo list, with any approval of it.
func ClearList(c *state.Change, promptID string) {
	if len(c.Plan.Todos) > 0 {
		c.EmitInTurn(promptID, sessionevent.Plan{ID: c.Plan.ID})
	}
	c.Plan = plan.State{}
}

func entries(todos plan.Todos) []*sessionv1.PlanEntry {
	shown := make([]*sessionv1.PlanEntry, len(todos))
	for i, todo := range todos {
		shown[i] = &sessionv1.PlanEntry{
			Content: todo.Content, Status: todo.Status, Priority: "medium",
			Meta: &sessionv1.PlanEntryMeta{QwenTodo: &sessionv1.TodoRef{Id: todo.ID, BlockedBy: todo.BlockedBy}},
		}
	}
	return shown
}

func showRevision(r *plan.Revision) *sessionv1.Revision {
	if r == nil {
		return nil
	}
	return &sessionv1.Revision{PlanId: r.PlanID, SourceCallId: r.SourceCallID, Entries: entries(r.Todos)}
}
