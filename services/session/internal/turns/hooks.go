package turns

import (
	"cmp"
	"slices"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/recorder"
)

// promptHooks runs the hooks of a session's start, if they are due, and those of a prompt. A prompt that they block
// never enters the model's history.
func (r *response) promptHooks(text string) error {
	// Skein's own commands, such as /workflows, reach no model.
	name, _, slashed := command.Split(text)
	if c, known := command.Find(r.commands.ForUser, name); slashed && known && c.Source() == command.SourceBuiltIn {
		return nil
	}
	if err := r.startHooks(); err != nil || text == "" {
		return err
	}
	answer, err := r.fire(hooks.Event{Name: hooks.UserPromptSubmit, Text: text})
	if answer.Blocked() || answer.StopReason != "" {
		reason := cmp.Or(answer.StopReason, answer.Reason)
		return &sessionevent.Failure{Code: sessionevent.PromptBlocked, Message: "a hook blocked the prompt: " + reason}
	}
	r.addContext(answer)
	return err
}

func (r *response) startHooks() error {
	atStart := func(h *configv1.Hook) bool { return h.Event == hooks.SessionStart }
	if r.started || !slices.ContainsFunc(r.env.Snapshot.Hooks, atStart) {
		r.started = true
		return nil
	}
	history, err := r.history()
	if err != nil {
		return err
	}
	event := hooks.Event{Name: hooks.SessionStart, Source: "startup"}
	if len(history) > 0 {
		event.Source = "resume"
	}
	answer, err := r.fire(event)
	if answer.Blocked() {
		r.recorder.Warn("a SessionStart hook says: " + answer.Reason)
	}
	r.addContext(answer)
	if len(answer.Variables) > 0 {
		r.env = r.Environments.SetVariables(r.env, answer.Variables)
		r.recorder.Policy = r.env.Policy
	}
	r.started = err == nil
	return err
}

func (r *response) fire(event hooks.Event) (hooks.Answer, error) {
	spec := agent.Spec{Identity: telemetry.Identity{Session: r.Session.ID}, Env: r.toolEnv(), Project: r.env.Kit.Project(nil)}
	answer, err := spec.Fire(r.ctx, event, r.history)
	r.recorder.Warn(answer.Warnings...)
	return answer, err
}

func (r *response) addContext(answer hooks.Answer) {
	if answer.Context != "" {
		r.recorder.Append(recorder.Message(agentv1.Role_ROLE_NOTE, agent.HookContext+answer.Context))
	}
}
