package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os/exec"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// execValue is what the script's exec() gives.
type execValue struct {
	ExitCode int    `json:"exitCode"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	TimedOut bool   `json:"timedOut,omitempty"`
}

func encodeExec(result tools.ExecResult) string {
	encoded, _ := json.Marshal(execValue{result.ExitCode, result.Stdout, result.Stderr, result.TimedOut}) // numbers and strings always encode
	return string(encoded)
}

// commands is the kind of exec().
type commands struct {
	*core
	approvals *approvals
	pool      *pool
}

func newCommands(c *core, asking *approvals) *commands {
	k := &commands{core: c, approvals: asking}
	k.pool = newPool(c, c.setup.Snapshot.GetLimits().GetCommandConcurrency(), k.run)
	return k
}

func (*commands) describe(sc *scriptv1.Call) (runnerv1.CallKind, string) {
	return runnerv1.CallKind_CALL_KIND_EXEC, cmp.Or(sc.GetExec().GetCommand(), strings.Join(sc.GetExec().GetArgv(), " "))
}

func (*commands) key(sc *scriptv1.Call) (resume.Key, error) { return resume.ExecKey(sc.GetExec()), nil }

func (*commands) needsCheck(c *call) bool { return c.plan.Check != nil }

func (k *commands) check(ctx context.Context, c *call) error { return k.recheckCommand(ctx, c) }

func (k *commands) admit(calls []*call) { k.pool.submit(k.withhold(calls)) }

func (k *commands) run(c *call) {
	if k.setup.DryRun {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.calls.makeUp(c, encodeExec(tools.ExecResult{}))
		return
	}
	ctx := k.life.ctx
	k.setup.Script.AwaitRoom(ctx)
	if k.project.present() != nil {
		return
	}
	visit, err := k.worktrees.Enter(ctx, worktree.Request{WorkingDir: c.script.GetExec().GetWorkingDir()})
	if err != nil {
		k.conclude(c, agent.Grant{}, tools.ExecResult{}, err)
		return
	}
	action, run := tools.Exec(k.kit.Env(cmp.Or(visit.Root, k.workspace())), c.script.GetExec())
	grant, err := k.approvals.authorize(ctx, c, action)
	if err != nil || k.project.before(ctx, action, grant) != nil || !k.start(c, action, grant) {
		k.leave(ctx, visit)
		return
	}
	endSpan := k.project.begin(c, action, grant)
	result, err := k.execute(ctx, grant, run)
	endSpan()
	k.leave(ctx, visit)
	// What a read-only command printed while the project went missing is no answer, and it can simply run again.
	if k.project.present() == nil || grant.Writes {
		k.conclude(c, grant, result, err)
	}
}

// execute has the start of a write on disk before it runs.
func (k *commands) execute(
	ctx context.Context, grant agent.Grant, run func(context.Context) (tools.ExecResult, error),
) (tools.ExecResult, error) {
	if grant.Writes {
		if err := k.journal.Sync(ctx); err != nil {
			return tools.ExecResult{}, err
		}
	}
	traced, span := telemetry.StartTool(ctx, "exec", "")
	result, err := run(traced)
	span.End(err != nil || result.ExitCode != 0, ctx.Err())
	return result, err
}

// start reports whether the command is to run. The record starts together with its write,
// so that an open record which wrote is always a command that was cut off.
func (k *commands) start(c *call, action *agentv1.Action, grant agent.Grant) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls.start(c)
	if refusal := grant.Refusal; refusal != nil {
		k.calls.keepRefusal(c, refusal)
		telemetry.ToolRefused(k.life.ctx, "exec", "")
		k.calls.throw(c, "exec()", "the command was refused: "+refusal.GetReason())
		return false
	}
	c.record.Contained = action.GetConfinement() != agentv1.Confinement_CONFINEMENT_UNSPECIFIED
	if !k.project.inCheckout(action) {
		c.record.Root = action.GetRoot()
	}
	if grant.Writes {
		k.calls.wrote(c)
	}
	return true
}

func (k *commands) conclude(c *call, grant agent.Grant, result tools.ExecResult, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		if neverRan := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist); neverRan && c.record != nil {
			c.record.Contained = true
		}
		if k.life.ctx.Err() == nil && !errors.Is(err, journal.ErrUnwritable) {
			k.calls.throw(c, "exec()", err.Error())
		}
		return
	}
	if grant.Writes {
		k.calls.wrote(c)
	}
	// The message has no text, so that the output is stored once. Readers take it from the value.
	k.journal.Message(c.record.GetId(), &agentv1.Message{
		Role: agentv1.Role_ROLE_TOOL, ToolName: "exec", Time: timestamppb.Now(), IsError: result.ExitCode != 0,
	})
	k.calls.finish(c, encodeExec(result))
}
