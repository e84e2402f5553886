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
	// refused: a person or a rule said no. beforeApproval: the plan was not approved yet, so no agent could start.
	refused, beforeApproval bool
	callTime                float64
}

// absorb takes in what a tool call or its update says.
func (a *agent) absorb(call sessionevent.Call) {
	a.title = cmp.Or(call.Argument("description"), a.title, call.Title)
	a.subagentType = cmp.Or(call.Argument("subagent_type"), a.subagentType)
	a.callStatus = cmp.Or(call.Status, a.callStatus)
	a.namedTask = cmp.Or(call.TaskID, a.namedTask)
	if call.Status == sessionevent.CallFailed {
		a.failure, a.refused = call.Result, call.Refused
	}
}

// status is the task's when there is one, and otherwise the call's.
func (a *agent) status() projectionv1.AgentStatus {
	if a.neverStarted() && (a.refused || a.beforeApproval) {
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

func (a *agent) neverStarted() bool {
	return a.task == nil && a.namedTask == "" && a.callStatus == sessionevent.CallFailed
}

// troubled reports whether the agent failed, could not start, or was cancelled.
func (a *agent) troubled() bool {
	status := a.status()
	return status == projectionv1.AgentStatus_AGENT_STATUS_FAILED || status == projectionv1.AgentStatus_AGENT_STATUS_CANCELLED
}

// sound reports whether the conversation launched the agent, and it is at work or has succeeded.
func (a *agent) sound() bool { return a.parent == nil && a.task != nil && !a.troubled() }

func (a *agent) problem() string {
	if a.task == nil {
		return a.failure
	}
	return a.task.GetError()
}

func (a *agent) startTime() float64 { return cmp.Or(a.task.GetStartTime(), a.callTime) }

// endTime is that of the start for an agent that never ran.
func (a *agent) endTime() float64 { return cmp.Or(a.task.GetEndTime(), a.startTime()) }

func (a *agent) describe(assigned bool) *projectionv1.Agent {
	described := &projectionv1.Agent{
		Id:           a.id,
		ToolCallId:   cmp.Or(a.callID, a.task.GetToolUseId()),
		Title:        cmp.Or(a.title, a.task.GetDescription(), a.task.GetLabel()),
		SubagentType: cmp.Or(a.task.GetSubagentType(), a.subagentType),
		Status:       a.status(),
		Error:        a.problem(),
		StartTime:    a.startTime(),
		Task:         a.task,
	}
	if a.parent != nil {
		described.ParentId = a.parent.id
	}
	if assigned {
		described.StepId = a.todoID
	}
	return described
}
