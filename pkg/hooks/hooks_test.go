package hooks_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	claude = configv1.Dialect_DIALECT_CLAUDE_CODE
	qwen   = configv1.Dialect_DIALECT_QWEN_CODE
	allow  = agentv1.HookVerdict_HOOK_VERDICT_ALLOW
	ask    = agentv1.HookVerdict_HOOK_VERDICT_ASK
	deny   = agentv1.HookVerdict_HOOK_VERDICT_DENY
)

type bench struct {
	t      testing.TB
	dir    string
	set    *hooks.Set
	caller hooks.Caller
}

// newBench makes each hook a PreToolUse one of Claude Code's, unless it says otherwise.
func newBench(t testing.TB, list ...*configv1.Hook) *bench {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range list {
		h.Event, h.Dialect, h.TimeoutMs = cmp.Or(h.Event, hooks.PreToolUse), cmp.Or(h.Dialect, claude), cmp.Or(h.TimeoutMs, 60_000)
	}
	snapshot := &configv1.Snapshot{Workspace: dir, Hooks: list, Permissions: &configv1.Permissions{ApprovalMode: rules.ModeAutoEdit}}
	runner := hooks.NewRunner(snapshot)
	t.Cleanup(runner.Close)
	launcher := sandbox.New(&configv1.Snapshot{Sandbox: &configv1.Sandbox{StateDir: t.TempDir()}})
	t.Cleanup(launcher.Close)
	env := &tools.Env{Root: dir, Policy: rules.New(snapshot), CommandEnv: []string{"PATH=" + os.Getenv("PATH")}, Launcher: launcher}
	return &bench{t, dir, runner.For(&configv1.AgentType{Name: "critic"}), hooks.Caller{SessionID: "run", AgentID: "7", Env: env}}
}

func (b *bench) event(name, tool, arguments string) hooks.Event {
	b.t.Helper()
	prepared, err := tools.SelectKnown(tools.Builtin(false), []string{tool}, nil)[0].Prepare(b.caller.Env, arguments)
	if err != nil {
		b.t.Fatal(err)
	}
	return hooks.Event{Name: name, Call: &agentv1.ToolCall{Id: "c1", Name: tool, ArgumentsJson: arguments}, Action: prepared.Action}
}

func (b *bench) fire(event hooks.Event) hooks.Answer {
	b.t.Helper()
	answer, err := b.set.Fire(b.t.Context(), b.caller, event)
	if err != nil {
		b.t.Fatal(err)
	}
	return answer
}

func (b *bench) beforeCommand(line string) hooks.Answer {
	b.t.Helper()
	return b.fire(b.event(hooks.PreToolUse, rules.ToolShell, `{"command": "`+line+`"}`))
}

func (b *bench) input(file string) (input map[string]any) {
	b.t.Helper()
	data, err := os.ReadFile(filepath.Join(b.dir, file))
	if err := errors.Join(err, json.Unmarshal(data, &input)); err != nil {
		b.t.Fatal(err)
	}
	return input
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s: -want +got:\n%s", what, diff)
	}
}

func TestEachProductsHookGetsItsOwnNames(t *testing.T) {
	b := newBench(t,
		&configv1.Hook{Event: hooks.PostToolUse, Matcher: "Edit|Write", Command: `cat > "$CLAUDE_PROJECT_DIR/claude"`},
		&configv1.Hook{Event: hooks.PostToolUse, Matcher: "WriteFile", Command: `cat > "$QWEN_PROJECT_DIR/qwen"`, Dialect: qwen},
	)
	event := b.event(hooks.PostToolUse, rules.ToolWrite, `{"file_path": "a.txt", "content": "<é>"}`)
	event.Result.Text = "Wrote it."
	b.fire(event)
	want := map[string]any{
		"hook_event_name": "PostToolUse", "session_id": "run", "agent_id": "7", "agent_type": "critic", "cwd": b.dir,
		"transcript_path": b.input("claude")["transcript_path"], "permission_mode": "acceptEdits", "tool_name": "Write",
		"tool_use_id":   "c1",
		"tool_input":    map[string]any{"file_path": b.dir + "/a.txt", "content": "<é>"},
		"tool_response": map[string]any{"filePath": b.dir + "/a.txt", "success": true},
	}
	same(t, "Claude Code's", b.input("claude"), want)
	want["permission_mode"], want["tool_name"] = "auto_edit", "write_file"
	want["tool_response"] = map[string]any{"llmContent": "Wrote it.", "returnDisplay": "Wrote it."}
	got := b.input("qwen")
	want["tool_call_id"], want["timestamp"], want["transcript_path"] = "c1", got["timestamp"], got["transcript_path"]
	same(t, "Qwen Code's", got, want)
}

