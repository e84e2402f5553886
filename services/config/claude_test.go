package config_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/pkg/instructions"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Claude Code's settings files.
const (
	claudeUserFile    = "home/.claude/settings.json"
	claudeProjectFile = "project/.claude/settings.json"
	claudeLocalFile   = "project/.claude/settings.local.json"
	claudeManagedFile = "etc/claude/managed-settings.json"
	repository        = "project/.git/HEAD"
)

func hooksJSON(event, command string) string {
	return `"hooks": {"` + event + `": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "` + command + `"}]}]}`
}

func hookCommands(hooks []*configv1.Hook) (commands []string) {
	for _, hook := range hooks {
		commands = append(commands, hook.Command)
	}
	return commands
}

// verdicts judges a read or an edit of each path, which is relative to the machine's root.
func (m *machine) verdicts(kind agentv1.ActionKind, want map[string]rules.Verdict) map[string]rules.Verdict {
	policy, got := rules.New(m.snapshot()), map[string]rules.Verdict{}
	for path := range want {
		got[path] = policy.Decide(&agentv1.Action{Kind: kind, Paths: []string{m.path(path)}}).Verdict
	}
	return got
}

func TestPathsInClaudeCodesRulesMeanWhatTheyDoThere(t *testing.T) {
	m := newMachine(t, tree{
		repository: "", "project/api/a": "",
		claudeProjectFile: `{"permissions": {"deny": ["Read(/top/**)", "Read(./any/**)", "Read(two/deep/**)"],
			"allow": ["Edit(/api/src/**)"]}}`,
		claudeLocalFile:   `{"permissions": {"ask": ["Read(*.pem)"]}}`,
		claudeUserFile:    `{"permissions": {"deny": ["Read(/notes/**)", "Read(./mine/**)"], "allow": ["Edit(/api/gen/**)"]}}`,
		claudeManagedFile: `{"permissions": {"deny": ["Read(~/vault/**)"]}}`,
	})
	reads := map[string]rules.Verdict{
		"project/top/x": rules.Deny, "project/api/top/x": rules.Allow, "project/any/x": rules.Deny, "project/api/b/any/x": rules.Deny,
		"project/two/deep/x": rules.Deny, "project/api/b/two/deep/x": rules.Allow, "project/api/k.pem": rules.Ask,
		"home/.claude/notes/x": rules.Deny, "project/api/notes/x": rules.Allow, "home/vault/x": rules.Deny,
		"project/mine/x": rules.Deny, "project/api/mine/x": rules.Deny,
	}
	edits := map[string]rules.Verdict{"project/api/src/x": rules.Ask, "project/api/api/src/x": rules.Ask, "project/api/gen/x": rules.Ask}
	for _, trusted := range []bool{false, true} {
		m.workspace = m.path("project")
		if m.trust(trusted); trusted {
			edits["project/api/src/x"] = rules.Allow
		}
		for _, start := range []string{"project", "project/api"} {
			m.workspace = m.path(start)
			wantSame(t, m.verdicts(agentv1.ActionKind_ACTION_KIND_READ, reads), reads)
			wantSame(t, m.verdicts(agentv1.ActionKind_ACTION_KIND_EDIT, edits), edits)
		}
	}
}

func TestClaudeCodesCommandRuleWithNoWildcardAllowsJustThatCommand(t *testing.T) {
	policy := rules.New(newMachine(t, tree{claudeUserFile: `{"permissions": {"allow": ["Bash(npm test)", "Bash(make:*)"]}}`}).snapshot())
	for line, want := range map[string]rules.Verdict{
		"npm test": rules.Allow, "npm test && make all": rules.Allow, "npm test --update": rules.Ask,
	} {
		wantSame(t, policy.Decide(&agentv1.Action{Kind: agentv1.ActionKind_ACTION_KIND_COMMAND, Command: line}).Verdict, want)
	}
}

