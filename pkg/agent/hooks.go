package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Whatever a hook tells the model goes into a note or a tool's result. It is then in the transcript, so an agent
// that goes on from there runs no hook again for what is behind it.
const (
	// HookContext opens the words that a hook adds for a model.
	HookContext   = "A hook of the user's adds:\n"
	hookFeedback  = "A hook of the user's objects:\n"
	hookSendsBack = "A hook of the user's does not accept that you are done. Deal with this, then give your answer again:\n"
	hookStopped   = "a hook stopped the agent: "

	// maxSendBacks ends the quarrel with a stop hook that is never satisfied.
	maxSendBacks = 8
)

// Fire runs the agent's hooks for an event. Run does so for all events but a session's start and its prompts.
// messages gives the conversation so far, for the hooks' transcript, and may be nil.
func (s *Spec) Fire(ctx context.Context, event hooks.Event, messages func() ([]*agentv1.Message, error)) (hooks.Answer, error) {
	caller := hooks.Caller{SessionID: cmp.Or(s.Identity.Session, s.Project.runID), AgentID: s.idForHooks(), Env: s.Env, Messages: messages}
	return s.Project.hooks.Fire(ctx, caller, event)
}

func (s *Spec) idForHooks() string { return cmp.Or(s.AgentID, fmt.Sprint("call-", s.Identity.Call)) }

// agentHooks runs the hooks of one agent, and passes on what they say.
type agentHooks struct {
	spec *Spec
	log  *transcript
	// logMu guards log, to which other calls of a turn add their results while a hook starts.
	logMu *sync.Mutex
	tools toolbox
	// note tells the model something.
	note func(text string)

	// mu guards the rest while tools run side by side.
	mu sync.Mutex
	// stopReason is set once a hook has ended the agent's work.
	stopReason string
	warnings   []string
}

// fire runs an event's hooks, and keeps their warnings and any order to stop.
func (h *agentHooks) fire(ctx context.Context, event hooks.Event) (hooks.Answer, error) {
	answer, err := h.spec.Fire(ctx, event, h.messages)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.warnings = append(h.warnings, answer.Warnings...)
	if answer.StopReason != "" && h.stopReason == "" {
		h.stopReason = answer.StopReason
	}
	return answer, err
}

// watchTools reports whether a tool call may run a hook.
func (h *agentHooks) watchTools() bool {
	set := h.spec.Project.hooks
	return set.Has(hooks.PreToolUse) || set.Has(hooks.PostToolUse) || set.Has(hooks.PostToolUseFailure)
}

// messages stops at a call that has no result yet, so that a later list only adds to this one.
func (h *agentHooks) messages() (list []*agentv1.Message, _ error) {
	h.logMu.Lock()
	defer h.logMu.Unlock()
	for _, s := range h.log.steps {
		list = append(list, s.message)
		for _, call := range s.calls {
			if call.result == nil {
				break
			}
			list = append(list, call.result)
		}
	}
	return list, nil
}

// atEnd removes a subagent's transcript. A session's conversation keeps its own for the next turn.
func (h *agentHooks) atEnd() {
	if project := h.spec.Project; project.subagent && project.hooks != nil {
		project.hooks.Ended(h.spec.idForHooks())
	}
}

// atStart runs when a subagent has not taken a turn yet.
func (h *agentHooks) atStart(ctx context.Context) error {
	begun := func(s *step) bool {
		return s.message.Role == agentv1.Role_ROLE_ASSISTANT || s.message.Role == agentv1.Role_ROLE_SUMMARY || isNote(s, HookContext)
	}
	if !h.spec.Project.subagent || !h.spec.Project.hooks.Has(hooks.SubagentStart) || slices.ContainsFunc(h.log.steps, begun) {
		return nil
	}
	answer, err := h.fire(ctx, hooks.Event{Name: hooks.SubagentStart})
	if answer.Context != "" {
		h.note(HookContext + answer.Context)
	}
	return err
}

func isNote(s *step, opening string) bool {
	return s.message.Role == agentv1.Role_ROLE_NOTE && strings.HasPrefix(s.message.Text, opening)
}