func TestWhichHooksMatch(t *testing.T) {
	for _, c := range []struct {
		hook *configv1.Hook
		runs bool
	}{
		{&configv1.Hook{Matcher: "*"}, true},
		{&configv1.Hook{Matcher: "Read, Bash"}, true},
		{&configv1.Hook{Matcher: "Bas"}, false},
		{&configv1.Hook{Matcher: "bash"}, false},
		{&configv1.Hook{Matcher: "B.s"}, true},
		{&configv1.Hook{Matcher: "^(?!Read)"}, true},
		{&configv1.Hook{Matcher: "Bash", Dialect: qwen}, true},
		{&configv1.Hook{Matcher: "^run_shell", Dialect: qwen}, true},
		{&configv1.Hook{Matcher: "edit|", Dialect: qwen}, false},
		{&configv1.Hook{Condition: "Bash(git push *)"}, true},
		{&configv1.Hook{Condition: "Bash(git commit *)"}, false},
	} {
		c.hook.Command = "exit 2"
		same(t, c.hook.String(), newBench(t, c.hook).beforeCommand("make && git push origin").Blocked(), c.runs)
	}
}

func TestExitCodesAndJSONCount(t *testing.T) {
	specific := func(fields string) string { return `echo '{"hookSpecificOutput": {` + fields + `}}'` }
	for command, c := range map[string]struct {
		want  hooks.Answer
		warns string
	}{
		"echo words":                 {},
		"echo no >&2; exit 2":        {want: hooks.Answer{Verdict: deny, Reason: "no"}},
		"echo broke >&2; exit 1":     {warns: "exited with 1, and printed: broke"},
		"echo '{oops'":               {warns: "not the JSON"},
		`echo '{"decision": "nah"}'`: {warns: "none of allow"},

		`echo '{"decision": "block", "reason": "r"}'; exit 1`:                    {want: hooks.Answer{Verdict: deny, Reason: "r"}},
		`echo '{"continue": false, "stopReason": "s", "systemMessage": "m"}'`:    {hooks.Answer{StopReason: "s"}, "says: m"},
		specific(`"permissionDecision": "allow", "additionalContext": "c"`):      {want: hooks.Answer{Verdict: allow, Context: "c"}},
		specific(`"permissionDecision": "allow"`) + "; exit 1":                   {warns: "exited with 1"},
		specific(`"permissionDecision": "ask", "permissionDecisionReason": "r"`): {want: hooks.Answer{Verdict: ask, Reason: "r"}},
		specific(`"updatedInput": {"command": "ls", "run_in_background": true}`): {
			want: hooks.Answer{ArgumentsJSON: `{"command":"ls","is_background":true}`},
		},
	} {
		got := newBench(t, &configv1.Hook{Command: command}).beforeCommand("make")
		if warnings := strings.Join(got.Warnings, "\n"); !strings.Contains(warnings, c.warns) || (warnings == "") != (c.warns == "") {
			t.Errorf("%s warned %q, want %q", command, warnings, c.warns)
		}
		got.Warnings = nil
		same(t, command, got, c.want)
	}
}

func TestTheStrictestAnswerWinsAndACopyRunsOnce(t *testing.T) {
	const objects = "echo no >&2; exit 2"
	b := newBench(t,
		&configv1.Hook{Command: objects}, &configv1.Hook{Command: `echo '{"decision": "approve"}'`}, &configv1.Hook{Command: objects})
	same(t, "answer", b.beforeCommand("make"), hooks.Answer{Verdict: deny, Reason: "no"})
}

func TestAHookThatFailsWarnsOnceAndBlocksOnlyIfItSaysSo(t *testing.T) {
	b := newBench(t, &configv1.Hook{Command: "sleep 600", TimeoutMs: 20})
	first := b.beforeCommand("make")
	if first.Blocked() || len(first.Warnings) != 1 || !strings.Contains(first.Warnings[0], "did not end within 20ms") {
		t.Errorf("got %+v", first)
	}
	same(t, "warnings the second time", len(b.beforeCommand("make").Warnings), 0)
	same(t, "blocked", newBench(t, &configv1.Hook{Command: "exit 1", BlocksOnFailure: true}).beforeCommand("make").Blocked(), true)
}

func TestAHookNeedNotReadALargeInput(t *testing.T) {
	b := newBench(t, &configv1.Hook{Command: "exit 2"})
	event := b.event(hooks.PreToolUse, rules.ToolWrite, `{"file_path": "a", "content": "`+strings.Repeat("x", 1<<20)+`"}`)
	same(t, "blocked", b.fire(event).Blocked(), true)
}

func TestNothingWaitsForABackgroundHookAndCancellingIsNoAnswer(t *testing.T) {
	same(t, "answer", newBench(t, &configv1.Hook{Command: "sleep 600; exit 2", Background: true}).beforeCommand("make"), hooks.Answer{})

	b := newBench(t, &configv1.Hook{Event: hooks.Stop, Command: "sleep 600"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.set.Fire(ctx, b.caller, hooks.Event{Name: hooks.Stop}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkFire(b *testing.B) {
	bench := newBench(b, &configv1.Hook{Command: "exit 0"})
	event := bench.event(hooks.PreToolUse, rules.ToolRead, `{"file_path": "a"}`)
	for b.Loop() {
		bench.fire(event)
	}
}
