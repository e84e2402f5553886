package rules

import (
	"testing"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestTheScriptsThatTheSettingsRunAreProtected(t *testing.T) {
	w := newWorld(t)
	w.sh("echo true > src/real; ln -s src/real linked", w.root)
	snapshot := &configv1.Snapshot{
		Workspace: w.root, HomeDir: w.top + "/home", Permissions: &configv1.Permissions{ApprovalMode: ModeAutoEdit},
		CommandEnv: []string{"PATH=" + w.root + "/venv/bin:/usr/bin"},
		Hooks: []*configv1.Hook{
			{Command: `"$CLAUDE_PROJECT_DIR"/scripts/guard --strict a.txt >> hook.log`},
			{Command: `jq . | uv run $(git rev-parse --show-toplevel)/check.py && ./linked src`},
			{Command: "bash", Args: []string{"${CLAUDE_PROJECT_DIR}/lint"}},
		},
		AgentTypes: []*configv1.AgentType{{Hooks: []*configv1.Hook{{Command: "node own.mjs"}}}},
		McpServers: []*configv1.McpServer{{Command: "npx", Args: []string{"tsx", "server.ts", "data.json"}, Directory: "mcp"}},
		Models:     &configv1.Models{Models: []*configv1.Model{{KeyCommand: "~/../project/key"}}},
	}
	policy := New(snapshot)
	for path, want := range map[string]Verdict{
		"scripts/guard": Ask, "check.py": Ask, "src/real": Ask, "lint": Ask, "own.mjs": Ask, "mcp/server.ts": Ask, "key": Ask,
		"venv/bin/bash": Ask, "venv/bin/jq": Ask, "venv/bin/pytest": Allow,
		"a.txt": Allow, "hook.log": Allow, "src/m.go": Allow, "scripts/other": Allow, "mcp/data.json": Allow,
	} {
		for _, w.root = range []string{w.top + "/project", w.top + "/tree"} {
			edit, read := policy.Decide(w.file(ToolEdit, path)), policy.Decide(w.file(ToolRead, path))
			confined := policy.FileRules(w.root).Access(w.root + "/" + path)
			if edit.Verdict != want || read.Verdict != Allow || (confined == ReadOnly) != (want == Ask) {
				t.Errorf("%s in %s: an edit %+v, a read %+v, in the sandbox %v", path, w.root, edit, read, confined)
			}
		}
	}
	policy.Allow(policy.Decide(w.file(ToolEdit, "check.py")).AllowRule)
	if d := policy.Decide(w.file(ToolEdit, "check.py")); d.Verdict != Allow {
		t.Errorf("the rule on offer leaves %+v", d)
	}
}

func TestAMembersWorktreeHidesItsCopyOfTheStore(t *testing.T) {
	w := newWorld(t)
	policy := New(&configv1.Snapshot{Workspace: w.root, Member: true, Sandbox: &configv1.Sandbox{StateDir: w.root + "/state"}})
	policy.AllowReading(w.root)
	for _, w.root = range []string{w.top + "/project", w.top + "/project/state/worktrees/one"} {
		for path, want := range map[string]Verdict{"state/tokens.json": Ask, "a.txt": Allow} {
			if d := policy.Decide(w.file(ToolRead, path)); d.Verdict != want {
				t.Errorf("%s in %s: got %+v, want %v", path, w.root, d, want)
			}
		}
	}
}
