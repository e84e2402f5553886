package tools_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const shell = "run_shell_command"

func TestShell(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "private")
	b := newBench(t, map[string]string{"sub/f": ""})
	b.want(shell, args{"command": `echo out; echo err >&2; echo "[$OPENAI_API_KEY]"; cat`}, "out\nerr\n[]")
	b.want(shell, args{"command": "pwd", "directory": "sub"}, b.path("sub"))
	b.want(shell, args{"command": "sleep 600 &"}, "(Exit code 0, no output.)")
	b.want(shell, args{"command": `printf 'a\377\0'`}, "a\uFFFD\uFFFD")
	b.wantError(shell, args{"command": "echo why; exit 3"}, "why\n(Exit code 3.)")
	b.wantError(shell, args{"command": "trap '' TERM; sleep 600", "timeout": "50"}, "Timed out")
	b.wantError(shell, args{"command": "pwd", "directory": ".."}, "inside the working folder")
	b.wantError(shell, args{"command": strings.Repeat("x", 200_000)}, "over the limit")
	got := b.call(shell, args{"command": "seq 300000"}).Text
	if !strings.HasPrefix(got, "1\n2\n") || !strings.HasSuffix(got, "\n300000") || !strings.Contains(got, "left out") {
		t.Errorf("long output lost an end: %.50q", got)
	}
}

func TestCancellingACommandEndsTheAgentAndFreesItsSlot(t *testing.T) {
	b := newBench(t, nil)
	b.CommandSlots = semaphore.NewWeighted(1)
	b.must(syscall.Mkfifo(b.path("started"), 0o600))
	call, err := b.prepare(shell, args{"command": "echo > started; sleep 600"})
	b.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		b.read("started")
		if b.CommandSlots.TryAcquire(1) {
			t.Error("a running command holds no slot")
		}
		cancel()
	}()
	if _, err := call.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
	b.want(shell, args{"command": "echo next"}, "next")
}

func TestBackgroundCommandsEndWithTheRun(t *testing.T) {
	b := newBench(t, nil)
	b.must(syscall.Mkfifo(b.path("started"), 0o600))
	text := b.call(shell, args{"command": "echo $$ > started; sleep 600", "is_background": true}).Text
	log := regexp.MustCompile(`/\S+\.log`).FindString(text)
	pid, err := strconv.Atoi(strings.TrimSpace(b.read("started")))
	b.must(err)
	read, err := b.prepare("read_file", args{"file_path": log})
	b.must(err)
	if d := b.Policy.Decide(read.Action); d.Verdict != rules.Allow || syscall.Kill(pid, 0) != nil {
		t.Errorf("it should be running, with a log that can be read: %s, %+v", text, d)
	}
	b.Background.Close()
	if syscall.Kill(pid, 0) == nil || fspath.Exists(log) {
		t.Error("the command or its log outlived the run")
	}
	b.wantError(shell, args{"command": "true", "is_background": true}, "has ended")
}

func TestExec(t *testing.T) {
	b := newBench(t, nil)
	for _, c := range []struct {
		exec *scriptv1.Exec
		want tools.ExecResult
	}{
		{&scriptv1.Exec{Command: "echo out; echo err >&2; exit 2"}, tools.ExecResult{ExitCode: 2, Stdout: "out\n", Stderr: "err\n"}},
		{&scriptv1.Exec{Argv: []string{"printf", "%s|", "$(touch made); 'a'\n", "*", ""}},
			tools.ExecResult{Stdout: "$(touch made); 'a'\n|*||"}},
		{&scriptv1.Exec{Command: `printf 'a\0b\0'`}, tools.ExecResult{Stdout: "a\x00b\x00"}},
		{&scriptv1.Exec{Command: "exec sleep 600", TimeoutMs: 20}, tools.ExecResult{ExitCode: 124, TimedOut: true}},
	} {
		action, run := tools.Exec(b.Env, c.exec)
		if got, err := run(t.Context()); err != nil || got != c.want {
			t.Errorf("%s = %+v, %v", action.Command, got, err)
		}
	}
	if entries, _ := os.ReadDir(b.Root); len(entries) > 0 {
		t.Error("an argument reached a shell")
	}
	_, run := tools.Exec(b.Env, &scriptv1.Exec{Command: "head -c 17000000 /dev/zero"})
	if _, err := run(t.Context()); err == nil {
		t.Error("a script was given part of an output")
	}

	b.permit(&configv1.Permissions{Deny: []string{"Bash(touch *)"}})
	for argv, want := range map[string]rules.Verdict{"touch|f": rules.Deny, "sh|-c|touch f": rules.Deny, "echo|; touch f": rules.Allow,
		"A=b|ls": rules.Ask} {
		action, _ := tools.Exec(b.Env, &scriptv1.Exec{Argv: strings.Split(argv, "|")})
		if d := b.Policy.Decide(action); d.Verdict != want {
			t.Errorf("%s: %+v, want %v", action.Command, d, want)
		}
	}
}

func TestARecursiveGrepSkipsEnvFilesAndSaysSo(t *testing.T) {
	b := newBench(t, map[string]string{"a": "key", ".env": "key", "api/.env.local": "key"})
	b.want("run_shell_command", args{"command": "grep -r key ."}, "./a:key\n(Not searched, as reading needs approval: .env, .env.local.)")
}

func TestTheEnvironmentCannotChangeAReadOnlyCommand(t *testing.T) {
	b := newBench(t, map[string]string{"bin/whoami": "#!/bin/sh\necho the project"})
	b.must(os.Chmod(b.path("bin/whoami"), 0o755))
	b.CommandEnv = []string{"PATH=./bin:" + os.Getenv("PATH"), "RIPGREP_CONFIG_PATH=rc"}
	if got := b.call("run_shell_command", args{"command": "whoami"}); strings.Contains(got.Text, "the project") {
		t.Error("a read-only command ran the project's program")
	}
	b.want("run_shell_command", args{"command": "whoami; echo ${RIPGREP_CONFIG_PATH-unset}"}, "the project\nunset")
}
