package rules

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// The names of the tools that rules know by more than their name.
const (
	ToolRead     = "read_file"
	ToolWrite    = "write_file"
	ToolEdit     = "edit"
	ToolGlob     = "glob"
	ToolGrep     = "grep_search"
	ToolShell    = "run_shell_command"
	ToolFetch    = "web_fetch"
	ToolSearch   = "web_search"
	ToolSkill    = "skill"
	ToolAgent    = "agent"
	ToolWorkflow = "workflow"
)

// MCPPrefix starts the name of every MCP tool: mcp__server__tool.
const MCPPrefix = "mcp__"

// CanonicalTool gives Skein's name for a tool named as Qwen Code or Claude Code would, in any letter
// case. known is also true for their tools that Skein lacks.
func CanonicalTool(name string) (canonical string, known bool) {
	if strings.HasPrefix(name, MCPPrefix) {
		return name, true
	}
	switch folded := strings.ToLower(strings.ReplaceAll(name, "_", "")); folded {
	case "read", "readfile", "readmanyfiles", "notebookread":
		return ToolRead, true
	case "write", "writefile":
		return ToolWrite, true
	case "edit", "editfile", "multiedit", "replace":
		return ToolEdit, true
	case "glob", "findfiles", "ls", "listfiles", "listdirectory":
		return ToolGlob, true
	case "grep", "grepsearch", "searchfiles", "searchfilecontent":
		return ToolGrep, true
	case "bash", "shell", "runshellcommand":
		return ToolShell, true
	case "webfetch":
		return ToolFetch, true
	case "websearch":
		return ToolSearch, true
	case "toolsearch":
		return "tool_search", true
	case "agent", "task":
		return ToolAgent, true
	case "todowrite", "todolist":
		return "todo_write", true
	case "enterplanmode":
		return "enter_plan_mode", true
	case "exitplanmode":
		return "exit_plan_mode", true
	case "structuredoutput":
		return "structured_output", true
	case ToolSkill, ToolWorkflow, "notebookedit", "askuserquestion", "lsp", "monitor", "sendmessage", "savememory",
		"bashoutput", "killshell", "killbash", "slashcommand", "taskcreate", "taskget", "tasklist", "taskoutput",
		"taskstop", "taskupdate", "enterworktree", "exitworktree", "croncreate", "crondelete", "cronlist":
		return folded, true
	}
	return name, false
}

// NamesTool reports whether a canonical name stands for the tool. For MCP tools it may be a whole
// server (mcp__server), or hold a `*`.
func NamesTool(name, tool string) bool {
	if server, ok := strings.CutPrefix(name, MCPPrefix); ok {
		name = MCPName(name)
		return wildcard(name, tool) || !strings.Contains(server, "__") && wildcard(name+"__*", tool)
	}
	return name == tool || name == "*"
}

// MCPName fits a tool's name to what model providers accept, in characters and in length. A
// pattern keeps its `*`.
func MCPName(name string) string {
	const longest = 64
	name = strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || r == '-' || r == '*' {
			return r
		}
		return '_'
	}, name)
	if len(name) > longest && !strings.Contains(name, "*") {
		return fmt.Sprintf("%s_%08x", name[:longest-9], crc32.ChecksumIEEE([]byte(name)))
	}
	return name
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// isPlain reports whether text is letters, digits and the given punctuation, and so can go into a
// suggested rule without changing that rule's meaning.
func isPlain(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune(punctuation, r)
	})
}

// wildcard matches text against a pattern in which `*` is any run of characters.
func wildcard(pattern, text string) bool {
	part, pattern, more := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, part)
	if !ok || !more {
		return ok && text == ""
	}
	for {
		if part, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
}

func wildcardFold(pattern, text string) bool {
	return text != "" && wildcard(strings.ToLower(pattern), strings.ToLower(text))
}
