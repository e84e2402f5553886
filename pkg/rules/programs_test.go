package rules

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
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

func TestWhatAHooksScriptLoadsIsProtected(t *testing.T) {
	for name, c := range map[string]struct {
		command         string
		files           map[string]string
		protected, free string
	}{
		"bash": {
			command: "hooks/guard",
			files: map[string]string{
				"hooks/guard": "#!/bin/bash\nhere=$(cd \"$(dirname \"$0\")\" && pwd)\nsource \"$here/lib\"\n" +
					". \"${BASH_SOURCE[0]%/*}/second\"\ngrep -q x src/app.py\n(cd tools && ./lint)",
				"hooks/lib": "\ufeffbash \"$CLAUDE_PROJECT_DIR/ci/deep\"\r\n. hooks/guard\r\n",
			},
			protected: "hooks/lib hooks/second HOOKS/Lib ci/deep tools/lint",
			free:      "hooks/notes src/app.py ci/other",
		},
		"a script outside the project": {
			command:   "sh ~/guard.sh",
			files:     map[string]string{"../home/guard.sh": "test -f .guardrc && . ./.guardrc"},
			protected: ".guardrc",
		},
		"Python": {
			command: "timeout 9 python3 -u hooks/check.py",
			files: map[string]string{
				"hooks/check.py":         "import json, yaml as y\nfrom lib import (\n  rules,\n)",
				"hooks/lib/rules.py":     "from .deep import x",
				"hooks/lib/unrelated.py": "",
			},
			protected: "hooks/json.py hooks/re.py hooks/re/__init__.py hooks/_json.so hooks/yaml.py hooks/lib/__init__.py " +
				"hooks/lib/rules.py hooks/lib/deep.py hooks/lib/__pycache__/rules.cpython-313.pyc",
			free: "hooks/deploy.py hooks/lib/unrelated.py hooks/json.md json.py",
		},
		"Python on the command line": {command: `python3 -c 'import sys, mine'`, protected: "json.py mine.py", free: "app.py src/json.py"},
		"a virtual environment": {
			command:   ".venv/bin/python -m checker",
			files:     map[string]string{".venv/pyvenv.cfg": "", ".venv/bin/python": "\x00"},
			protected: ".venv/lib/python3/site-packages/x.pth checker.py checker/__init__.py",
		},
		"JavaScript": {
			command: "node hooks/check.mjs",
			files: map[string]string{
				"hooks/check.mjs":                    "import fs from 'fs'\nimport { a } from '../lib/a.js'\nawait import('@org/kit/part')",
				"lib/a.js":                           `require("./b")`,
				"lib/b/index.js":                     "",
				"node_modules/@org/kit/package.json": `{"dependencies": {"inner": "1"}}`,
			},
			protected: "lib/a.js lib/b.js lib/b/package.json lib/b/index.js hooks/node_modules/@org/kit/index.js " +
				"node_modules/@org/kit/part.js node_modules/inner/index.js",
			free: "lib/c.js lib/b/other.js node_modules/other/index.js node_modules/fs/index.js",
		},
		"npx": {
			command:   "jq -r .file | xargs npx -y prettier@3 --write src/app.js",
			files:     map[string]string{"src/app.js": "require('./part')"},
			protected: "node_modules/.bin/prettier node_modules/prettier/index.cjs .npmrc",
			free:      "src/part.js package.json",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for name, text := range c.files {
				path := filepath.Join(w.root, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
					t.Fatal(err)
				}
			}
			policy := New(&configv1.Snapshot{
				Workspace: w.root, HomeDir: w.top + "/home", Permissions: &configv1.Permissions{ApprovalMode: ModeAutoEdit},
				Hooks: []*configv1.Hook{{Command: c.command}},
			})
			for want, paths := range map[Verdict]string{Ask: c.protected, Allow: c.free} {
				for path := range strings.FieldsSeq(paths) {
					edit, confined := policy.Decide(w.file(ToolEdit, path)), policy.FileRules(w.root).Access(w.root+"/"+path)
					if edit.Verdict != want || (confined == ReadOnly) != (want == Ask) {
						t.Errorf("%s: an edit %+v, in the sandbox %v", path, edit, confined)
					}
				}
			}
		})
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
