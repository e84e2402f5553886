// Package sessionevent gives a session's events their Go types.
//
// On the wire and in the store an event is a sessionv1.Event, whose type is a string and whose
// data has the fields of every type. Here each kind has a payload of its own: New encodes one,
// and a type switch on Decode reads one. A new kind needs a constant, a payload and a case in Decode.
package sessionevent

import (
	"time"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Kind is an event's type or, for an update of the conversation, the update's.
type Kind string

// The kinds that are an event's type.
const (
	KindRequestOpened   Kind = "permission_request"
	KindRequestResolved Kind = "permission_resolved"
	KindModeChanged     Kind = "approval_mode_changed"
	KindModelChanged    Kind = "model_changed"
	KindPlanApproved    Kind = "plan_approved"
	KindPlanRejected    Kind = "plan_rejected"
	KindModelWaiting    Kind = "model_waiting"
	KindRenamed         Kind = "session_metadata_updated"
	KindArtifactChanged Kind = "artifact_changed"
	KindTaskChanged     Kind = "task_changed"
	KindPromptQueued    Kind = "prompt_queued"
	KindTurnStarted     Kind = "turn_started"
	KindTurnCompleted   Kind = "turn_complete"
	KindTurnFailed      Kind = "turn_error"
	KindWarning         Kind = "warning"
	KindIdle            Kind = "session_idle"
	KindClosed          Kind = "session_closed"
	KindReplayComplete  Kind = "replay_complete"
)

// The kinds that travel inside an event of the type session_update, in the shapes of the Agent Client Protocol.
const (
	KindUserMessage      Kind = "user_message_chunk"
	KindAgentText        Kind = "agent_message_chunk"
	KindAgentThought     Kind = "agent_thought_chunk"
	KindMessageDiscarded Kind = "message_discarded"
	KindTaskNotification Kind = "task_notification"
	KindCallStarted      Kind = "tool_call"
	KindCallUpdated      Kind = "tool_call_update"
	KindPlan             Kind = "plan"
	KindCurrentMode      Kind = "current_mode_update"
)

const updateType = "session_update"

// KindOf gives an event's kind without decoding its payload.
func KindOf(e *sessionv1.Event) Kind {
	if e.GetType() == updateType {
		return Kind(e.GetData().GetUpdate().GetSessionUpdate())
	}
	return Kind(e.GetType())
}

// Payload is what an event says.
type Payload interface{ encode() *sessionv1.Event }

// New makes an event that belongs to no turn. The transcript gives it its id and its time.
func New(p Payload) *sessionv1.Event { return p.encode() }

// InTurn makes an event of the turn that answers a prompt.
func InTurn(promptID string, p Payload) *sessionv1.Event {
	e := p.encode()
	e.PromptId = promptID
	return e
}

// Now is the time as events and tasks give it, in milliseconds since the epoch.
func Now() float64 { return float64(time.Now().UnixMilli()) }

func event(kind Kind, data *sessionv1.EventData) *sessionv1.Event {
	return &sessionv1.Event{Type: string(kind), Data: data}
}

func update(kind Kind, u *sessionv1.Update) *sessionv1.Event {
	u.SessionUpdate = string(kind)
	return event(updateType, &sessionv1.EventData{Update: u})
}

// Decode gives an event's payload, or nil for a kind that a later release added.
func Decode(e *sessionv1.Event) Payload {
	data := e.GetData()
	u := data.GetUpdate()
	switch KindOf(e) {
	case KindUserMessage:
		return UserMessage{Text: u.GetContent().GetText()}
	case KindAgentText:
		return AgentText{MessageID: u.GetMessageId(), Text: u.GetContent().GetText()}
	case KindAgentThought:
		return AgentThought{MessageID: u.GetMessageId(), Text: u.GetContent().GetText()}
	case KindMessageDiscarded:
		return MessageDiscarded{MessageID: u.GetMessageId()}
	case KindTaskNotification:
		return TaskNotification{TaskID: u.GetMeta().GetTaskId(), Summary: u.GetContent().GetText()}
	case KindCallStarted:
		return CallStarted{decodeCall(u)}
	case KindCallUpdated:
		return CallUpdated{decodeCall(u)}
	case KindPlan:
		return decodePlan(u)
	case KindCurrentMode:
		return CurrentMode{Mode: u.GetCurrentModeId()}
	case KindRequestOpened:
		return decodeRequest(data)
	case KindRequestResolved:
		return RequestResolved{RequestID: data.GetRequestId(), Outcome: data.GetOutcome(), Reason: data.GetMessage()}
	case KindModeChanged:
		return ModeChanged{Previous: data.GetPrevious(), Next: data.GetNext(), AfterPlan: data.GetPlanExecutionMode()}
	case KindModelChanged:
		return ModelChanged{Previous: data.GetPrevious(), Next: data.GetNext()}
	case KindPlanApproved:
		return PlanApproved{Revision: data.GetRevision()}
	case KindPlanRejected:
		return PlanRejected{Revision: data.GetRevision()}
	case KindModelWaiting:
		return ModelWaiting{Reason: data.GetMessage()}
	case KindRenamed:
		return Renamed{Name: data.GetDisplayName()}
	case KindArtifactChanged:
		return ArtifactChanged{Artifact: data.GetArtifact()}
	case KindTaskChanged:
		return TaskChanged{Task: data.GetTask()}
	case KindPromptQueued:
		return PromptQueued{PromptID: data.GetPromptId(), Text: data.GetMessage()}
	case KindTurnStarted:
		return TurnStarted{PromptID: data.GetPromptId()}
	case KindTurnCompleted, KindTurnFailed:
		return decodeTurnEnd(e)
	case KindWarning:
		return Warning{Text: data.GetMessage()}
	case KindIdle:
		return Idle{}
	case KindClosed:
		return Closed{}
	case KindReplayComplete:
		return ReplayComplete{}
	}
	return nil
}
