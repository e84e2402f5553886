package tools

import (
	"context"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// ExecResult is the outcome of a script's exec(). A command that timed out has exit code 124.
type ExecResult struct {
	ExitCode       int
	Stdout, Stderr string
	TimedOut       bool
	// Refusal is set if the sandbox blocked part of what the command tried. ExecOutside can then ask for more.
	Refusal *agentv1.Refusal
}

// Exec prepares a script's exec(), which the same rules judge as an agent's commands. The error of
// run is ctx's, or says why there is no faithful result: the command could not start, or printed too much.
func Exec(env *Env, e *scriptv1.Exec) (action *agentv1.Action, run func(context.Context) (ExecResult, error)) {
	return prepareExec(env, e, false)
}

// ExecOutside is Exec as a request to run the command outside the sandbox.
func ExecOutside(env *Env, e *scriptv1.Exec) (action *agentv1.Action, run func(context.Context) (ExecResult, error)) {
	return prepareExec(env, e, true)
}

// ExecApproved is Exec for a command that the user gave, which runs outside the sandbox unless the settings confine all.
func ExecApproved(env *Env, e *scriptv1.Exec) (action *agentv1.Action, run func(context.Context) (ExecResult, error)) {
	if action, run = ExecOutside(env, e); env.Policy.Decide(action).Verdict == rules.Deny {
		return Exec(env, e)
	}
	return action, run
}

func prepareExec(env *Env, e *scriptv1.Exec, askOutside bool) (*agentv1.Action, func(context.Context) (ExecResult, error)) {
	c := newCommand(env, e.GetCommand(), fspath.Real(env.Root), timeLimit(e.GetTimeoutMs(), maxCommandTime, maxExecTime))
	if len(e.GetArgv()) > 0 {
		c.argv, c.line = e.GetArgv(), CommandLine(e.GetArgv()...)
	}
	return c.newAction(askOutside), func(ctx context.Context) (ExecResult, error) {
		if err := c.validate(); err != nil {
			return ExecResult{}, err
		}
		stdout, stderr := &Ends{Limit: maxExecOutput}, &Ends{Limit: maxExecOutput}
		end, err := c.run(ctx, stdout, stderr)
		if err != nil {
			return ExecResult{}, err
		}
		if stdout.Cut() {
			// A script would parse the rest as if it were whole.
			return ExecResult{}, fmt.Errorf("the command printed more than %d MiB; send its output to a file", maxExecOutput>>20)
		}
		result := ExecResult{ExitCode: end.exitCode, Stdout: stdout.String(), Stderr: stderr.String(), TimedOut: end.timedOut}
		if c.confined() {
			// Errors come last, and matching megabytes of data for them would be slow.
			result.Refusal, _ = c.refusal(end.process.Blocked(lastBytes(result.Stdout) + "\n" + lastBytes(result.Stderr)))
		}
		return result, nil
	}
}

func lastBytes(text string) string { return text[max(0, len(text)-maxCommandOutput/2):] }

// CommandLine spells arguments as a shell would take them.
func CommandLine(argv ...string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = quote(arg)
	}
	return strings.Join(words, " ")
}

// quote spells one argument as a shell word, for the rules and for people.
func quote(arg string) string {
	if quoted, err := syntax.Quote(arg, syntax.LangPOSIX); err == nil {
		return quoted
	}
	return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
}