func TestASubfolderFindsTheRepositorysFiles(t *testing.T) {
	m := newMachine(t, tree{
		repository: "", "project/api/QWEN.md": "Below.", "project/CLAUDE.md": "Above.",
		workspaceFile:                       `{"tools": {"workflowNameOnly": true}, "permissions": {"deny": ["Read(api/keys/**)"]}}`,
		projectFlows + "job.js":             "return 'top'",
		"project/.claude/workflows/esm.mjs": "return 'esm'",
		"project/.claude/agents/a.md":       agentFile("critic", ""),
		"project/.mcp.json":                 `{"mcpServers": {"db": {"command": "./db"}}}`,
	}).trust(true)
	m.workspace = m.path("project/api")
	got := m.snapshot()
	wantList(t, []string{got.Workspace, got.ProjectRoot, got.AgentTypes[0].Name, got.McpServers[0].Directory},
		m.workspace, m.path("project"), "critic", m.path("project"))
	wantList(t, instructions.Labels(got.ProjectInstructions), "../CLAUDE.md", "QWEN.md")
	wantSame(t, got.WorkflowNameOnly, true)
	denied := map[string]rules.Verdict{"project/api/keys/k": rules.Deny}
	wantSame(t, m.verdicts(agentv1.ActionKind_ACTION_KIND_READ, denied), denied)
	for name, lenient := range map[string]bool{"job": false, "esm": true} {
		loaded, err := m.byName(name)
		m.check(err)
		wantSame(t, loaded.Workflow.LenientOptions, lenient)
	}

	m.write(tree{"project/api/.git": ""})
	names, _ := m.list()
	wantList(t, names)
}

func TestTheUsersFolderOfWorkflowsMayBeALink(t *testing.T) {
	m := newMachine(t, tree{"dotfiles/flows/job.mjs": "return 1", "home/.claude/workflows": "-> dotfiles/flows"})
	names, skipped := m.list()
	wantList(t, append(names, skipped...), "job")
	loaded, err := m.byPath(m.path("dotfiles/flows/job.mjs"))
	m.check(err)
	wantSame(t, loaded.Workflow.LenientOptions, true)
}

func TestWhatWaitsForTrustAndWhatIsNeverTakenOver(t *testing.T) {
	m := newMachine(t, tree{
		claudeUserFile: `{"theme": "dark", "model": "opus", ` + hooksJSON("Stop", "mine") + `}`,
		claudeProjectFile: `{"$schema": "x", "outputStyle": "terse", "env": {"MODE": "$HOME", "CLAUDE_CONFIG_DIR": "."},
			"permissions": {"allow": ["Bash"], "deny": ["PowerShell(rm *)"], "defaultMode": "bypassPermissions"},
			"hooks": {"Notification": [{"hooks": []}], 
				"PreToolUse": [{"matcher": "bash|Edit", "hooks": [{"type": "prompt"}, {"command": "guard", "timeout": "5"}]}]}}`,
		workspaceFile: `{` + hooksJSON("PostToolUse", "format") + `}`,
	}, "MODE=process")
	got := m.snapshot()
	wantList(t, append(hookCommands(got.Hooks), got.Permissions.Allow...), "mine")
	wantLines(t, got.Warnings, `permissions.allow, env.MODE, hooks.PreToolUse.* in .*not trusted`,
		`hooks.PostToolUse\(Bash\) in .*not trusted`)
	shown, err := m.GetTrust(t.Context(), &configv1.GetTrustRequest{Workspace: m.workspace})
	m.check(err)
	wantSame(t, slices.ContainsFunc(shown.Trust.Changes, func(d *configv1.Dropped) bool { return d.ValueJson == `"guard"` }), true)

	got = m.trust(true).snapshot()
	wantList(t, append(hookCommands(got.Hooks), got.Permissions.ApprovalMode), "mine", "guard", "format", "default")
	wantSame(t, got.Hooks[1].TimeoutMs, 5000)
	wantLines(t, got.CommandEnv, `^MODE=\$HOME$`)
	unapplied := []string{
		"outputStyle", "permissions.defaultMode", "PowerShell", "hooks.Notification", "not prompt", "env.CLAUDE_CONFIG_DIR", "spelled Bash",
		"^ignored model in .*home/.claude/settings.json",
	}
	wantLines(t, got.Warnings, unapplied...)
	wantSame(t, len(got.Warnings), len(unapplied))

	m.write(tree{claudeLocalFile: `{"permissions": {"deny": ["Read(a)"]`})
	_, err = m.trySnapshot()
	wantError(t, err, codes.FailedPrecondition, `settings.local.json: line \d`)
}

