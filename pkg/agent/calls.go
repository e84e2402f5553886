package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// runCalls gives each of the turn's calls a result, unless it returns an error.
func (a *agent) runCalls(ctx context.Context, turn *step) error {
	var work, answers []*callState
	for i := range turn.calls {
		switch call := &turn.calls[i]; {
		case call.result != nil:
		case call.writeStarted:
			a.append(errorResult(call.ToolCall, unknownOutcome))
		case turn.message.IsError && i == len(turn.calls)-1:
			a.append(errorResult(call.ToolCall, cutOffCall))
		case a.spec.Schema.isAnswer(call):
			answers = append(answers, call)
		default:
			work = append(work, call)
		}
	}
	if len(work) > 0 {
		if err := a.runTools(ctx, work); err != nil {
			return err
		}
	}
	for _, call := range answers {
		a.append(a.spec.Schema.judgeAnswer(turn, call.ToolCall))
	}
	return nil
}

// runTools runs calls in order, but neighbouring concurrent ones side by side.
func (a *agent) runTools(ctx context.Context, calls []*callState) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running errgroup.Group
	defer func() {
		if err != nil && !errors.Is(err, ErrHalted) {
			cancel(err)
		}
		// A tool that fails cancels the others, whose errors only echo it.
		if running.Wait() != nil {
			err = context.Cause(ctx)
		}
	}()

	for _, call := range calls {
		if result := a.stored.standingResult(call.ToolCall); result != nil {
			a.append(result)
			continue
		}
		prepared, problem := a.tools.prepare(call.ToolCall)
		if problem != "" {
			a.append(errorResult(call.ToolCall, problem))
			continue
		}
		if !prepared.Concurrent {
			_ = running.Wait() // a failure has cancelled ctx, which start checks
		}
		// Reading a file leaves no trace, so its call is committed along with its result.
		onlyReads := prepared.Concurrent && prepared.Action.GetKind() == agentv1.ActionKind_ACTION_KIND_READ && !a.hooks.watchTools()
		if !onlyReads {
			if err := a.commit(ctx, false); err != nil {
				return err
			}
		}
		hooked, prepared, problem, err := a.hooks.beforeTool(ctx, call.ToolCall, prepared)
		if err != nil {
			return err
		} else if problem != "" {
			a.append(errorResult(call.ToolCall, problem))
			continue
		}
		started, err := a.start(ctx, hooked, prepared.Action, hooked != call.ToolCall)
		switch {
		case err != nil:
			return err
		case !started:
		case prepared.Concurrent && len(calls) > 1:
			running.Go(func() error {
				err := a.execute(ctx, call, prepared)
				if err != nil {
					cancel(err)
				}
				return err
			})
		default:
			if err := a.execute(ctx, call, prepared); err != nil {
				return err
			}
		}
	}
	return nil
}

// start gets the call authorized and records that it is about to run, or that it was refused.
func (a *agent) start(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action, changedByHook bool) (started bool, err error) {
	grant, err := a.authorize(ctx, call, action)
	if err != nil {
		return false, err
	}
	if grant.Refusal != nil {
		result := errorResult(call, fmt.Sprintf(refusedCall, strings.TrimRight(grant.Refusal.Reason, ".")))
		result.Refusal = grant.Refusal
		telemetry.ToolRefused(ctx, call.Name, call.Id)
		a.append(result)
		return false, nil
	}
	start := &agentv1.Message{Role: agentv1.Role_ROLE_TOOL_START, ToolCallId: call.Id, ToolName: call.Name, Writes: grant.Writes}
	if changedByHook {
		start.ToolCalls = []*agentv1.ToolCall{call} // a recheck repeats what really ran
	}
	a.append(start)
	if grant.Writes {
		if err := a.commit(ctx, true); err != nil {
			return false, err
		}
	}
	a.observe(Activity{Text: strings.TrimSpace(call.Name + " " + action.GetSummary())})
	return true, nil
}

func (a *agent) authorize(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action) (Grant, error) {
	select {
	case <-a.spec.Halt:
		return Grant{}, ErrHalted
	case <-ctx.Done():
		return Grant{}, ctx.Err()
	default:
	}
	a.clock.setWaiting(true)
	defer a.clock.setWaiting(false)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-a.spec.Halt:
			cancel(ErrHalted)
		case <-ctx.Done():
		}
	}()
	grant, err := a.host.Authorize(ctx, call, action)
	// A question that the pause cut short has not been answered, and is asked again later.
	if (err != nil || grant.Refusal.GetUnanswered()) && ctx.Err() != nil {
		return Grant{}, context.Cause(ctx)
	}
	return grant, err
}

func (a *agent) execute(ctx context.Context, call *callState, prepared *tools.Call) error {
	ctx, span := telemetry.StartTool(ctx, call.Name, call.Id)
	isCommand := prepared.Action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND
	if fence, ok := a.host.(Fence); ok && isCommand && call.writeStarted {
		ctx = Fenced(ctx, fence.MayStart)
	}
	result, err := prepared.Run(tools.WithCallID(context.WithValue(ctx, searcherKey{}, a), call.Id))
	span.End(result.IsError, cmp.Or(err, ctx.Err()))
	if err != nil {
		return err
	}
	if result.IsError && ctx.Err() != nil {
		return ctx.Err() // it was cut off, which is not the same as failing
	}
	m := toolResult(call.ToolCall, result.Text)
	m.IsError, m.DetailJson, m.Refusal = result.IsError, result.DetailJSON, result.Refusal
	a.append(m)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.endTurn = a.endTurn || result.EndTurn; result.Job != nil {
		a.jobs = append(a.jobs, result.Job)
	}
	return nil
}
