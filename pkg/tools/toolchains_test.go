//go:build full

package tools_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/rules"
)

// polyglot is a Go, a Node, a Python and a Rust project in one folder, each with a dependency.
var polyglot = map[string]string{
	"README.md": "# Title\n", ".gitignore": "node_modules\n.venv\ntarget\n", ".env": "KEY=private\n",
	"data/items.csv": "name,count\na,1\nb,2\n", "scripts/check.sh": "#!/bin/sh\necho checked\n", "Makefile": "test:\n\tgo test ./...\n",

	"main.go": "package main\n\nimport \"github.com/google/uuid\"\n\n" +
		"func add(a, b int) int { return a + b }\n\nfunc main() { println(uuid.Nil.String()) }\n",
	"main_test.go": "package main\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",

	"package.json": `{"name": "demo", "version": "1.0.0", "scripts": {"test": "node --test", "build": "greet > dist.txt"},
		"dependencies": {"greet": "file:vendored/greet"}}`,
	".npmrc":                      "install-links=true\n",
	"vendored/greet/package.json": `{"name": "greet", "version": "1.0.0", "bin": "cli.js"}`,
	"vendored/greet/cli.js":       "#!/usr/bin/env node\nconsole.log('greetings')\n",
	"src/index.js":                "exports.add = (a, b) => a + b // hello\n",
	"src/index.test.js":           "require('node:test')('adds', () => require('node:assert').equal(require('./index').add(1, 2), 3))\n",
	"src/server.js":               "require('node:http').createServer((_, res) => res.end('up')).listen(8123, '127.0.0.1')\n",

	"app.py": "def add(a, b):  # TODO\n    return a + b\n",
	"test_app.py": "import unittest, app\n\nclass T(unittest.TestCase):\n" +
		"    def test_add(self):\n        self.assertEqual(app.add(1, 2), 3)\n",

	"crate/Cargo.toml":  "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[dependencies]\nitoa = \"1\"\n",
	"crate/src/main.rs": "fn main() { println!(\"{}\", itoa::Buffer::new().format(3)); }\n\n#[test]\nfn adds() { assert_eq!(1 + 2, 3); }\n",
}

const installDependencies = `go mod init example.com/demo; go get github.com/google/uuid@v1.6.0; go mod tidy
	npm install --offline --no-audit
	python3 -m venv --without-pip .venv; echo 'name = "installed"' > "$(echo .venv/lib/*/site-packages)/installed.py"
	(cd crate; cargo fetch)
	git init -q; git add -A -- . ':!.env'; git -c user.name=t -c user.email=t@example.com commit -qm first`

func TestEverydayCommandsSucceedInTheSandbox(t *testing.T) {
	b := newBench(t, polyglot)
	t.Setenv("GOWORK", "off")
	b.confine(rules.ModeAutoEdit, rules.SandboxAuto)
	install := exec.Command("bash", "-ec", installDependencies)
	install.Dir = b.Root
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	ran := 0
	for _, line := range everydayCommands(t) {
		if !b.runsUnasked(line) {
			continue
		}
		// A pipe into tail would hide a failure, and one into head would cause one.
		if strings.Contains(line, "| tail") {
			line = "set -o pipefail; " + line
		}
		if got := b.call(shell, args{"command": line, "timeout": 600_000}); got.IsError {
			t.Errorf("%s\n%s", line, got.Text)
		}
		ran++
	}
	if t.Log(ran, "ran unasked"); ran < 95 {
		t.Fail()
	}
}

func TestCargoCanDescribeAReadOnlyProject(t *testing.T) {
	b := newBench(t, map[string]string{
		"Cargo.toml": "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n", "src/lib.rs": "",
		"Cargo.lock": "version = 3\n\n[[package]]\nname = \"demo\"\nversion = \"0.1.0\"\n",
	})
	b.confine(rules.ModeDefault, rules.SandboxAuto)
	b.want(shell, args{"command": "cargo tree --locked --format {lib}"}, "demo")
}
