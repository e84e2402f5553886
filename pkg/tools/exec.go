package tools

import (
	"context"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// ExecResult is the outcome of a script's exec(). A command that timed out has exit code 124.
type ExecResult struct {
	ExitCode       int
	Stdout, Stderr string
	TimedOut       bool
}

// Exec prepares a script's exec(), which the same rules judge as an agent's commands. The error of
// run is ctx's, or says why there is no faithful result: the command could not start, or printed too much.
func Exec(env *Env, e *scriptv1.Exec) (action *agentv1.Action, run func(context.Context) (ExecResult, error)) {
	c := newCommand(env, e.GetCommand(), fspath.Real(env.Root), timeLimit(e.GetTimeoutMs(), maxCommandTime, maxExecTime))
	if len(e.GetArgv()) > 0 {
		words := make([]string, len(e.GetArgv()))
		for i, arg := range e.GetArgv() {
			words[i] = quote(arg)
		}
		c.argv, c.line = e.GetArgv(), strings.Join(words, " ")
	}
	return c.action(), func(ctx context.Context) (ExecResult, error) {
		if err := c.validate(); err != nil {
			return ExecResult{}, err
		}
		stdout, stderr := &Ends{Limit: maxExecOutput}, &Ends{Limit: maxExecOutput}
		exitCode, timedOut, err := c.run(ctx, stdout, stderr)
		if err == nil && stdout.Cut() {
			// A script would parse the rest as if it were whole.
			return ExecResult{}, fmt.Errorf("the command printed more than %d MiB; send its output to a file", maxExecOutput>>20)
		}
		return ExecResult{ExitCode: exitCode, Stdout: stdout.String(), Stderr: stderr.String(), TimedOut: timedOut}, err
	}
}

// quote spells one argument as a shell word, for the rules and for people.
func quote(arg string) string {
	if quoted, err := syntax.Quote(arg, syntax.LangPOSIX); err == nil {
		return quoted
	}
	return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
}
