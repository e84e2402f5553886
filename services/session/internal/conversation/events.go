package conversation

import (
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/plan"
)

// maxRawDepth keeps a tool's input well inside the nesting that protobuf decodes.
const maxRawDepth = 32

func event(kind string, data *sessionv1.EventData) *sessionv1.Event {
	return &sessionv1.Event{Type: kind, Data: data}
}

func inTurn(promptID string, e *sessionv1.Event) *sessionv1.Event {
	e.PromptId = promptID
	return e
}

func update(u *sessionv1.Update) *sessionv1.Event {
	return event("session_update", &sessionv1.EventData{Update: u})
}

func textUpdate(kind, messageID, text string) *sessionv1.Event {
	return update(&sessionv1.Update{SessionUpdate: kind, MessageId: messageID, Content: textBlock(text)})
}

func warning(text string) *sessionv1.Event {
	return event("warning", &sessionv1.EventData{Message: plaintext.Valid(text)})
}

func textBlock(text string) *sessionv1.ContentBlock {
	return &sessionv1.ContentBlock{Type: "text", Text: plaintext.Valid(text)}
}

func toolContent(text string) []*sessionv1.ToolContent {
	if text == "" {
		return nil
	}
	return []*sessionv1.ToolContent{{Type: "content", Content: textBlock(text)}}
}

// callUpdate starts every update of a call, so that each names its tool and can be filtered by it.
func callUpdate(id, tool, status string) *sessionv1.Update {
	return &sessionv1.Update{SessionUpdate: "tool_call_update", ToolCallId: id, Status: status, Meta: &sessionv1.Meta{ToolName: tool}}
}

func callBegan(call *agentv1.ToolCall) *sessionv1.Event {
	u := callUpdate(call.Id, call.Name, "pending")
	u.SessionUpdate, u.Title, u.Kind, u.RawInput = "tool_call", call.Name, toolKind(call.Name), rawValue(call.ArgumentsJson)
	if call.Name == rules.ToolAgent {
		var args agentArgs
		_ = json.Unmarshal([]byte(call.ArgumentsJson), &args) // the tool reports bad arguments
		u.Meta.TodoId = string(args.TodoID)
	}
	return update(u)
}

func callEnded(result *agentv1.Message) *sessionv1.Event {
	u := callUpdate(result.ToolCallId, result.ToolName, "completed")
	u.ToolContent, u.RawOutput = toolContent(result.Text), rawValue(result.DetailJson)
	if result.IsError || result.Refusal != nil {
		u.Status, u.Meta.Refused, u.Meta.AllowRule = "failed", result.Refusal != nil, result.Refusal.GetAllowRule()
	}
	return update(u)
}

func callCutOff(id, tool string, cause error) *sessionv1.Event {
	return callEnded(&agentv1.Message{ToolCallId: id, ToolName: tool, IsError: true, Text: "This call did not finish: " + cause.Error() + "."})
}

func callLaunched(id, tool, taskID string) *sessionv1.Event {
	u := callUpdate(id, tool, "in_progress")
	u.Meta.TaskId = taskID
	return update(u)
}

func toolKind(name string) string {
	switch name {
	case rules.ToolRead:
		return "read"
	case rules.ToolWrite, rules.ToolEdit:
		return "edit"
	case rules.ToolGlob, rules.ToolGrep:
		return "search"
	case rules.ToolShell:
		return "execute"
	case rules.ToolFetch:
		return "fetch"
	case "todo_write":
		return "think"
	case "enter_plan_mode", "exit_plan_mode":
		return "switch_mode"
	}
	return "other"
}

// rawValue falls back on the text itself for what is not JSON, or is nested too deeply.
func rawValue(text string) *structpb.Value {
	if text == "" {
		return nil
	}
	var decoded any
	if json.Unmarshal([]byte(text), &decoded) == nil && within(decoded, maxRawDepth) {
		if value, err := structpb.NewValue(decoded); err == nil {
			return value
		}
	}
	return structpb.NewStringValue(plaintext.Valid(text))
}

func within(value any, depth int) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if depth == 0 || !within(item, depth-1) {
				return false
			}
		}
	case map[string]any:
		for _, item := range value {
			if depth == 0 || !within(item, depth-1) {
				return false
			}
		}
	}
	return true
}

func planEntries(todos plan.Todos) []*sessionv1.PlanEntry {
	entries := make([]*sessionv1.PlanEntry, len(todos))
	for i, todo := range todos {
		entries[i] = &sessionv1.PlanEntry{
			Content: todo.Content, Status: todo.Status, Priority: "medium",
			Meta: &sessionv1.PlanEntryMeta{QwenTodo: &sessionv1.TodoRef{Id: todo.ID, BlockedBy: todo.BlockedBy}},
		}
	}
	return entries
}

func revisionOf(r *plan.Revision) *sessionv1.Revision {
	if r == nil {
		return nil
	}
	return &sessionv1.Revision{PlanId: r.PlanID, SourceCallId: r.SourceCallID, Entries: planEntries(r.Todos)}
}

// Now is the time as events give it.
func Now() float64 { return float64(time.Now().UnixMilli()) }