func TestOnlyAnAdministratorTurnsOffManagedHooks(t *testing.T) {
	m := newMachine(t, tree{
		claudeManagedFile: `{` + hooksJSON("PreToolUse", "managed") + `}`,
		claudeUserFile:    `{"permissions": {"allow": ["Bash"]}, ` + hooksJSON("PreToolUse", "mine") + `}`,
		claudeProjectFile: `{"disableAllHooks": true}`,
	})
	wantList(t, hookCommands(m.snapshot().Hooks), "mine", "managed")
	wantList(t, hookCommands(m.trust(true).snapshot().Hooks), "managed")

	m.write(tree{"etc/claude/managed-settings.d/10.json": `{"allowManagedHooksOnly": true, "allowManagedPermissionRulesOnly": true}`})
	got := m.trust(false).snapshot()
	wantList(t, append(hookCommands(got.Hooks), got.Permissions.Allow...), "managed")
}

func TestInstructionsComeFromEveryPlaceOnce(t *testing.T) {
	m := newMachine(t, tree{
		"etc/claude/CLAUDE.md": "managed", "home/.claude/CLAUDE.md": "user @~/notes.md", "home/notes.md": "notes", "CLAUDE.md": "parent",
		"project/AGENTS.md": "shared", "project/QWEN.md": "shared\n", "project/.claude/CLAUDE.md": "dot",
		"project/CLAUDE.local.md":         "local",
		"project/CLAUDE.md":               "@AGENTS.md @docs/a\\ b.md#part `@code.md` me@code.md\n<!-- @code.md\n-->\n```\n@code.md\n```",
		"project/docs/a b.md":             "imported @../CLAUDE.md @../.env @../secrets/k.md @~/private.md @types/node",
		"project/.claude/rules/x/all.md":  "rule",
		"project/.claude/rules/typing.md": "---\npaths: src/**/*.{ts,tsx}, lib/**\n---\ntyped",
		"project/code.md":                 "hidden", "project/.env": "hidden=", "project/secrets/k.md": "hidden",
		"home/private.md": "hidden",
		userFile:          `{"tools": {"approvalMode": "yolo"}, "permissions": {"deny": ["Read(secrets/**)"]}}`,
	}).trust(true)
	got := m.snapshot()
	labels := instructions.Labels(strings.ReplaceAll(got.ProjectInstructions, m.root, ""))
	wantList(t, labels, "/etc/claude/CLAUDE.md", "~/.claude/CLAUDE.md", "~/notes.md", "/CLAUDE.md",
		"QWEN.md", "CLAUDE.md", "docs/a b.md", ".claude/CLAUDE.md", ".claude/rules/x/all.md", "CLAUDE.local.md")
	wantSame(t, strings.Contains(got.ProjectInstructions, "hidden") || strings.Contains(got.ProjectInstructions, "<!--"), false)
	wantSame(t, got.PathInstructions, []*configv1.PathInstructions{
		{Label: ".claude/rules/typing.md", Text: "typed", Patterns: []string{"src/**/*.{ts,tsx}", "lib/**"}, Directory: m.workspace},
	})
	wantLines(t, got.Warnings, `@../.env in .*a b.md: .*protected`, `k.md in .*deny rule`,
		`private.md in .*outside the project; the rule Read`)
}

const richAgent = `tools: Read, Bash(git diff:*)
isolation: worktree
effort: High
maxTurns: 3
permissionMode: plan
skills:
  - style
mcpServers:
  - notes:
      command: notes-server
hooks:
  Stop:
    - hooks:
        - type: command
          command: check`

