package fold

import (
	"cmp"
	"strings"

	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// agent is an `agent` call with the task that it started, or a descendant of that task.
type agent struct {
	id     string
	todoID string
	parent *agent
	task   *sessionv1.Task
	// changed: it is in its crew's list of changes.
	changed bool

	// From the transcript, which holds no descendants.
	callID, namedTask   string
	title, subagentType string
	callStatus, failure string
	callTime            float64
}

// absorb takes in what a tool call or its update says.
func (a *agent) absorb(update *sessionv1.Update) {
	input := update.GetRawInput().GetStructValue().GetFields()
	a.title = cmp.Or(input["description"].GetStringValue(), a.title, update.GetTitle())
	a.subagentType = cmp.Or(input["subagent_type"].GetStringValue(), a.subagentType)
	a.callStatus = cmp.Or(update.GetStatus(), a.callStatus)
	a.namedTask = cmp.Or(update.GetMeta().GetTaskId(), a.namedTask)
	if update.GetStatus() == "failed" {
		var text []string
		for _, part := range update.GetToolContent() {
			text = append(text, part.GetContent().GetText())
		}
		a.failure = strings.Join(text, "\n")
	}
}

// status is the task's when there is one, and otherwise the call's.
func (a *agent) status() projectionv1.AgentStatus {
	if a.task == nil && a.callStatus == "failed" && a.namedTask == "" {
		return projectionv1.AgentStatus_AGENT_STATUS_REFUSED
	}
	switch cmp.Or(a.task.GetStatus(), a.callStatus) {
	case "running", "in_progress":
		return projectionv1.AgentStatus_AGENT_STATUS_RUNNING
	case "paused":
		return projectionv1.AgentStatus_AGENT_STATUS_PAUSED
	case "completed":
		return projectionv1.AgentStatus_AGENT_STATUS_COMPLETED
	case "failed":
		return projectionv1.AgentStatus_AGENT_STATUS_FAILED
	case "cancelled":
		return projectionv1.AgentStatus_AGENT_STATUS_CANCELLED
	}
	return projectionv1.AgentStatus_AGENT_STATUS_PENDING
}

// troubled reports whether a real task failed or was cancelled.
func (a *agent) troubled() bool {
	return a.task.GetStatus() == "failed" || a.task.GetStatus() == "cancelled"
}

// startedAfter orders by id too, so that the order in which news came makes no difference.
func (a *agent) startedAfter(other *agent) bool {
	return other == nil || cmp.Or(cmp.Compare(a.task.GetStartTime(), other.task.GetStartTime()), cmp.Compare(a.id, other.id)) > 0
}

func (a *agent) describe(assigned bool) *projectionv1.Agent {
	described := &projectionv1.Agent{
		Id:           a.id,
		ToolCallId:   cmp.Or(a.callID, a.task.GetToolUseId()),
		Title:        cmp.Or(a.title, a.task.GetDescription(), a.task.GetLabel()),
		SubagentType: cmp.Or(a.task.GetSubagentType(), a.subagentType),
		Status:       a.status(),
		Error:        a.task.GetError(),
		StartTime:    cmp.Or(a.task.GetStartTime(), a.callTime),
		Task:         a.task,
	}
	if a.task == nil {
		described.Error = a.failure
	}
	if a.parent != nil {
		described.ParentId = a.parent.id
	}
	if assigned {
		described.StepId = a.todoID
	}
	return described
}
