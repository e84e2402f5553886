package sessionevent

import (
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// PromptQueued is a prompt that waits behind a turn.
type PromptQueued struct{ PromptID, Text string }

func (p PromptQueued) encode() *sessionv1.Event {
	return event(KindPromptQueued, &sessionv1.EventData{PromptId: p.PromptID, Message: p.Text})
}

// TurnStarted opens a turn.
type TurnStarted struct{ PromptID string }

func (p TurnStarted) encode() *sessionv1.Event {
	return event(KindTurnStarted, &sessionv1.EventData{PromptId: p.PromptID})
}

// TurnEnded closes a turn, or a prompt that never started. Every prompt gets exactly one.
type TurnEnded struct {
	PromptID  string
	Cancelled bool
	// Failure is nil unless the turn failed.
	Failure *Failure
	// These are of the turn's own model requests, without those of its subagents and runs.
	Model    string
	Requests *sessionv1.RequestStats
	Usage    *agentv1.Usage
}

// Failure is an error that a transcript may show.
type Failure struct {
	Code    FailureCode
	Message string
}

func (f *Failure) Error() string { return f.Message }

// FailureCode says why a turn failed.
type FailureCode string

// The failure codes.
const (
	ModelUnavailable FailureCode = "model_unavailable"
	ModelFailed      FailureCode = "model_failed"
	Interrupted      FailureCode = "interrupted"
	InvalidSettings  FailureCode = "invalid_settings"
	PromptBlocked    FailureCode = "prompt_blocked"
	Internal         FailureCode = "internal"
)

const stopCancelled = "cancelled"

// StopReason is the Agent Client Protocol's word for how a turn that did not fail ended.
func (p TurnEnded) StopReason() string {
	if p.Cancelled {
		return stopCancelled
	}
	return "end_turn"
}

func (p TurnEnded) encode() *sessionv1.Event {
	data := &sessionv1.EventData{PromptId: p.PromptID, Model: p.Model, Requests: p.Requests, Usage: p.Usage}
	if p.Failure != nil {
		data.Code, data.Message = string(p.Failure.Code), plaintext.Valid(p.Failure.Message)
		return event(KindTurnFailed, data)
	}
	data.StopReason = p.StopReason()
	return event(KindTurnCompleted, data)
}

func decodeTurnEnd(e *sessionv1.Event) TurnEnded {
	data := e.GetData()
	ended := TurnEnded{
		PromptID: data.GetPromptId(), Cancelled: data.GetStopReason() == stopCancelled,
		Model: data.GetModel(), Requests: data.GetRequests(), Usage: data.GetUsage(),
	}
	if KindOf(e) == KindTurnFailed {
		ended.Failure = &Failure{Code: FailureCode(data.GetCode()), Message: data.GetMessage()}
	}
	return ended
}

// ModelWaiting says why the model has not answered yet: it is throttled, or failed and is tried again.
// It holds until the turn's next event.
type ModelWaiting struct{ Reason string }

func (p ModelWaiting) encode() *sessionv1.Event {
	return event(KindModelWaiting, &sessionv1.EventData{Message: plaintext.Valid(p.Reason)})
}

// UserMessage is a whole prompt.
type UserMessage struct{ Text string }

func (p UserMessage) encode() *sessionv1.Event {
	return update(KindUserMessage, &sessionv1.Update{Content: TextBlock(p.Text)})
}

// AgentText is text to append to the model's message.
type AgentText struct{ MessageID, Text string }

func (p AgentText) encode() *sessionv1.Event {
	return update(KindAgentText, &sessionv1.Update{MessageId: p.MessageID, Content: TextBlock(p.Text)})
}

// AgentThought is text to append to the model's reasoning.
type AgentThought struct{ MessageID, Text string }

func (p AgentThought) encode() *sessionv1.Event {
	return update(KindAgentThought, &sessionv1.Update{MessageId: p.MessageID, Content: TextBlock(p.Text)})
}

// MessageDiscarded says to drop a message's text, because its request is being retried.
type MessageDiscarded struct{ MessageID string }

func (p MessageDiscarded) encode() *sessionv1.Event {
	return update(KindMessageDiscarded, &sessionv1.Update{MessageId: p.MessageID})
}

// TaskNotification is one line on background work that has ended.
type TaskNotification struct{ TaskID, Summary string }

func (p TaskNotification) encode() *sessionv1.Event {
	return update(KindTaskNotification, &sessionv1.Update{Content: TextBlock(p.Summary), Meta: &sessionv1.Meta{TaskId: p.TaskID}})
}

// TextBlock is text as prompts and updates carry it.
func TextBlock(text string) *sessionv1.ContentBlock {
	return &sessionv1.ContentBlock{Type: "text", Text: plaintext.Valid(text)}
}