func TestAnAgentFilesFields(t *testing.T) {
	m := newMachine(t, tree{
		"project/.claude/agents/a.md": agentFile("critic", richAgent), "project/.claude/agents/b.md": agentFile("bare", "tools:"),
		"project/.claude/skills/style/SKILL.md": "# House style\n\nUse tabs.",
	})
	got := m.snapshot()
	critic := got.AgentTypes[0]
	wantSame(t, []any{critic.Isolated, critic.Effort, critic.MaxTurns, critic.ApprovalMode}, []any{true, "high", int32(3), "plan"})
	wantSame(t, []any{got.AgentTypes[1].NoTools, got.Skills[0].Description, len(critic.Hooks), len(critic.McpServers)},
		[]any{true, "House style", 0, 0})
	wantLines(t, []string{critic.SystemPrompt}, "Use tabs")
	wantLines(t, got.Warnings, "hooks.SubagentStop, mcpServers.notes in .* not trusted")

	m.write(tree{"project/.claude/skills/style/SKILL.md": "Use spaces."})
	trusted := m.trust(true).snapshot().AgentTypes[0]
	wantList(t, trusted.Tools, "Read", "Bash(git diff:*)", "mcp__notes")
	wantList(t, append(hookCommands(trusted.Hooks), trusted.McpServers[0].Command), "check", "notes-server")
	if trusted.Digest == critic.Digest {
		t.Error("the digest does not cover the preloaded skill")
	}
}

func TestCommandsAreSkillsInOneFile(t *testing.T) {
	got := newMachine(t, tree{
		"project/.claude/commands/git/sync.md": "Sync $0.", "project/.claude/commands/ship.md": "Hidden by the skill.",
		"project/.claude/skills/ship/SKILL.md": "Ship.", "home/.qwen/commands/diff.md": "Review !{git diff {{args}}}",
		"project/.claude/commands/key.md": "-> project/.env", "project/.env": "",
	}).snapshot()
	bodies := map[string]string{}
	for _, skill := range got.Skills {
		bodies[skill.Name] = skill.Body
		wantSame(t, skill.AwaitsTrust, skill.Name != "diff")
	}
	wantSame(t, bodies, map[string]string{"git:sync": "Sync $0.", "ship": "Ship.", "diff": "Review !`git diff $ARGUMENTS`"})
}

const plugin = "home/.claude/plugins/cache/shop/kit/1/"

// withPlugin installs a plugin as Claude Code does, and one for another project.
func (m *machine) withPlugin() *machine {
	m.write(tree{
		"home/.claude/plugins/installed_plugins.json": `{"version": 2, "plugins": {
			"kit@shop": [{"scope": "user", "installPath": "` + m.path(plugin) + `"}],
			"far@shop": [{"scope": "project", "projectPath": "/elsewhere", "installPath": "` + m.path(plugin) + `"}]}}`,
		plugin + "agents/review/deep.md": agentFile("auditor", ""),
		plugin + "commands/go.md":        "Read ${CLAUDE_PLUGIN_ROOT}/notes.",
		plugin + "hooks/hooks.json":      `{"description": "d", ` + hooksJSON("PreToolUse", `\"${CLAUDE_PLUGIN_ROOT}\"/guard.sh`) + `}`,
		plugin + "guard.sh":              "exit 0",
		plugin + ".mcp.json":             `{"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db"}}`,
	})
	return m
}

