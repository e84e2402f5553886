package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// guesswork tells a script's own mistakes, which fail a dry run, from those that come of its made-up answers. mu guards it.
type guesswork struct {
	// written holds the scripts and the args.
	written []string
	// begun says that something has been made up.
	begun bool
}

// mayTaint reports whether a name or a command may have been built from a made-up answer: it has a word that nobody wrote.
func (g *guesswork) mayTaint(texts ...string) bool {
	isUnwritten := func(word string) bool {
		return !slices.ContainsFunc(g.written, func(text string) bool { return strings.Contains(text, word) })
	}
	return g.begun && slices.ContainsFunc(strings.Fields(strings.Join(texts, " ")), isUnwritten)
}

// excuse reports whether a dry run goes on past a fault in these texts, and if so tells the user. It needs mu.
func (c *core) excuse(fault string, texts ...string) bool {
	if !c.setup.DryRun || !c.guesswork.mayTaint(texts...) {
		return false
	}
	c.tally.warn("Passed over, since it may come of a made-up answer: " + clip(fault))
	return true
}

// prepareExcused prepares an agent of a dry run without the names that could not be found, if they are excused.
func (k *agents) prepareExcused(
	ctx context.Context, executor agent.Executor, options *scriptv1.Agent, fault error,
) (*agent.Prepared, error) {
	k.mu.Lock()
	excused := k.excuse(fault.Error(), slices.Concat([]string{options.GetModel()}, options.GetTools(), options.GetDisallowedTools())...)
	k.mu.Unlock()
	if !excused {
		return nil, fault
	}
	options = proto.CloneOf(options)
	options.Model, options.Tools, options.DisallowedTools = "", nil, nil
	prepared, _, err := executor.Prepare(ctx, options)
	return prepared, err
}

// madeUpWorkflow stands in for a nested workflow whose name is excused.
func madeUpWorkflow(name string) *scriptv1.Source {
	return &scriptv1.Source{File: "made-up workflow", Text: "return " + plaintext.Quote("(a made-up result from "+name+")")}
}

// runDry runs a command that can change nothing, since the script's course often depends on what it prints.
// Any other is taken to succeed in silence, unless the rules forbid it.
func (k *commands) runDry(c *call) {
	ctx, exec := k.life.ctx, c.script.GetExec()
	action, run := tools.Exec(k.kit.Env(k.workspace()), exec)
	decision := k.policy.Decide(action)
	// A dry run makes no worktree to run it in.
	runs := decision.Verdict == rules.Allow && !decision.Writes && exec.GetWorkingDir() == ""
	var result tools.ExecResult
	var err error
	if runs {
		k.setup.Script.AwaitRoom(ctx)
		result, err = run(ctx)
	}
	if ctx.Err() != nil {
		return
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	command, words := "`"+clip(action.GetSummary())+"`", append([]string{exec.GetCommand()}, exec.GetArgv()...)
	failed := err != nil || result.ExitCode != 0
	switch {
	case decision.Verdict == rules.Deny && !k.excuse(command+" is refused", words...):
		k.calls.start(c)
		k.calls.throw(c, "exec()", "the command was refused: "+decision.Reason)
		return
	case decision.Verdict == rules.Ask, result.Refusal != nil:
		k.tally.warn(command + " would need approval. It is taken to succeed, with no output.")
	case !runs:
		k.tally.warn(command + " may change something, so it did not run. It is taken to succeed, with no output.")
	case failed && k.excuse(fmt.Sprintf("%s failed", command), words...):
	case err != nil:
		k.calls.start(c)
		k.calls.throw(c, "exec()", err.Error())
		return
	default:
		k.calls.start(c)
		k.calls.finish(c, encodeExec(result))
		return
	}
	k.calls.makeUp(c, encodeExec(tools.ExecResult{}))
}

// ResultJSON gives, once Done, what the script returned.
func (a *Attempt) ResultJSON() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.life.ending.outcome.GetResultJson()
}
