package rules

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/loaded"
	"github.com/skein/skein/pkg/rules/internal/shell"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// An agent must not be able to write a program that Skein then starts outside the sandbox. There are two such kinds:
// the scripts that the settings name, with what they load, and whatever lies in a folder of the project that is on PATH.

// configuredScripts finds the workspace's code that hooks, MCP servers and key commands run or load.
func configuredScripts(snapshot *configv1.Snapshot, searchPath string) *loaded.Code {
	workspace, home := snapshot.GetWorkspace(), snapshot.GetHomeDir()
	projectsFolders, _ := fspath.SplitSearchPath(searchPath, workspace, home)
	code := loaded.New(workspace, projectsFolders)
	hooks, servers := snapshot.GetHooks(), snapshot.GetMcpServers()
	for _, agentType := range snapshot.GetAgentTypes() {
		hooks, servers = slices.Concat(hooks, agentType.GetHooks()), slices.Concat(servers, agentType.GetMcpServers())
	}
	for _, hook := range hooks {
		project := cmp.Or(hook.GetProjectDirectory(), snapshot.GetProjectRoot(), workspace)
		addHook(code, hook, cmp.Or(hook.GetProjectDirectory(), workspace), project, home)
	}
	for _, server := range servers {
		start := loaded.Start{Dir: fspath.Abs(workspace, server.GetDirectory()), Project: workspace, Env: []string{"HOME=" + home}}
		code.AddCommand(start, append([]string{server.GetCommand()}, server.GetArgs()...))
	}
	for _, model := range snapshot.GetModels().GetModels() {
		if line := model.GetKeyCommand(); line != "" {
			code.AddLine(loaded.Start{Dir: home, Project: home, Env: []string{"HOME=" + home}}, line)
		}
	}
	return code
}

func addHook(code *loaded.Code, hook *configv1.Hook, dir, project, home string) {
	env := []string{"HOME=" + home, "PWD=."}
	for _, product := range []string{"CLAUDE", "QWEN", "GEMINI"} {
		env = append(env, product+"_PROJECT_DIR="+project)
	}
	for name, value := range hook.GetEnv() {
		env = append(env, name+"="+value)
	}
	start := loaded.Start{Dir: dir, Project: project, Env: env}
	if len(hook.GetArgs()) == 0 {
		code.AddCommand(start, []string{"bash", "-c", hook.GetCommand()})
		return
	}
	words := append([]string{hook.GetCommand()}, hook.GetArgs()...)
	for i, word := range words {
		words[i] = os.Expand(word, func(name string) string { return cmp.Or(hook.GetEnv()[name], project) })
	}
	code.AddCommand(start, words)
}

// SearchPath gives the PATH for a plain read-only command that runs outside the sandbox, so that `ls` is not the project's own.
func (p *Policy) SearchPath(path string) string {
	j := p.judge("")
	inProject, elsewhere := fspath.SplitSearchPath(path, j.workspace, j.home)
	// Where a command that needs the project's folders cannot be confined, they have to stay.
	canConfine := func() bool { return j.sandboxMode == SandboxAuto && j.mode != ModeYolo && j.checkSandbox() == nil }
	keepsProject := len(inProject) > 0 && !canConfine()
	kept := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		isKept := slices.Contains(elsewhere, dir) || keepsProject && filepath.IsAbs(dir)
		return !isKept
	})
	return cmp.Or(strings.Join(kept, ":"), os.DevNull) // an empty PATH means the current folder
}

// usesProjectsPrograms reports whether SearchPath would change what the command does, as it would for `which python`.
func (c *commandJudge) usesProjectsPrograms() bool {
	inProject, _ := fspath.SplitSearchPath(c.searchPath, c.workspace, c.home)
	return len(inProject) > 0 && slices.ContainsFunc(c.script.Steps, func(step *shell.Step) bool {
		if len(step.Words) == 0 {
			return false
		}
		holdsProgram := func(dir string) bool { return fspath.Exists(filepath.Join(dir, step.Words[0])) }
		return shell.OneOf(step.Words[0], "which type command") || slices.ContainsFunc(inProject, holdsProgram)
	})
}
