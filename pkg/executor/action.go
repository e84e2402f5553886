package executor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	kindRead     = agentv1.ActionKind_ACTION_KIND_READ
	kindEdit     = agentv1.ActionKind_ACTION_KIND_EDIT
	kindCommand  = agentv1.ActionKind_ACTION_KIND_COMMAND
	kindFetch    = agentv1.ActionKind_ACTION_KIND_FETCH
	kindMCP      = agentv1.ActionKind_ACTION_KIND_MCP
	kindInternal = agentv1.ActionKind_ACTION_KIND_INTERNAL
	// kindOther is also for a command, an edit or a fetch whose operand the program does not give.
	kindOther = agentv1.ActionKind_ACTION_KIND_OTHER
)

// description is what a program has said of a tool call so far. Each update replaces the fields that it has.
type description struct {
	// name is the program's own for the tool, which only some give.
	name, kind, title, status         string
	input, output, content, locations gjson.Result
}

func (d *description) update(fields gjson.Result) {
	d.name = cmp.Or(first(fields, "_meta.claudeCode.toolName", "_meta.toolName", "name"), d.name)
	if mcp := fields.Get("_meta.gemini-cli.mcp"); mcp.Exists() {
		d.name = mcpName(mcp.Get("server_name").String(), mcp.Get("tool_name").String())
	}
	for field, text := range map[string]*string{"kind": &d.kind, "title": &d.title, "status": &d.status} {
		*text = cmp.Or(first(fields, field), *text)
	}
	values := map[string]*gjson.Result{"rawInput": &d.input, "rawOutput": &d.output, "content": &d.content, "locations": &d.locations}
	for field, value := range values {
		if given := fields.Get(field); given.Type != gjson.Null {
			*value = given
		}
	}
}

// first gives the first of some fields that holds text.
func first(value gjson.Result, fields ...string) string {
	for _, field := range fields {
		if found := value.Get(field); found.Type == gjson.String && found.Str != "" {
			return plaintext.Valid(found.Str)
		}
	}
	return ""
}

func mcpName(server, tool string) string {
	return rules.MCPName(rules.MCPPrefix + server + "__" + tool)
}

// actionOf puts a tool call in the terms of Skein's rules. Most programs pass on their model's arguments as the input,
// with any that the tool ignores. So an argument never changes the kind of call: an edit with a "command" is still an edit.
func (s *spec) actionOf(d *description) *agentv1.Action {
	tool, _ := rules.CanonicalTool(d.name)
	describesInput := s.program.Name == programs.Codex
	isNameless := d.name == "" && (describesInput || d.kind == "" || d.kind == "other")
	if server := first(d.input, "server", "server_name"); isNameless && server != "" {
		tool = mcpName(server, first(d.input, "tool", "tool_name"))
	}
	root := s.env.Root
	action := &agentv1.Action{Tool: tool, Kind: kindOther, Root: root, Summary: tools.Summary(d.title), Limits: s.role.Limits}
	switch {
	case strings.HasPrefix(tool, rules.MCPPrefix):
		action.Kind, action.Detail = kindMCP, tools.Detail(d.input.Raw)
	// Codex gives a command the kind of what it does, such as "read".
	case d.kind == "execute", describesInput && d.input.Get("command").IsArray():
		action.Tool = rules.ToolShell
		if action.Command = s.commandOf(d); action.Command != "" {
			action.Kind, action.Summary, action.Detail = kindCommand, tools.Summary(action.Command), tools.Detail(action.Command)
			action.Directory = fspath.Abs(root, cmp.Or(first(d.input, s.directoryFields()...), "."))
			// Whoever approves must see where it runs.
			if fspath.Real(action.Directory) != fspath.Real(root) {
				action.Detail = tools.Detail("In " + action.Directory + "\n" + action.Command)
			}
		}
	case d.kind == "edit", d.kind == "delete", d.kind == "move", tool == "notebookedit":
		createsFile := d.name == "" && d.content.Get(`#(type=="diff").path`).Exists() && first(d.content, `#(type=="diff").oldText`) == ""
		if action.Tool = rules.ToolEdit; tool == rules.ToolWrite || createsFile {
			action.Tool = rules.ToolWrite
		}
		if action.Paths = d.paths(root); len(action.Paths) > 0 {
			action.Kind, action.Summary, action.Detail = kindEdit, showPaths(root, action.Paths), tools.Detail(d.changes())
		}
	case tool == rules.ToolSearch, d.kind == "fetch" && tool != rules.ToolFetch && d.hasOnlyQuery():
		action.Tool = rules.ToolSearch
	case d.kind == "fetch", tool == rules.ToolFetch:
		if action.Tool, action.Url = rules.ToolFetch, first(d.input, "url"); action.Url != "" {
			action.Kind, action.Summary, action.Detail = kindFetch, tools.Summary(action.Url), tools.Detail(action.Url)
		}
	case tool == rules.ToolSkill:
		action.Kind, action.Name = kindInternal, first(d.input, "skill")
	case tool == rules.ToolAgent:
		action.Kind, action.Name = kindInternal, first(d.input, "subagent_type")
	case d.kind == "read", d.kind == "search":
		if tool != rules.ToolGlob && tool != rules.ToolGrep {
			action.Tool = map[string]string{"read": rules.ToolRead, "search": rules.ToolGrep}[d.kind]
		}
		if action.Kind, action.Paths = kindRead, d.paths(root); len(action.Paths) == 0 {
			action.Paths = []string{root}
		} else if action.Tool == rules.ToolRead {
			action.Summary = showPaths(root, action.Paths)
		}
	case d.kind == "think", d.kind == "switch_mode":
		action.Kind, action.Tool = kindInternal, cmp.Or(tool, d.kind)
	default:
		action.Tool, action.Detail = cmp.Or(tool, "other"), tools.Detail(d.input.Raw)
	}
	return action
}

