package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// maxOutput leaves room for an answer that holds the whole text of a write.
const maxOutput = 16 << 20

// invocation is one hook at one event.
type invocation struct {
	hook     *configv1.Hook
	snapshot *configv1.Snapshot
	env      *tools.Env
	event    Event
	input    string
	// transcript and envFile are paths. envFile is empty but at a session's start.
	transcript, envFile string
}

func (v invocation) answer(ctx context.Context) Answer {
	limit := time.Duration(v.hook.TimeoutMs) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not end within %s", limit))
	defer cancel()
	answer, err := v.ask(ctx)
	if err == nil {
		return answer
	}
	consequence := "the work went on"
	// A guard that the sandbox keeps from working must not let a member's call through.
	if v.hook.BlocksOnFailure || v.snapshot.GetMember() && v.event.Name == PreToolUse {
		consequence = "that blocks"
		answer.add(Answer{Verdict: agentv1.HookVerdict_HOOK_VERDICT_DENY, Reason: fmt.Sprintf("the hook failed: %v", err)})
	}
	warning := fmt.Sprintf("the %s hook `%s` in %s failed, and %s: %v",
		v.hook.Event, plaintext.ClipRunes(plaintext.OneLine(v.hook.Command), 100), v.hook.Source, consequence, err)
	if exit, ok := errors.AsType[exitError](err); ok && exit.stderr != "" {
		warning += outputMark + tools.Summary(exit.stderr)
	}
	answer.Warnings = append(answer.Warnings, warning)
	return answer
}

// ask runs the hook. Its error says why the hook counts as failed, beside whatever of its answer holds.
func (v invocation) ask(ctx context.Context) (answer Answer, err error) {
	// A member's hook may run the member's code, and variables such as PATH decide what the sandbox shows.
	if v.event.Name == SessionStart && !v.snapshot.GetMember() {
		if v.envFile, err = v.newEnvFile(); err != nil {
			return answer, err
		}
		defer os.Remove(v.envFile)
	}
	stdout, stderr := &tools.Ends{Limit: maxOutput}, &tools.Ends{Limit: maxText}
	exitCode, err := v.run(ctx, stdout, stderr)
	if err != nil {
		return answer, err
	}
	answer, err = interpret(v.event, exitCode, stdout.String(), stderr.String())
	if v.envFile != "" {
		variables, unread := v.readEnvFile(ctx)
		answer.Variables, err = variables, cmp.Or(err, unread)
	}
	return answer, err
}

// outputMark comes before the part of a warning that differs from call to call.
const outputMark = ", and printed: "

// run starts the hook outside the sandbox: it is the user's own program, or one that the user has trusted.
// For a server's member it is confined, since it may run code from the project, which the member can edit.
func (v invocation) run(ctx context.Context, stdout, stderr io.Writer) (exitCode int, err error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer feed.Close()
	var profile *sandbox.Profile
	argv, variables := v.argv(), v.variables()
	if v.snapshot.GetMember() {
		argv = slices.Concat([]string{"env"}, variables, argv) // the sandbox drops variables that it does not know
		profile = &sandbox.Profile{Root: fspath.Real(v.env.Root), Writable: true, Policy: v.env.Policy}
		if v.transcript != os.DevNull {
			profile.Input = filepath.Dir(v.transcript)
		}
	}
	process, err := v.env.Launcher.Start(ctx, sandbox.Command{
		Argv: argv, Dir: v.directory(), Env: slices.Concat(v.env.CommandEnv, variables),
		Stdin: stdin, Stdout: stdout, Stderr: stderr, Profile: profile,
	})
	_ = stdin.Close() // the process has its own copy
	if err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.WriteString(feed, v.input) // a hook need not read its input
		_ = feed.Close()
	}()
	exitCode = process.Wait()
	return exitCode, context.Cause(ctx)
}

func (v invocation) project() string {
	return cmp.Or(v.hook.ProjectDirectory, v.snapshot.GetProjectRoot(), v.snapshot.GetWorkspace())
}

// variables are those that a hook gets beyond a command's.
func (v invocation) variables() []string {
	list := []string{"PWD=" + v.directory()}
	for _, product := range []string{"CLAUDE", "QWEN", "GEMINI"} { // Qwen Code sets all three
		list = append(list, product+"_PROJECT_DIR="+v.project())
	}
	// Empty at other events, so that no hook writes to the file of a Claude Code session that started Skein.
	list = append(list, "CLAUDE_ENV_FILE="+v.envFile)
	for name, value := range v.hook.Env {
		list = append(list, name+"="+value)
	}
	return list
}

func (v invocation) argv() []string {
	if len(v.hook.Args) == 0 {
		return []string{"bash", "--norc", "-c", "--", v.hook.Command}
	}
	// There is no shell to expand these.
	pairs := []string{"${CLAUDE_PROJECT_DIR}", v.project()}
	for name, value := range v.hook.Env {
		pairs = append(pairs, "${"+name+"}", value)
	}
	argv, variables := append([]string{v.hook.Command}, v.hook.Args...), strings.NewReplacer(pairs...)
	for i := range argv {
		argv[i] = variables.Replace(argv[i])
	}
	return argv
}

// directory is the agent's working folder, but for a hook from further up the repository. That one starts in its
// own folder, or the worktree's copy of it, so that `./scripts/guard.sh` is found wherever Skein was started.
func (v invocation) directory() string {
	if v.hook.ProjectDirectory == "" {
		return v.env.Root
	}
	up, _ := filepath.Rel(v.snapshot.GetWorkspace(), v.hook.ProjectDirectory)
	down, _ := filepath.Rel(v.hook.ProjectDirectory, v.snapshot.GetWorkspace())
	if dir := filepath.Join(v.env.Root, up); filepath.Join(dir, down) == v.env.Root {
		return dir
	}
	return v.env.Root
}
