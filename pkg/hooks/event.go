package hooks

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const claudeCode = configv1.Dialect_DIALECT_CLAUDE_CODE

// Event is something that happened, or is about to.
type Event struct {
	Name string

	// Call and Action are set for the events of a tool, and Result once it has run.
	Call   *agentv1.ToolCall
	Action *agentv1.Action
	Result tools.Result

	// Text is the user's prompt, or at a stop the agent's answer.
	Text string
	// Source is how a session started: startup or resume.
	Source string
	// Continued says that a stop hook has sent the agent back to work already.
	Continued bool
}

// subjects gives the names that a matcher is tried on, or nil for an event that has no matchers.
func (e Event) subjects(dialect configv1.Dialect, agentType string) []string {
	switch {
	case e.Call.GetName() == rules.ToolAgent && dialect == claudeCode:
		return []string{"Agent", "Task"} // Task is its earlier name
	case e.Call != nil:
		return []string{toolName(dialect, e.Call.Name)}
	case e.Name == SessionStart:
		return []string{e.Source}
	case e.Name == SubagentStart, e.Name == SubagentStop:
		return []string{agentType}
	}
	return nil
}

// input is the JSON that a hook reads on stdin.
func (s *Set) input(h *configv1.Hook, caller Caller, e Event, transcriptPath string) string {
	input := map[string]any{
		"hook_event_name": e.Name, "session_id": caller.SessionID, "cwd": cmp.Or(e.Action.GetDirectory(), caller.Env.Root),
		"permission_mode": modeName(h.Dialect, caller.Env.Policy.Mode()), "transcript_path": transcriptPath,
	}
	if h.Dialect != claudeCode {
		input["timestamp"] = timestamp(time.Now())
		if e.Call != nil {
			input["tool_call_id"] = e.Call.Id
		}
	}
	if s.agentType != "" {
		input["agent_id"], input["agent_type"] = caller.AgentID, s.agentType
	}
	if e.Call != nil {
		input["tool_name"], input["tool_use_id"] = toolName(h.Dialect, e.Call.Name), e.Call.Id
		input["tool_input"] = toolInput(h.Dialect, e)
	}
	switch e.Name {
	case PostToolUse:
		input["tool_response"] = toolResponse(h.Dialect, e)
	case PostToolUseFailure:
		input["error"], input["is_interrupt"] = e.Result.Text, false
	case SessionStart:
		input["source"] = e.Source
	case UserPromptSubmit:
		input["prompt"] = e.Text
	case SubagentStop:
		input["agent_transcript_path"] = transcriptPath
		fallthrough
	case Stop:
		input["last_assistant_message"], input["stop_hook_active"] = e.Text, e.Continued
	}
	return plaintext.JSON(input) + "\n"
}

func modeName(dialect configv1.Dialect, mode string) string {
	switch {
	case dialect != claudeCode:
		return strings.ReplaceAll(mode, "-", "_")
	case mode == rules.ModeAutoEdit:
		return "acceptEdits"
	case mode == rules.ModeYolo:
		return "bypassPermissions"
	}
	return mode
}

// toolName spells a tool as the hook's product does. Skein's own names are Qwen Code's.
func toolName(dialect configv1.Dialect, name string) string {
	if dialect != claudeCode || strings.HasPrefix(name, rules.MCPPrefix) {
		return name
	}
	switch name {
	case rules.ToolShell:
		return "Bash"
	case rules.ToolRead:
		return "Read"
	case rules.ToolWrite:
		return "Write"
	case rules.ToolGrep:
		return "Grep"
	}
	// The rest differ only in style: web_fetch is WebFetch.
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' }) {
		joined.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return joined.String()
}

// filePath is the absolute path of the file that a file tool works on, or "" for another tool.
func (e Event) filePath() string {
	isFileTool := e.Call.Name == rules.ToolRead || e.Call.Name == rules.ToolWrite || e.Call.Name == rules.ToolEdit
	if paths := e.Action.GetPaths(); isFileTool && len(paths) > 0 {
		return paths[0]
	}
	return ""
}

// toolInput takes the path and the command from the action, so that a guard judges what would really be used.
func toolInput(dialect configv1.Dialect, e Event) map[string]json.RawMessage {
	input, _ := tools.Arguments(e.Call.ArgumentsJson) // the tool has accepted them
	if path := e.filePath(); path != "" {
		input["file_path"] = json.RawMessage(plaintext.Quote(path))
	}
	if e.Call.Name == rules.ToolShell {
		input["command"] = json.RawMessage(plaintext.Quote(e.Action.GetCommand()))
		if dialect == claudeCode {
			rename(input, "is_background", "run_in_background")
		}
	}
	return input
}

// arguments turns the input that a hook changed back into the tool's own.
func (e Event) arguments(updated map[string]json.RawMessage) string {
	if e.Call.GetName() == rules.ToolShell {
		rename(updated, "run_in_background", "is_background")
		// Claude Code's tool has no such field, so a hook that was written for it would lose the folder.
		if original, _ := tools.Arguments(e.Call.ArgumentsJson); original["directory"] != nil && updated["directory"] == nil {
			updated["directory"] = original["directory"]
		}
	}
	return plaintext.JSON(updated)
}

func rename(members map[string]json.RawMessage, from, to string) {
	if value, ok := members[from]; ok {
		members[to] = value
		delete(members, from)
	}
}

func toolResponse(dialect configv1.Dialect, e Event) any {
	text := e.Result.Text
	switch {
	case dialect != claudeCode:
		return map[string]any{"llmContent": text, "returnDisplay": text}
	case e.Call.Name == rules.ToolShell:
		return map[string]any{"stdout": text, "stderr": "", "interrupted": false}
	case e.Call.Name == rules.ToolRead:
		return map[string]any{"type": "text", "file": map[string]any{"filePath": e.filePath(), "content": text}}
	case e.filePath() != "":
		return map[string]any{"filePath": e.filePath(), "success": true}
	case strings.HasPrefix(e.Call.Name, rules.MCPPrefix):
		return []any{map[string]any{"type": "text", "text": text}}
	}
	return map[string]any{"content": text}
}
