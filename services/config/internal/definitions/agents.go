package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/hookfile"
)

// Agent is an agent file, with the fields that only the whole catalog can settle.
type Agent struct {
	*configv1.AgentType
	// Skills names those whose text it starts with.
	Skills []string
	// ServerNames are MCP servers that the settings define, and ServerDefinitions those that the file does.
	ServerNames       []string
	ServerDefinitions map[string]any
	// WrittenExecutor is a name or an object.
	WrittenExecutor any
}

// AddAgents reads a folder's Markdown files, and those in the folders below, where people group them.
func (s *Set) AddAgents(folder Folder) {
	for path, groups := range s.markdownFiles(folder.Path) {
		prefix := folder.Prefix
		// Claude Code names a plugin's agent after its folders too: plugin:folder:name.
		if prefix != "" && folder.Dialect == claudeCode {
			prefix += groups
		}
		agent, ignored, err := s.readAgent(folder, path, prefix)
		if err != nil {
			s.skip(path, err)
		} else if s.claim("agent type", agent.Name, path) {
			s.Agents, s.Ignored = append(s.Agents, agent), append(s.Ignored, ignored...)
		}
	}
}

func (s *Set) readAgent(folder Folder, path, prefix string) (*Agent, ignoredFields, error) {
	d, err := read(folder, path, true)
	if err != nil {
		return nil, nil, err
	}
	name := d.Word("name")
	if folder.Prefix != "" {
		name = cmp.Or(name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	agent := &Agent{Skills: d.List("skills"), AgentType: &configv1.AgentType{
		Name: prefix + name, Description: d.Prose("description"), SystemPrompt: folder.expand(d.body),
		Tools: d.List("tools"), DisallowedTools: d.List("disallowedTools"), Model: d.Word("model"),
		Tier: folder.Tier, Path: path, Digest: d.digest,
	}}
	switch {
	case name == "":
		return nil, nil, errors.New("its header has no name")
	case !validName(name, 50) || utf8.RuneCountInString(name) < 2:
		return nil, nil, fmt.Errorf("its name, %.60q, must be 2 to 50 letters, digits, spaces, dots, hyphens and underscores", name)
	case slices.Contains(strings.Fields("self system user model tool config default main"), strings.ToLower(name)):
		return nil, nil, fmt.Errorf("the name %s is reserved", name)
	case agent.Description == "":
		return nil, nil, errors.New("its header has no description")
	case agent.SystemPrompt == "":
		return nil, nil, errors.New("it has no instructions below its header")
	}
	agent.readTools(d)
	agent.readLimits(d)
	agent.readPrograms(d)
	d.ignoreUnsupported("memory", "initialPrompt", "runConfig", "executionBackend")
	if agent.WrittenExecutor = d.data("executor"); d.Has("executor") && agent.WrittenExecutor == nil {
		agent.Unsupported = "its executor cannot be read"
	}
	return agent, d.ignored, nil
}

func (a *Agent) readTools(d *document) {
	switch all := strings.ToLower(strings.Join(a.Tools, " ")); all {
	case "*", "all", "all tools", "inherit":
		a.Tools = nil
	case "":
		// To Qwen Code a field with no value is an absent one.
		a.NoTools = a.Tools != nil || d.Named("tools") && d.folder.Dialect == claudeCode
	}
	for _, list := range [][]string{a.Tools, a.DisallowedTools} {
		for i, rule := range list {
			list[i] = d.folder.expand(rule)
			// A limit that matched nothing would leave the agent the whole tool.
			if err := rules.Validate(rule); err != nil && strings.Contains(rule, "(") {
				a.Unsupported = fmt.Sprintf("%s: %v", d.path, err)
			}
		}
	}
}

func (a *Agent) readLimits(d *document) {
	switch isolation := strings.ToLower(d.Word("isolation")); isolation {
	case "", "none":
	case "worktree":
		a.Isolated = true
	default:
		a.Unsupported = fmt.Sprintf("its isolation is %.40q, and Skein has only worktree", isolation)
	}
	switch effort := strings.ToLower(d.Word("effort")); effort {
	case "", "inherit":
	case "low", "medium", "high", "xhigh", "max":
		a.Effort = effort
	default:
		d.ignore("effort", "it must be low, medium, high, xhigh or max")
	}
	if turns, err := strconv.ParseInt(d.Word("maxTurns"), 10, 32); err == nil && turns > 0 {
		a.MaxTurns = int32(turns)
	} else if d.Has("maxTurns") {
		d.ignore("maxTurns", "it must be a whole number, 1 or more")
	}
	for _, field := range []string{"permissionMode", "approvalMode"} {
		written := d.Word(field)
		if strings.EqualFold(written, "dontAsk") {
			written = rules.ModeDefault // which refuses the same calls when no one is there to ask
		}
		if mode, err := rules.ParseMode(written); err != nil {
			d.ignore(field, err.Error())
		} else if written != "" {
			a.ApprovalMode = rules.Stricter(mode, cmp.Or(a.ApprovalMode, mode))
		}
	}
}

// readPrograms reads the hooks and MCP servers. The catalog decides whether they may run.
func (a *Agent) readPrograms(d *document) {
	if d.folder.Tier == configv1.Tier_TIER_EXTENSION {
		for _, field := range []string{"hooks", "mcpServers"} {
			if d.Has(field) {
				d.ignore(field, "an extension defines these for itself, where consent covers them, and not in an agent file")
			}
		}
		return
	}
	base := &configv1.Hook{Dialect: d.folder.Dialect, Source: d.path, ProjectDirectory: d.folder.Project}
	for _, hook := range hookfile.Parse(d.data("hooks"), base, func(what, _, reason string) { d.ignore(what, reason) }) {
		switch hook.Event {
		case hooks.SessionStart, hooks.UserPromptSubmit:
			d.ignore("hooks."+hook.Event, "an agent has no such event")
			continue
		case hooks.Stop:
			hook.Event, hook.Matcher = hooks.SubagentStop, ""
		}
		a.Hooks = append(a.Hooks, hook)
	}

	a.ServerDefinitions = map[string]any{}
	written := d.data("mcpServers")
	items, isList := written.([]any)
	if !isList && written != nil {
		items = []any{written}
	}
	for _, item := range items {
		switch item := item.(type) {
		case string:
			a.ServerNames = append(a.ServerNames, strings.FieldsFunc(item, func(r rune) bool { return r == ',' || r == ' ' })...)
		case map[string]any:
			for name, definition := range item {
				a.ServerDefinitions[name] = definition
			}
		default:
			d.ignore("mcpServers", "each item must be a server's name, or its name and definition")
		}
	}
}

func validName(name string, most int) bool {
	return utf8.RuneCountInString(name) <= most && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("-_. ", r)
	})
}
