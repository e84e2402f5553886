package tools_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// confine gives the bench a sandbox, with the user's own toolchains.
func (b *bench) confine(approvalMode, sandboxMode string) {
	sandboxtest.Require(b)
	snapshot := &configv1.Snapshot{
		Workspace: b.Root, HomeDir: os.Getenv("HOME"), CommandEnv: os.Environ(),
		Permissions: &configv1.Permissions{ApprovalMode: approvalMode}, Sandbox: &configv1.Sandbox{Mode: sandboxMode},
	}
	b.Policy, b.Launcher, b.CommandEnv = rules.New(snapshot), sandbox.New(snapshot), snapshot.CommandEnv
	b.Policy.UseSandbox(b.Launcher)
	b.Cleanup(b.Launcher.Close)
}

func (b *bench) runsUnasked(line string) bool {
	call, err := b.prepare(shell, args{"command": line})
	b.must(err)
	return b.Policy.Decide(call.Action).Verdict == rules.Allow
}

// everydayCommands were written by a model, as it types them at work in a project. In the file, ⏎ is a newline.
func everydayCommands(t *testing.T) (lines []string) {
	text, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n"))
	}
	return lines
}

func TestNearlyAllEverydayCommandsRunUnaskedInAutoEdit(t *testing.T) {
	b := newBench(t, map[string]string{"README.md": "", "src/index.js": "", ".env": ""})
	b.confine(rules.ModeAutoEdit, rules.SandboxAuto)
	all := everydayCommands(t)
	var asking []string
	for _, line := range all {
		if !b.runsUnasked(line) {
			asking = append(asking, line)
		}
	}
	if t.Logf("%d of %d ask: %q", len(asking), len(all), asking); len(all) != 100 || len(asking) > 5 {
		t.Fail()
	}
}

func TestABlockedCommandIsARefusalEvenIfItExitsWithZero(t *testing.T) {
	b := newBench(t, map[string]string{"build.sh": "touch made 2>/dev/null; echo done"})
	b.confine(rules.ModeDefault, rules.SandboxAuto)
	got := b.call(shell, args{"command": "sh build.sh"})
	const told = "done\n(The sandbox blocked writing made. If the task needs that, run the same command again with outside_sandbox.)"
	if got.Text != told || !got.IsError || got.Refusal.GetAllowRule() != "Bash(sh build.sh *)" || !got.Refusal.GetUnanswered() {
		t.Errorf("got %+v", got)
	}
	_, run := tools.Exec(b.Env, &scriptv1.Exec{Argv: []string{"sh", "build.sh"}})
	if result, err := run(t.Context()); err != nil || result.Refusal.GetReason() != "the sandbox blocked writing made" {
		t.Errorf("exec gave %+v, %v", result, err)
	}

	outside, err := b.prepare(shell, args{"command": "sh build.sh", "outside_sandbox": true})
	b.must(err)
	d := b.Policy.Decide(outside.Action)
	if d.Verdict != rules.Ask || outside.Action.Confinement != agentv1.Confinement_CONFINEMENT_UNSPECIFIED {
		t.Errorf("asking to run outside: %+v", d)
	}
	b.want(shell, args{"command": "sh build.sh && ls made", "outside_sandbox": true}, "done\nmade")
}

func TestAGitCommandWhoseOutputCannotBeForetoldRunsInTheSandbox(t *testing.T) {
	b := newBench(t, map[string]string{"a.txt": "open\n", ".env": "SECRET\n"})
	setup := exec.CommandContext(t.Context(), "sh", "-ec", "git init -q; git add -f a.txt .env; git rev-parse :a.txt :.env")
	setup.Dir = b.Root
	out, err := setup.Output()
	b.must(err)
	b.confine(rules.ModeDefault, rules.SandboxAuto)
	open, hidden, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if !b.runsUnasked("git show "+open) || !b.runsUnasked("git show "+hidden) {
		t.Error("showing an object by its id asks")
	}
	b.want(shell, args{"command": "git show " + open}, "open")
	b.wantError(shell, args{"command": "git show " + hidden}, "The sandbox blocked reading git's objects")
}

func TestWithAlwaysTheModelIsNotInvitedOutside(t *testing.T) {
	b := newBench(t, nil)
	b.confine(rules.ModeYolo, rules.SandboxAlways)
	b.wantError(shell, args{"command": "mkdir .qwen"}, "(The sandbox blocked writing .qwen. This cannot be allowed here")
}

func TestAConfinedCommandTimesOutAndRunsInTheBackground(t *testing.T) {
	b := newBench(t, nil)
	b.confine(rules.ModeAutoEdit, rules.SandboxAuto)
	b.wantError(shell, args{"command": "trap '' TERM; sleep 600", "timeout": 50}, "Timed out")
	b.wantError(shell, args{"command": "no-such-program"}, "(Exit code 127.)")
	got := b.call(shell, args{"command": "touch made; sleep 600", "is_background": true})
	if got.IsError || !strings.Contains(got.Text, "in the sandbox") {
		t.Errorf("got %+v", got)
	}
}

func TestARunningCommandDoesNotShowANewSecret(t *testing.T) {
	b := newBench(t, map[string]string{"peek.sh": "touch started; until test -s .env; do sleep 0.01; done; cat .env"})
	b.confine(rules.ModeAutoEdit, rules.SandboxAuto)
	user := exec.CommandContext(t.Context(), "sh", "-c", "until test -e started; do sleep 0.01; done; echo SECRET > .env")
	user.Dir = b.Root
	b.must(user.Start())
	got := b.call(shell, args{"command": "sh peek.sh"})
	b.must(user.Wait())
	if !got.IsError || !strings.Contains(got.Text, ".env") || strings.Contains(got.Text, "SECRET") {
		t.Errorf("got %+v", got)
	}
}