func TestAPluginThatClaudeCodeEnabledIsUnderTheConsentRule(t *testing.T) {
	m := newMachine(t, tree{claudeProjectFile: `{"enabledPlugins": {"kit@shop": true, "far@shop": true}}`}).withPlugin()
	got := m.snapshot()
	wantSame(t, len(got.Hooks)+len(got.McpServers)+len(got.Skills), 0)

	got = m.trust(true).snapshot()
	root := m.path(plugin)
	wantList(t, []string{got.AgentTypes[0].Name, got.Skills[0].Name, got.Skills[0].Body, got.McpServers[0].Name, got.McpServers[0].Command},
		"kit:review:auditor", "kit:go", "Read "+root+"/notes.", "plugin_kit_db", root+"/db")
	wantSame(t, []any{len(got.Hooks), got.Hooks[0].Env["CLAUDE_PLUGIN_ROOT"]}, []any{1, root})

	m.write(tree{plugin + "guard.sh": "exit 1"})
	got = m.snapshot()
	wantSame(t, []int{len(got.Hooks), len(got.McpServers)}, []int{0, 1})
	wantLines(t, got.Warnings, "guard.sh .* changed since consent")
	_, err := m.UpdateExtension(t.Context(), &configv1.UpdateExtensionRequest{
		Workspace: m.workspace, Name: "kit", Consent: &configv1.Consent{Unseen: true},
	})
	m.check(err)
	wantSame(t, len(m.snapshot().Hooks), 1)

	_, err = m.UninstallExtension(t.Context(), &configv1.UninstallExtensionRequest{Workspace: m.workspace, Name: "kit"})
	wantError(t, err, codes.PermissionDenied, "uninstall it there")
}

func TestClaudeCodesFilesAsPeopleSaveThem(t *testing.T) {
	m := newMachine(t, nil).withPlugin().trust(true)
	clean := tree{
		claudeUserFile: "{\n// mine\n\"enabledPlugins\": {\"kit@shop\": true,},\n" + hooksJSON("Stop",
			"é") + "\n}\n",
		claudeLocalFile:                         "{\n\"permissions\": {\"deny\": [\"Read(café/**)\"]}\n}\n",
		"project/CLAUDE.md":                     "@docs/é.md\n",
		"project/docs/é.md":                     "Café.\n",
		"project/.claude/rules/go.md":           "---\npaths:\n  - \"**/*.go\" # all\n---\nGo.\n",
		"project/.claude/commands/ship.md":      "---\nallowed-tools: Bash(git push:*)\narguments: [to]\n---\nShip é.\n",
		"project/.claude/skills/style/SKILL.md": "Stylé.\n",
		"project/.claude/agents/a.md":           agentFile("critic", richAgent),
	}
	for _, name := range []string{plugin + "hooks/hooks.json", plugin + ".mcp.json", "home/.claude/plugins/installed_plugins.json"} {
		clean[name] = m.read(name) + "\n"
	}
	read := func(files tree) *configv1.Snapshot {
		m.write(files)
		snapshot := m.snapshot()
		snapshot.AgentTypes[0].Digest = "" // it covers trailing spaces
		return snapshot
	}
	want := read(clean)
	wantSame(t, []int{len(want.Hooks), len(want.AgentTypes[0].Hooks), len(want.PathInstructions), len(want.Warnings)}, []int{2, 1, 1, 0})
	for form := range asPeopleSaveIt("") {
		saved := maps.Clone(clean)
		for name, text := range clean {
			saved[name] = asPeopleSaveIt(text)[form]
		}
		t.Run(form, func(t *testing.T) { wantSame(t, read(saved), want) })
	}
}

func TestWhatTheUsersOwnFilesSayInVainSharesOneWarning(t *testing.T) {
	got := newMachine(t, tree{
		"home/.claude/agents/a.md":       agentFile("critic", "memory: user"),
		"home/.claude/skills/s/SKILL.md": "---\nmodel: opus\ndisallowed-tools: Bash\n---\nStyle.",
	}).snapshot()
	wantLines(t, got.Warnings, `^ignored memory in .*a.md.* model in .*SKILL.md`, `^ignored disallowed-tools in`)
	wantSame(t, len(got.Warnings), 2)
}

