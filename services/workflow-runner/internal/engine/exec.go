package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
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

func (k *commands) admit(calls []*call) { k.pool.submit(calls) }

func (k *commands) run(c *call) {
	if k.answerUnrun(c) {
		return
	}
	ctx := k.life.ctx
	k.setup.Script.AwaitRoom(ctx)
	visit, err := k.worktrees.Enter(ctx, worktree.Request{WorkingDir: c.script.GetExec().GetWorkingDir()})
	if err != nil {
		k.conclude(c, agent.Grant{}, tools.ExecResult{}, err)
		return
	}
	action, run := tools.Exec(k.kit.Env(cmp.Or(visit.Root, k.workspace())), c.script.GetExec())
	grant, err := k.approvals.authorize(ctx, c, action)
	if err != nil || !k.start(c, grant) {
		k.leave(ctx, visit)
		return
	}
	traced, span := telemetry.StartTool(ctx, "exec", "")
	result, err := run(traced)
	span.End(err != nil || result.ExitCode != 0, ctx.Err())
	k.leave(ctx, visit)
	k.conclude(c, grant, result, err)
}

// answerUnrun settles a call whose command is not to run, and reports whether it did.
func (k *commands) answerUnrun(c *call) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	cutOff := c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_INTERRUPTED && c.plan.Record.GetLastWrite() != nil
	switch {
	case cutOff:
		const message = "%q was cut off, so its outcome is unknown; to run it again, resume with --fresh %q"
		k.calls.throw(c, "exec()", fmt.Sprintf(message, c.view.GetPrompt(), c.view.GetLabel()))
	case k.setup.DryRun:
		k.calls.makeUp(c, encodeExec(tools.ExecResult{}))
	default:
		return false
	}
	return true
}

// start reports whether the command is to run. The record starts together with its write,
// so that an open record which wrote is always a command that was cut off.
func (k *commands) start(c *call, grant agent.Grant) bool {
	k.mu.Lock()
	k.calls.start(c)
	if refusal := grant.Refusal; refusal != nil {
		k.calls.keepRefusal(c, refusal)
		telemetry.ToolRefused(k.life.ctx, "exec", "")
		k.calls.throw(c, "exec()", "the command was refused: "+refusal.GetReason())
	} else if grant.Writes {
		k.calls.wrote(c)
	}
	k.mu.Unlock()
	if grant.Refusal != nil {
		return false
	}
	return !grant.Writes || k.journal.Sync(k.life.ctx) == nil
}

func (k *commands) conclude(c *call, grant agent.Grant, result tools.ExecResult, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		if k.life.ctx.Err() == nil {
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