// atStop runs when the agent has ended, and reports whether a hook sent it back to work.
func (h *agentHooks) atStop(ctx context.Context, outcome *Outcome, endedByTool bool) (sentBack bool, err error) {
	event := hooks.Event{Name: hooks.Stop, Text: outcome.Text}
	if h.spec.Project.subagent {
		event.Name = hooks.SubagentStop
	}
	if !h.spec.Project.hooks.Has(event.Name) || h.stopReason != "" {
		return false, nil
	}
	if outcome.JSON != "" {
		event.Text = outcome.JSON
	}
	sendBacks := 0
	for _, s := range h.log.steps[slices.Index(h.log.steps, h.log.task)+1:] {
		if isNote(s, hookSendsBack) {
			sendBacks++
		}
	}
	event.Continued = sendBacks > 0
	answer, err := h.fire(ctx, event)
	switch canGoOn := outcome.Failure == "" && !endedByTool && answer.StopReason == ""; {
	case err != nil, !answer.Blocked(), !canGoOn:
		return false, err
	case sendBacks >= maxSendBacks:
		outcome.Doubt = "a " + event.Name + " hook still objects to its answer: " + tools.Summary(answer.Reason)
		h.warnings = append(h.warnings, "An agent stopped although "+outcome.Doubt)
		return false, nil
	}
	h.note(hookSendsBack + answer.Reason)
	return true, nil
}

// beforeTool runs the hooks before a call. It gives the call as they left it, with their verdict and the agent's limits
// in its action for the policy to judge, and with the hooks after it as part of its Run. A problem is for the model to read.
func (h *agentHooks) beforeTool(ctx context.Context, call *agentv1.ToolCall, prepared *tools.Call) (
	_ *agentv1.ToolCall, _ *tools.Call, problem string, err error,
) {
	set := h.spec.Project.hooks
	var before hooks.Answer
	if set.Has(hooks.PreToolUse) {
		select {
		case <-h.spec.Halt:
			return nil, nil, "", ErrHalted
		default:
		}
		if before, err = h.fire(ctx, hooks.Event{Name: hooks.PreToolUse, Call: call, Action: prepared.Action}); err != nil {
			return nil, nil, "", err
		}
	}
	if before.ArgumentsJSON != "" && !before.Blocked() {
		call = proto.CloneOf(call)
		call.ArgumentsJson = before.ArgumentsJSON
		if prepared, problem = h.tools.prepare(call); problem != "" {
			return call, nil, "A hook changed this call's arguments to ones that do not fit: " + problem, nil
		}
	}
	if reason := h.stopped(); reason != "" {
		before.Verdict, before.Reason = agentv1.HookVerdict_HOOK_VERDICT_DENY, reason
	}
	if action := prepared.Action; action != nil {
		action.Limits, action.HookVerdict, action.HookReason = h.spec.Project.limits, before.Verdict, before.Reason
	}
	if set != nil {
		prepared = h.withHooksAfter(call, *prepared, before.Context)
	}
	return call, prepared, "", nil
}

func (h *agentHooks) withHooksAfter(call *agentv1.ToolCall, prepared tools.Call, contextBefore string) *tools.Call {
	run := prepared.Run
	prepared.Run = func(ctx context.Context) (tools.Result, error) {
		result, err := run(ctx)
		if err != nil {
			return result, err
		}
		event := hooks.Event{Name: hooks.PostToolUse, Call: call, Action: prepared.Action, Result: result}
		if result.IsError {
			event.Name = hooks.PostToolUseFailure
		}
		// The call has had its effect, so its result is kept even if the hooks are cut off.
		after, _ := h.fire(ctx, event)
		if added := strings.TrimSpace(contextBefore + "\n" + after.Context); added != "" {
			result.Text += "\n\n" + HookContext + added
		}
		if after.Blocked() {
			result.Text += "\n\n" + hookFeedback + after.Reason
		}
		return result, nil
	}
	return &prepared
}

// stopped gives the reason with which a hook has ended the agent's work, or "".
func (h *agentHooks) stopped() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stopReason
}

// SameResult reports whether a tool's text is that of a recorded result, less what hooks added to that.
func SameResult(recorded, text string) bool {
	added, ok := strings.CutPrefix(recorded, text)
	return ok && (added == "" || strings.HasPrefix(added, "\n\n"+HookContext) || strings.HasPrefix(added, "\n\n"+hookFeedback))
}