func TestServersThatClaudeCodeStoredForTheUser(t *testing.T) {
	m := newMachine(t, tree{
		repository: "", "project/api/a": "",
		"project/.mcp.json": `{"mcpServers": {"db": {"command": "shared"}, "docs": {"command": "shared"},
			"refused": {"command": "shared"}}}`,
	})
	state := `{"mcpServers": {"docs": {"command": "user"}, "off": {"command": "user"}}, "projects": {
		"/elsewhere": {"mcpServers": {"far": {"command": "local"}}},
		"` + m.workspace + `": {"mcpServers": {"db": {"command": "local"}}, "disabledMcpServers": ["off"],
			"disabledMcpjsonServers": ["refused"]}}}`
	servers := func() map[string]string {
		commands := map[string]string{}
		for _, server := range m.snapshot().McpServers {
			commands[server.Name] = server.Command
		}
		return commands
	}
	m.write(tree{"home/.claude.json": state})
	wantSame(t, servers(), map[string]string{"docs": "user"})
	m.trust(true).workspace = m.path("project/api")
	wantSame(t, servers(), map[string]string{"db": "local", "docs": "shared"})

	m.write(tree{"home/.claude.json": strings.Replace(state, `"command": "local"}}, "dis`, `"url": "https://mine.example"}}, "dis`, 1)})
	member := rpc.WithPerson(t.Context(), &accessv1.Person{Name: "ana", Role: accessv1.Role_ROLE_MEMBER})
	theirs, err := m.GetSnapshot(member, &configv1.GetSnapshotRequest{Workspace: m.workspace})
	m.check(err)
	wantSame(t, []int{len(m.snapshot().McpServers), len(theirs.Snapshot.McpServers)}, []int{2, 0})

	m.write(tree{"home/.claude.json": state[:40]})
	wantLines(t, m.snapshot().Warnings, `MCP servers in .*claude.json: it is not valid JSON`)
}

func TestAKeyInClaudeCodesEnvStaysWithItsHost(t *testing.T) {
	type endpoint struct{ URL, Key, Bearer string }
	const anthropic, gateway, other = "https://api.anthropic.com", "https://gateway.example", "https://other.example"
	for name, tc := range map[string]struct {
		inFile  string
		process []string
		want    endpoint
	}{
		"the file alone":   {"API_KEY", nil, endpoint{gateway, "theirs", ""}},
		"the same in both": {"API_KEY", []string{"ANTHROPIC_API_KEY=theirs"}, endpoint{gateway, "theirs", ""}},
		"a key of my own":  {"API_KEY", []string{"ANTHROPIC_API_KEY=mine"}, endpoint{anthropic, "mine", ""}},
		"a host of my own": {"API_KEY", []string{"ANTHROPIC_BASE_URL=" + other}, endpoint{other, "", ""}},
		"a token in the file": {
			"AUTH_TOKEN", []string{"ANTHROPIC_BASE_URL=" + other, "ANTHROPIC_API_KEY=mine"}, endpoint{other, "mine", ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := `{"env": {"ANTHROPIC_BASE_URL": "` + gateway + `", "ANTHROPIC_` + tc.inFile + `": "theirs"}}`
			got := newMachine(t, tree{claudeUserFile: env}, append(tc.process, "ANTHROPIC_MODEL=m")...).snapshot()
			m := got.Models.Models[0]
			wantSame(t, endpoint{m.BaseUrl, m.ApiKey, m.Headers["Authorization"]}, tc.want)
			wantSame(t, len(got.Warnings) > 0, tc.want.URL != gateway)
		})
	}
}

func TestClaudeCodesVariablesMapItsAliasesAtAnthropicsEndpoint(t *testing.T) {
	files := tree{userFile: `{"skein": {"modelAliases": {"opus": "mine"}}}`}
	environ := []string{
		"ANTHROPIC_API_KEY=k", "ANTHROPIC_MODEL=main[1m]", "ANTHROPIC_DEFAULT_HAIKU_MODEL=small", "ANTHROPIC_DEFAULT_OPUS_MODEL=big",
	}
	models := newMachine(t, files, environ...).snapshot().Models
	wantSame(t, models.DefaultModel, "main")
	wantSame(t, models.Aliases, map[string]string{"haiku": "small", "opus": "mine"})

	elsewhere := newMachine(t, files, append(environ, "OPENAI_BASE_URL=http://localhost/v1", "OPENAI_MODEL=local")...)
	wantSame(t, elsewhere.snapshot().Models.Aliases, map[string]string{"opus": "mine"})
}
