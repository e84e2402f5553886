package sessionevent

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// CommandCallPrefix starts the id of a call that the person's command made, and not the model.
const CommandCallPrefix = "command_"

// CallStatus is how far a tool call has got.
type CallStatus string

// The statuses of a call.
const (
	CallPending    CallStatus = "pending"
	CallInProgress CallStatus = "in_progress"
	CallCompleted  CallStatus = "completed"
	CallFailed     CallStatus = "failed"
)

// ToolKind groups tools, so that a client can pick an icon.
type ToolKind string

// The kinds of tool.
const (
	ToolRead       ToolKind = "read"
	ToolEdit       ToolKind = "edit"
	ToolSearch     ToolKind = "search"
	ToolExecute    ToolKind = "execute"
	ToolFetch      ToolKind = "fetch"
	ToolThink      ToolKind = "think"
	ToolSwitchMode ToolKind = "switch_mode"
	ToolOther      ToolKind = "other"
)

// Call is what one event says about a tool call. ID and Tool are always set, so that events can be filtered by tool.
type Call struct {
	ID, Tool string
	Status   CallStatus
	Title    string

	// Kind, Input and, for the agent tool, TodoID come with the start.
	Kind   ToolKind
	Input  *structpb.Value
	TodoID string

	// TaskID names the agent or the run that the call has launched.
	TaskID string

	// Result is the text that the model saw, and Output the tool's structured detail. They come with the end.
	Result string
	Output *structpb.Value
	// Refused means that the call never ran. AllowRule would allow it, if any rule would.
	Refused   bool
	AllowRule string
}

// CallStarted is a tool call as the model made it.
type CallStarted struct{ Call }

func (p CallStarted) encode() *sessionv1.Event { return update(KindCallStarted, p.asUpdate()) }

// CallUpdated is what has changed about a call.
type CallUpdated struct{ Call }

func (p CallUpdated) encode() *sessionv1.Event { return update(KindCallUpdated, p.asUpdate()) }

// Ended reports whether this is the last that will be said of the call.
func (c Call) Ended() bool { return c.Status == CallCompleted || c.Status == CallFailed }

// Argument is a string that the model gave the tool, or empty.
func (c Call) Argument(name string) string {
	return c.Input.GetStructValue().GetFields()[name].GetStringValue()
}

// Diff gives what an ended edit or write did. ok is false for any other call, and where the file may not be shown.
func (c Call) Diff() (diff tools.FileDiff, ok bool) {
	if c.Tool != rules.ToolEdit && c.Tool != rules.ToolWrite || c.Output == nil {
		return diff, false
	}
	encoded, err := c.Output.MarshalJSON()
	return diff, err == nil && json.Unmarshal(encoded, &diff) == nil
}

func (c Call) asUpdate() *sessionv1.Update {
	return &sessionv1.Update{
		ToolCallId: c.ID, Status: string(c.Status), Title: c.Title, Kind: string(c.Kind),
		RawInput: c.Input, RawOutput: c.Output, ToolContent: Content(c.Result),
		Meta: &sessionv1.Meta{ToolName: c.Tool, TaskId: c.TaskID, TodoId: c.TodoID, Refused: c.Refused, AllowRule: c.AllowRule},
	}
}

func decodeCall(u *sessionv1.Update) Call {
	meta := u.GetMeta()
	return Call{
		ID: u.GetToolCallId(), Tool: meta.GetToolName(), Status: CallStatus(u.GetStatus()), Title: u.GetTitle(),
		Kind: ToolKind(u.GetKind()), Input: u.GetRawInput(), TodoID: meta.GetTodoId(), TaskID: meta.GetTaskId(),
		Result: Text(u.GetToolContent()), Output: u.GetRawOutput(), Refused: meta.GetRefused(), AllowRule: meta.GetAllowRule(),
	}
}

// Content is text as a tool call carries it.
func Content(text string) []*sessionv1.ToolContent {
	if text == "" {
		return nil
	}
	return []*sessionv1.ToolContent{{Type: "content", Content: TextBlock(text)}}
}

// Text is the inverse of Content.
func Text(content []*sessionv1.ToolContent) string {
	parts := make([]string, len(content))
	for i, part := range content {
		parts[i] = part.GetContent().GetText()
	}
	return strings.Join(parts, "\n")
}
