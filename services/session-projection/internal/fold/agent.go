package fold

import (
	"cmp"

	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// agent is an `agent` call with the task that it started, or a descendant of that task.
type agent struct {
	id     string
	todoID string
	parent *agent
	task   *sessionv1.Task
	// changed: it is in its roster's list of changes.
	changed bool

	// From the transcript, which holds no descendants.
	callID, namedTask   string
	title, subagentType string
	callStatus          sessionevent.CallStatus
	failure             string
	callTime            float64
}

// absorb takes in what a tool call or its update says.
func (a *agent) absorb(call sessionevent.Call) {
	a.title = cmp.Or(call.Argument("description"), a.title, call.Title)
	a.subagentType = cmp.Or(call.Argument("subagent_type"), a.subagentType)
	a.callStatus = cmp.Or(call.Status, a.callStatus)
	a.namedTask = cmp.Or(call.TaskID, a.namedTask)
	if call.Status == sessionevent.CallFailed {
		a.failure = call.Result
	}
}

// status is the task's when there is one, and otherwise the call's.
func (a *agent) status() projectionv1.AgentStatus {
	if a.task == nil && a.callStatus == sessionevent.CallFailed && a.namedTask == "" {
		return projectionv1.AgentStatus_AGENT_STATUS_REFUSED
	}
	switch cmp.Or(a.task.GetStatus(), string(a.callStatus)) {
	case sessionevent.TaskRunning, string(sessionevent.CallInProgress):
		return projectionv1.AgentStatus_AGENT_STATUS_RUNNING
	case sessionevent.TaskPaused:
		return projectionv1.AgentStatus_AGENT_STATUS_PAUSED
	case sessionevent.TaskCompleted:
		return projectionv1.AgentStatus_AGENT_STATUS_COMPLETED
	case sessionevent.TaskFailed:
		return projectionv1.AgentStatus_AGENT_STATUS_FAILED
	case sessionevent.TaskCancelled:
		return projectionv1.AgentStatus_AGENT_STATUS_CANCELLED
	}
	return projectionv1.AgentStatus_AGENT_STATUS_PENDING
}

// troubled reports whether a real task failed or was cancelled.
func (a *agent) troubled() bool {
	return a.task.GetStatus() == sessionevent.TaskFailed || a.task.GetStatus() == sessionevent.TaskCancelled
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
