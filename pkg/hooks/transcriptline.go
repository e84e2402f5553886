package hooks

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

type object = map[string]any

// transcriptLine gives the message at a position as a line of the product's own transcripts.
func transcriptLine(dialect configv1.Dialect, caller Caller, isSubagent bool, position int, m *agentv1.Message) object {
	line := qwenCodeLine
	if dialect == claudeCode {
		line = claudeCodeLine
	}
	fields := line(m, lineID(caller, position))
	fields["uuid"], fields["parentUuid"] = lineID(caller, position), nil
	if position > 0 {
		fields["parentUuid"] = lineID(caller, position-1)
	}
	fields["sessionId"], fields["cwd"], fields["timestamp"] = caller.SessionID, caller.Env.Root, timestamp(m.GetTime().AsTime())
	if fields["isSidechain"] = isSubagent; isSubagent {
		fields["agentId"] = caller.AgentID
	}
	return fields
}

// lineID has the form of a UUID, and is the same when the file is written again.
func lineID(caller Caller, position int) string {
	sum := sha256.Sum256(fmt.Appendln(nil, caller.SessionID, caller.AgentID, position))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// claudeCodeLine holds a message of Anthropic's Messages API.
func claudeCodeLine(m *agentv1.Message, id string) object {
	user := func(content any) object {
		return object{"type": "user", "message": object{"role": "user", "content": content}}
	}
	switch m.Role {
	case agentv1.Role_ROLE_USER:
		return user(m.Text)
	case agentv1.Role_ROLE_TOOL:
		return user([]object{{"type": "tool_result", "tool_use_id": m.ToolCallId, "content": m.Text, "is_error": m.IsError}})
	case agentv1.Role_ROLE_ASSISTANT:
	default:
		note := user(m.Text)
		note["isMeta"] = true
		return note
	}
	content, stopReason := []object{}, "end_turn"
	if m.Text != "" {
		content = append(content, object{"type": "text", "text": m.Text})
	}
	for _, call := range m.ToolCalls {
		input := callArguments(call)
		if call.Name == rules.ToolShell {
			rename(input, "is_background", "run_in_background")
		}
		content = append(content, object{"type": "tool_use", "id": call.Id, "name": toolName(claudeCode, call.Name), "input": input})
		stopReason = "tool_use"
	}
	used := m.GetUsage()
	return object{"type": "assistant", "message": object{
		"id": id, "type": "message", "role": "assistant", "model": m.Model, "content": content, "stop_reason": stopReason,
		"usage": object{
			"input_tokens": used.GetInputTokens() - used.GetCachedTokens(), "output_tokens": used.GetOutputTokens(),
			"cache_read_input_tokens": used.GetCachedTokens(), "cache_creation_input_tokens": 0,
		},
	}}
}

// qwenCodeLine holds a message in parts, as Google's Gemini API has them.
func qwenCodeLine(m *agentv1.Message, _ string) object {
	line := func(kind, role string, parts ...object) object {
		return object{"type": kind, "message": object{"role": role, "parts": parts}}
	}
	switch m.Role {
	case agentv1.Role_ROLE_TOOL:
		response, status := object{"output": m.Text}, "success"
		if m.IsError {
			response, status = object{"error": m.Text}, "error"
		}
		result := line("tool_result", "user", object{
			"functionResponse": object{"id": m.ToolCallId, "name": m.ToolName, "response": response},
		})
		result["toolCallResult"] = object{"callId": m.ToolCallId, "status": status}
		return result
	case agentv1.Role_ROLE_ASSISTANT:
	default:
		return line("user", "user", object{"text": m.Text})
	}
	parts := []object{}
	if m.Text != "" {
		parts = append(parts, object{"text": m.Text})
	}
	for _, call := range m.ToolCalls {
		parts = append(parts, object{"functionCall": object{"id": call.Id, "name": call.Name, "args": callArguments(call)}})
	}
	turn, used := line("assistant", "model", parts...), m.GetUsage()
	turn["model"], turn["usageMetadata"] = m.Model, object{
		"promptTokenCount": used.GetInputTokens(), "cachedContentTokenCount": used.GetCachedTokens(),
		"candidatesTokenCount": used.GetOutputTokens(), "totalTokenCount": used.GetInputTokens() + used.GetOutputTokens(),
	}
	return turn
}

// callArguments is empty for arguments that are not a JSON object.
func callArguments(call *agentv1.ToolCall) map[string]json.RawMessage {
	if arguments, err := tools.Arguments(call.ArgumentsJson); err == nil && arguments != nil {
		return arguments
	}
	return map[string]json.RawMessage{}
}
