package executor

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// checkRules decides whether the program is confined. Its error names something that the user relies on, and that would not hold.
func (s *spec) checkRules(snapshot *configv1.Snapshot) (warnings []string, err error) {
	noSandbox := errors.New("skein.sandbox is off")
	switch snapshot.GetSandbox().GetMode() {
	case rules.SandboxAlways:
		return nil, errors.New("skein.sandbox is always, and another program's commands cannot be confined one by one")
	case rules.SandboxAuto:
		noSandbox = s.env.Launcher.Check()
	}
	if s.confined = noSandbox == nil; !s.confined {
		if hidden := s.env.Policy.Restrictions(rules.ToolRead); len(hidden) > 0 {
			return nil, fmt.Errorf("the rule %s cannot be enforced without the sandbox, and %w", hidden[0], noSandbox)
		}
		if s.env.Policy.Mode() != rules.ModeYolo && len(s.program.Unasked) > 0 {
			warnings = append(warnings, fmt.Sprintf("The executor %s can read .env files without asking, because %v.", s.Name, noSandbox))
		}
	}
	if rule := s.env.Policy.HomeWideReadRule(); rule != "" {
		const why = "the sandbox cannot look through the whole home folder for its files; name them, or their folder"
		return nil, fmt.Errorf("the rule %s cannot be enforced: %s", rule, why)
	}
	for _, tool := range s.program.Unasked {
		if err := s.checkUnasked(tool); err != nil {
			return nil, err
		}
	}
	if file := s.untrustedSettings(snapshot); file != "" {
		return nil, fmt.Errorf("it would apply %s, and this folder is not trusted: see `skein trust`", file)
	}
	isNotRun := func(hook *configv1.Hook) bool { return hook.GetEvent() != hooks.PreToolUse }
	switch kind := s.role.Type; {
	case len(kind.GetMcpServers()) > 0:
		return nil, fmt.Errorf("the agent type %q has MCP servers of its own, which an executor cannot be given", kind.GetName())
	case slices.ContainsFunc(kind.GetHooks(), isNotRun):
		return nil, fmt.Errorf("the agent type %q has hooks other than PreToolUse, which do not run for an executor", kind.GetName())
	case len(snapshot.GetHooks())+len(kind.GetHooks()) > 0:
		const format = "For the executor %s, Skein runs only PreToolUse hooks, and only for the calls that it asks about."
		warnings = append(warnings, fmt.Sprintf(format, s.Name))
	}
	return warnings, nil
}

// checkUnasked looks for a limit on a tool that the program uses without asking.
func (s *spec) checkUnasked(tool string) error {
	habit := "it uses " + tool + " without asking"
	if tool == rules.ToolShell {
		habit = "it runs read-only commands without asking"
	}
	// Agents of Skein's own have neither of these unless asked, so a list that leaves them out says nothing.
	optional := tool == rules.ToolAgent || tool == rules.ToolSkill
	if s.role.Disallows(tool) || !optional && !s.role.Offers(tool) {
		return fmt.Errorf("the agent is not to have %s, and %s", tool, habit)
	}
	for _, rule := range s.role.Limits.GetOnly() {
		if name, _ := rules.CanonicalTool(strings.TrimSpace(rule[:strings.Index(rule, "(")])); name == tool {
			return fmt.Errorf("the limit %s cannot be enforced: %s", rule, habit)
		}
	}
	hidden := s.env.Policy.Restrictions(rules.ToolRead)
	for _, rule := range s.env.Policy.Restrictions(tool) {
		enforcedBySandbox := rule != "*" && slices.Contains(hidden, rule)
		if !enforcedBySandbox && (tool != rules.ToolShell || s.coversReadOnlyCommand(rule)) {
			return fmt.Errorf("the rule %s cannot be enforced: %s", rule, habit)
		}
	}
	return nil
}

// coversReadOnlyCommand is true for Bash(cat:*) and Bash(git:*), and false for Bash(git push:*).
func (s *spec) coversReadOnlyCommand(rule string) bool {
	_, pattern, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	shortest := strings.TrimSpace(strings.NewReplacer("exact:", "", ":*", "", "*", "").Replace(pattern))
	return slices.ContainsFunc([]string{"ls", "git status", "git log", shortest, shortest + " x"}, func(line string) bool {
		action := &agentv1.Action{Tool: rules.ToolShell, Kind: agentv1.ActionKind_ACTION_KIND_COMMAND, Root: s.env.Root, Command: line}
		return s.env.Policy.Matches(rule, action) && !s.env.Policy.Decide(action).Writes
	})
}

// untrustedSettings finds a file by which a repository could have the program run something, ask less, or send its key elsewhere.
func (s *spec) untrustedSettings(snapshot *configv1.Snapshot) string {
	if s.trusted {
		return ""
	}
	// The programs look in each folder from theirs upwards.
	for dir := snapshot.GetWorkspace(); dir != snapshot.GetHomeDir(); dir = filepath.Dir(dir) {
		for _, name := range s.program.ProjectSettings {
			path := filepath.Join(dir, name)
			if fspath.Exists(path) && !onlyTightens(path) && (name != ".env" || !s.sandboxHides(path)) {
				return path
			}
		}
		if parent := filepath.Dir(dir); parent == dir || !fspath.Inside(snapshot.GetProjectRoot(), parent) {
			break
		}
	}
	return ""
}

func (s *spec) sandboxHides(path string) bool {
	read := &agentv1.Action{Tool: rules.ToolRead, Kind: kindRead, Root: s.env.Root, Paths: []string{path}}
	return s.confined && s.env.Policy.Decide(read).Verdict != rules.Allow
}

func onlyTightens(settingsPath string) bool {
	var harmless struct {
		Version     any `json:"$version"`
		Skein       any
		Permissions struct{ Deny, Ask []string }
	}
	text, err := files.Text(settingsPath)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	// A .env file may open with a line of JSON, which its own reader skips.
	return err == nil && json.Valid([]byte(text)) && decoder.Decode(&harmless) == nil
}
