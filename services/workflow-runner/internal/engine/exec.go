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
	"github.com/skein/skein/pkg/plaintext"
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
	value := execValue{result.ExitCode, result.Stdout, result.Stderr, result.TimedOut}
	encoded, _ := json.Marshal(value) // numbers and strings always encode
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

func (k *commands) admit(calls []*call) {
	for _, c := range calls {
		if err := k.holdIfReworded(c); err != nil {
			k.end(ending{status: statusFailed, cause: plaintext.Valid(err.Error())})
			return
		}
	}
	k.pool.submit(k.withhold(calls))
}

func (k *commands) run(c *call) {
	if k.setup.DryRun {
		k.runDry(c)
		return
	}
	ctx := k.life.ctx
	k.setup.Script.AwaitRoom(ctx)
	if k.project.present() != nil {
		return
	}
	visit, err := k.worktrees.Enter(ctx, worktree.Request{
		WorkingDir: c.script.GetExec().GetWorkingDir(), OwnOnly: k.setup.Snapshot.GetMember(),
	})
	if err != nil {
		k.conclude(c, agent.Grant{}, tools.ExecResult{}, err)
		return
	}
	env := k.kit.Env(cmp.Or(visit.Root, k.workspace()))
	action, run := tools.Exec(env, c.script.GetExec())
	grant, err := k.approvals.authorize(ctx, c, action)
	if err != nil || k.project.before(ctx, action, grant) != nil || !k.start(c, action, grant) {
		k.leave(ctx, visit)
		return
	}
	result, err := k.execute(ctx, c, action, grant, run)
	if err == nil && result.Refusal != nil {
		grant, result, err = k.retryOutside(ctx, c, env, result.Refusal)
	}
	k.leave(ctx, visit)
	// What a command printed while the project went missing is no answer, so it counts as cut off.
	// One that succeeded and must not run twice is spared that.
	succeeded := err == nil && result.ExitCode == 0
	mustNotRepeat := grant.Writes && !c.claim.Repeatable && !c.record.GetContained()
	if k.project.present() == nil || succeeded && mustNotRepeat {
		k.conclude(c, grant, result, err)
	}
}

// errLeftOpen means that the attempt stopped before a command's second try, which is left to a resume.
var errLeftOpen = errors.New("the attempt has stopped")

// retryOutside asks to run outside the sandbox a command that it blocked, as a model would. A confined command is safe to repeat.
func (k *commands) retryOutside(
	ctx context.Context, c *call, env *tools.Env, blocked *agentv1.Refusal,
) (grant agent.Grant, result tools.ExecResult, err error) {
	action, run := tools.ExecOutside(env, c.script.GetExec())
	action.Detail = strings.TrimSpace(action.GetDetail() + "\nAt the first try, " + blocked.GetReason())
	// A refusal that no answer could lift is not put to anyone.
	grant.Refusal = blocked
	if blocked.GetUnanswered() {
		if grant, err = k.approvals.authorize(ctx, c, action); err != nil {
			return grant, result, errLeftOpen
		}
	}
	if err := k.project.before(ctx, action, grant); err != nil {
		return grant, result, errLeftOpen
	}
	if err := k.restart(c, action, grant, blocked); err != nil {
		return grant, result, err
	}
	if result, err = k.execute(ctx, c, action, grant, run); err == nil && result.Refusal != nil {
		err = k.restart(c, action, agent.Grant{Refusal: result.Refusal}, result.Refusal)
	}
	return grant, result, err
}

// restart is start for the second try. Its error is the refusal, for the script.
func (k *commands) restart(c *call, action *agentv1.Action, grant agent.Grant, blocked *agentv1.Refusal) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if grant.Refusal != nil {
		blocked.Unanswered = grant.Refusal.GetUnanswered()
		k.calls.keepRefusal(c, blocked)
		telemetry.ToolRefused(k.life.ctx, "exec", "")
		return errors.New("the command was refused: " + blocked.GetReason())
	}
	c.record.Contained = action.GetConfinement() != agentv1.Confinement_CONFINEMENT_UNSPECIFIED
	if grant.Writes {
		k.calls.wrote(c)
	}
	return nil
}

// execute has the start of a write on disk before it runs.
func (k *commands) execute(
	ctx context.Context, c *call, action *agentv1.Action, grant agent.Grant, run func(context.Context) (tools.ExecResult, error),
) (tools.ExecResult, error) {
	write := k.project.newWrite(c, action, grant, 0)
	defer write.End(ctx)
	if grant.Writes {
		started := false
		defer func() {
			if !started {
				k.noteNeverRan(c)
			}
		}()
		if err := k.journal.Sync(ctx); err != nil {
			return tools.ExecResult{}, err
		}
		ctx = agent.Fenced(ctx, func(ctx context.Context) error {
			err := k.project.mayStart(ctx, write)
			started = err == nil
			return err
		})
	}
	traced, span := telemetry.StartTool(ctx, "exec", "")
	result, err := run(traced)
	span.End(err != nil || result.ExitCode != 0, ctx.Err())
	return result, err
}

// noteNeverRan lets a resume run a command unasked, as after Ctrl-C while it waited for its turn.
func (k *commands) noteNeverRan(c *call) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c.record.Contained = true
	k.calls.ledger.Save(c.record)
}

// start reports whether the command is to run. The record starts together with its write,
// so that an open record which wrote is always a command that was cut off.
func (k *commands) start(c *call, action *agentv1.Action, grant agent.Grant) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls.start(c)
	c.record.Site, c.record.CommandKey = c.script.GetExec().GetSite(), resume.CommandKey(c.script.GetExec())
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
		if k.life.ctx.Err() == nil && !errors.Is(err, journal.ErrUnwritable) && !errors.Is(err, errLeftOpen) {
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
