// Package calls turns tool calls and their results into what clients see, and helps to write the session's own tools.
package calls

import (
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/plan"
)

// maxRawDepth keeps a tool's input well inside the nesting that protobuf decodes.
const maxRawDepth = 32

// The names of the tools that plan.
const (
	ToolTodoWrite = "todo_write"
	ToolEnterPlan = "enter_plan_mode"
	ToolExitPlan  = "exit_plan_mode"
)

// Started shows a call as the model made it.
func Started(call *agentv1.ToolCall) sessionevent.CallStarted {
	started := sessionevent.Call{
		ID: call.Id, Tool: call.Name, Status: sessionevent.CallPending,
		Title: call.Name, Kind: kindOf(call.Name), Input: RawValue(call.ArgumentsJson),
	}
	if call.Name == rules.ToolAgent {
		var args struct {
			TodoID plan.GivenID `json:"todo_id"`
		}
		_ = json.Unmarshal([]byte(call.ArgumentsJson), &args) // the tool reports bad arguments
		started.TodoID = string(args.TodoID)
	}
	return sessionevent.CallStarted{Call: started}
}

// Decided shows what a call would do, once it is known whether it may: it is then in progress, or still pending.
func Decided(call *agentv1.ToolCall, action *agentv1.Action, status sessionevent.CallStatus) sessionevent.CallUpdated {
	title := plaintext.Valid(action.Summary)
	return sessionevent.CallUpdated{Call: sessionevent.Call{ID: call.Id, Tool: call.Name, Status: status, Title: title}}
}

// Launched names the agent or the run that a call has started.
func Launched(id, tool, taskID string) sessionevent.CallUpdated {
	return sessionevent.CallUpdated{Call: sessionevent.Call{ID: id, Tool: tool, Status: sessionevent.CallInProgress, TaskID: taskID}}
}

// Ended shows a call's result.
func Ended(result *agentv1.Message) sessionevent.CallUpdated {
	ended := sessionevent.Call{
		ID: result.ToolCallId, Tool: result.ToolName, Status: sessionevent.CallCompleted,
		Result: result.Text, Output: RawValue(result.DetailJson),
	}
	if result.IsError || result.Refusal != nil {
		ended.Status, ended.Refused, ended.AllowRule = sessionevent.CallFailed, result.Refusal != nil, result.Refusal.GetAllowRule()
	}
	return sessionevent.CallUpdated{Call: ended}
}

// CutOff ends a call that will get no result.
func CutOff(id, tool string, cause error) sessionevent.CallUpdated {
	return Ended(&agentv1.Message{ToolCallId: id, ToolName: tool, IsError: true, Text: "This call did not finish: " + cause.Error() + "."})
}

// Asked shows an action in a request for approval.
func Asked(id string, action *agentv1.Action) *sessionv1.ToolCall {
	return &sessionv1.ToolCall{
		ToolCallId: id, Status: string(sessionevent.CallPending), Title: plaintext.Valid(action.Summary), Kind: string(kindOf(action.Tool)),
		Content: sessionevent.Content(action.Detail), Meta: &sessionv1.Meta{ToolName: action.Tool},
	}
}

func kindOf(tool string) sessionevent.ToolKind {
	switch tool {
	case rules.ToolRead:
		return sessionevent.ToolRead
	case rules.ToolWrite, rules.ToolEdit:
		return sessionevent.ToolEdit
	case rules.ToolGlob, rules.ToolGrep:
		return sessionevent.ToolSearch
	case rules.ToolShell:
		return sessionevent.ToolExecute
	case rules.ToolFetch:
		return sessionevent.ToolFetch
	case ToolTodoWrite:
		return sessionevent.ToolThink
	case ToolEnterPlan, ToolExitPlan:
		return sessionevent.ToolSwitchMode
	}
	return sessionevent.ToolOther
}

// RawValue gives JSON as a protobuf value. What is not JSON, or is nested too deeply, stays text.
func RawValue(text string) *structpb.Value {
	if text == "" {
		return nil
	}
	var decoded any
	if json.Unmarshal([]byte(text), &decoded) == nil && nestedWithin(decoded, maxRawDepth) {
		if value, err := structpb.NewValue(decoded); err == nil {
			return value
		}
	}
	return structpb.NewStringValue(plaintext.Valid(text))
}

func nestedWithin(value any, depth int) bool {
	var items []any
	switch value := value.(type) {
	case []any:
		items = value
	case map[string]any:
		items = slices.Collect(maps.Values(value))
	}
	return !slices.ContainsFunc(items, func(item any) bool { return depth == 0 || !nestedWithin(item, depth-1) })
}