func (d *description) hasOnlyQuery() bool {
	return first(d.input, "url") == "" && first(d.input, "query") != ""
}

// directoryFields are the arguments that may say where a command runs.
func (s *spec) directoryFields() []string {
	switch s.program.Name {
	case programs.Claude:
		return nil
	case programs.Qwen:
		return []string{"directory"}
	}
	return []string{"cwd", "directory", "workdir", "dir_path"}
}

func (s *spec) commandOf(d *description) string {
	words := d.input.Get("command").Array()
	switch {
	case !d.input.Exists() && s.program.Name == programs.Gemini:
		return d.title
	case !d.input.Get("command").IsArray():
		return first(d.input, "command", "cmd")
	case len(words) == 3 && slices.Contains([]string{"-c", "-lc"}, words[1].Str) && isSystemShell(words[0].Str):
		return plaintext.Valid(words[2].Str)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word.String(), syntax.LangBash); err != nil {
			return ""
		}
	}
	return strings.Join(quoted, " ")
}

// isSystemShell is false for ./bash, which may be any program.
func isSystemShell(path string) bool {
	for _, dir := range []string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", ""} {
		if name, ok := strings.CutPrefix(path, dir); ok {
			return slices.Contains([]string{"bash", "zsh", "sh"}, name)
		}
	}
	return false
}

// paths gathers the files from every place where a program may name them.
func (d *description) paths(root string) (paths []string) {
	named := slices.Concat(
		d.locations.Get("#.path").Array(), d.content.Get(`#(type=="diff")#.path`).Array(),
		gjson.GetMany(d.input.Raw, "file_path", "path", "notebook_path", "absolute_path"),
		d.input.Get("changes|@values|#.move_path").Array(),
	)
	for _, path := range named {
		if path.Str != "" {
			paths = append(paths, fspath.Abs(root, plaintext.Valid(path.Str)))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func showPaths(root string, paths []string) string {
	shown := slices.Clone(paths)
	for i, path := range paths {
		if relative, ok := fspath.Within(root, path); ok {
			shown[i] = relative
		}
	}
	return tools.Summary(strings.Join(shown, ", "))
}

// changes shows an edit to the person who is asked about it.
func (d *description) changes() string {
	var text strings.Builder
	for _, diff := range d.content.Get(`#(type=="diff")#`).Array() {
		change := tools.Diff(diff.Get("path").Str, diff.Get("oldText").Str, diff.Get("newText").Str)
		text.WriteString(change.Summary + "\n" + change.Hunks)
	}
	return cmp.Or(text.String(), d.input.Raw)
}

// result is what the call gave, for the transcript.
func (d *description) result() string {
	var texts []string
	for _, text := range d.content.Get("#.content.text").Array() {
		texts = append(texts, text.String())
	}
	if output := d.output.Get("aggregated_output"); output.Exists() {
		return output.String()
	}
	return cmp.Or(d.output.Str, strings.Join(texts, "\n"), d.output.Raw)
}

// arguments are named as those of Skein's own tools, which hooks and clients know.
func (d *description) arguments(action *agentv1.Action) string {
	switch {
	case action.Kind == kindCommand && d.input.Get("command").Type != gjson.String:
		return plaintext.JSON(object{"command": action.Command})
	case len(action.Paths) > 0 && d.name == "" && !d.input.Get("file_path").Exists():
		return plaintext.JSON(object{"file_path": action.Paths[0], "changes": d.changes()})
	case d.input.IsObject():
		return plaintext.Valid(d.input.Get("@ugly").Raw)
	}
	return plaintext.JSON(object{"title": d.title})
}
