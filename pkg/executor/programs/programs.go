// Package programs holds what Skein knows of the coding agents that can be executors: how each is
// started, how it is made to ask, and what it does without asking all the same.
package programs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// None is the executor's name that stands for Skein's own loop on a model.
const None = "skein"

// The known programs.
const (
	Claude = "claude"
	Codex  = "codex"
	Qwen   = "qwen"
	Gemini = "gemini"
)

// Program describes a coding agent. One that is not known has only Unasked.
type Program struct {
	Name, Command string
	// Package is the npm package that has Command.
	Package string
	// Args are added to an executor's own. They turn the protocol on, and make the program ask.
	Args []string
	// Unasked are the tools that it may use without asking. For the shell that means read-only commands.
	Unasked []string
	// SignIn names the variables by which it may be signed in. Skein keeps them from the other programs.
	SignIn []string
	// ProjectSettings are the files from which it would take a project's hooks, servers or endpoint, trusted or not.
	ProjectSettings []string
	// Notices start the messages that are the program's own, though it sends them as the model's.
	Notices []string
}

func all() []Program {
	reads := []string{rules.ToolRead, rules.ToolGlob, rules.ToolGrep, rules.ToolShell, rules.ToolSkill, rules.ToolAgent}
	return []Program{
		{
			// Its sessions are told to ask about every tool.
			Name: Claude, Command: "claude-agent-acp", Package: "@zed-industries/claude-agent-acp",
			SignIn: []string{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		},
		{
			Name: Codex, Command: "codex-acp", Package: "@zed-industries/codex-acp",
			// In its own sandbox it asks about nothing, and that sandbox cannot start inside Skein's. It never asks about a search.
			Args: []string{
				"-c", `approval_policy="untrusted"`, "-c", `sandbox_mode="danger-full-access"`, "-c", `web_search="disabled"`,
			},
			Unasked: reads, SignIn: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
			Notices: []string{"Model metadata for `", "Context compacted"},
		},
		{
			Name: Qwen, Command: "qwen", Package: "@qwen-code/qwen-code", Args: []string{"--acp"}, Unasked: reads,
			SignIn: []string{
				"OPENAI_API_KEY", "DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "QWEN_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY",
			},
			ProjectSettings: []string{".qwen/settings.json", ".qwen/.env", ".env", ".mcp.json"},
		},
		{
			Name: Gemini, Command: "gemini", Package: "@google/gemini-cli", Args: []string{"--acp"},
			Unasked: append(slices.Clone(reads), rules.ToolSearch), SignIn: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
			ProjectSettings: []string{".gemini/settings.json", ".gemini/.env", ".env"},
		},
	}
}

// Names lists the known programs.
func Names() []string { return []string{Claude, Codex, Qwen, Gemini} }

// SignInVariables lists those of all the known programs.
func SignInVariables() (names []string) {
	for _, program := range all() {
		names = append(names, program.SignIn...)
	}
	return names
}

// Of recognizes an executor by its command, by a package among its arguments as for npx, or else by its name.
func Of(executor *configv1.Executor) Program {
	known := all()
	byCommand := func(p Program) bool { return p.Command == filepath.Base(executor.GetCommand()) }
	byPackage := func(p Program) bool {
		return slices.ContainsFunc(executor.GetArgs(), func(arg string) bool { return strings.HasPrefix(arg+"@", p.Package+"@") })
	}
	byName := func(p Program) bool { return p.Name == executor.GetName() }
	for _, matches := range []func(Program) bool{byCommand, byPackage, byName} {
		if i := slices.IndexFunc(known, matches); i >= 0 {
			return known[i]
		}
	}
	return Program{Unasked: []string{rules.ToolRead, rules.ToolGlob, rules.ToolGrep, rules.ToolShell, rules.ToolSearch}}
}

// Argv gives an executor's command line. Its error says how to install the program.
func Argv(snapshot *configv1.Snapshot, executor *configv1.Executor) ([]string, error) {
	program := Of(executor)
	command := cmp.Or(executor.GetCommand(), program.Command)
	path := lookPath(snapshot, executor, command)
	switch {
	case path == "" && command == program.Command:
		return nil, fmt.Errorf("%s is not on PATH; install it with: npm install -g %s", command, program.Package)
	case path == "":
		return nil, fmt.Errorf("its command %s was not found, or is not executable", command)
	}
	argv := append([]string{path}, executor.GetArgs()...)
	if alreadyGiven := len(program.Args) == 1 && slices.Contains(argv, program.Args[0]); alreadyGiven {
		return argv, nil
	}
	return append(argv, program.Args...), nil
}

// lookPath passes over the folders of a project that is not trusted, which could hold a program of any name.
func lookPath(snapshot *configv1.Snapshot, executor *configv1.Executor, command string) string {
	if filepath.IsAbs(command) {
		return ifExecutable(command)
	}
	var search string
	for _, entry := range snapshot.GetCommandEnv() {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = value
		}
	}
	// A home folder holds the user's own programs, even if Skein was started in it.
	distrusted := !snapshot.GetTrusted() && !fspath.Inside(snapshot.GetProjectRoot(), snapshot.GetHomeDir())
	for _, dir := range filepath.SplitList(cmp.Or(executor.GetEnv()["PATH"], search)) {
		if !filepath.IsAbs(dir) || distrusted && fspath.Inside(snapshot.GetProjectRoot(), dir) {
			continue
		}
		if path := ifExecutable(filepath.Join(dir, command)); path != "" {
			return path
		}
	}
	return ""
}

func ifExecutable(path string) string {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		return path
	}
	return ""
}

// Installed names the snapshot's executors whose programs are there.
func Installed(snapshot *configv1.Snapshot) (names []string) {
	for _, executor := range snapshot.GetExecutors() {
		if _, err := Argv(snapshot, executor); err == nil {
			names = append(names, executor.GetName())
		}
	}
	return names
}

// Advice tells someone who has no model of the programs that could do the work; "" if there are none.
func Advice(snapshot *configv1.Snapshot) string {
	if found := Installed(snapshot); len(found) > 0 {
		return fmt.Sprintf("These coding agents are installed, and can do a workflow's work with no model: %s. "+
			"Add --executor %[2]s, or run: skein config set skein.executor %[2]s", strings.Join(found, ", "), found[0])
	}
	// People have these two without the adapters that speak the protocol for them.
	var missing []string
	for _, program := range all() {
		if program.Name != program.Command && lookPath(snapshot, nil, program.Name) != "" {
			const format = "%s is installed, and can do a workflow's work with no model: run npm install -g %s, and add --executor %[1]s"
			missing = append(missing, fmt.Sprintf(format, program.Name, program.Package))
		}
	}
	return strings.Join(missing, "\n")
}
