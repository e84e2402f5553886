package executor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// guard holds one call's program to the rules.
type guard struct {
	*spec
	host     agent.Host
	callID   uint32
	warnings []string
}

// violation is something that the program did against the rules. It fails the call.
type violation struct{ error }

// ask is the one way to the host's approval.
func (g *guard) ask(ctx context.Context, call *toolCall) (agent.Grant, error) {
	g.redactAction(call.action)
	grant, err := g.host.Authorize(ctx, call.stored, call.action)
	if err != nil {
		return grant, hostError{err}
	}
	return grant, nil
}

// refusal is one that the policy did not make. The action carries it, so that a resume does not take it for lifted.
func refusal(action *agentv1.Action, format string, args ...any) agent.Grant {
	action.HookVerdict, action.HookReason = agentv1.HookVerdict_HOOK_VERDICT_DENY, fmt.Sprintf(format, args...)
	return agent.Grant{Refusal: &agentv1.Refusal{Action: action, Reason: action.HookReason}}
}

// authorize decides a call that the program asks about, as for any agent: by the hooks, the policy and a person.
func (g *guard) authorize(ctx context.Context, call *toolCall) (agent.Grant, error) {
	action := call.action
	unexplained := isUnexplained(action)
	switch rule := g.uncheckedRule(action); {
	case !g.offers(action):
		return refusal(action, "this agent does not have %s", action.Tool), nil
	case rule != "":
		return refusal(action, "%s did not say what the call would touch, so the rule %s cannot be checked", g.Name, rule), nil
	case unexplained && g.env.Policy.Mode() == rules.ModePlan:
		return refusal(action, "plan mode refuses anything that may make a change"), nil
	case g.role.ReadOnly && !g.confined && action.Kind == kindCommand && g.env.Policy.Decide(action).Writes:
		return refusal(action, "this agent's type changes nothing"), nil
	}

	hooked := agent.Spec{Project: g.role.Project, Env: g.env, Identity: telemetry.Identity{Call: g.callID}}
	answer, err := hooked.Fire(ctx, hooks.Event{Name: hooks.PreToolUse, Call: call.stored, Action: action}, nil)
	g.warnings = append(g.warnings, answer.Warnings...)
	switch {
	case err != nil:
		return agent.Grant{}, err
	case answer.StopReason != "":
		return agent.Grant{}, fmt.Errorf("was stopped by a hook: %s", answer.StopReason)
	case answer.ArgumentsJSON != "" && !answer.Blocked():
		return refusal(action, "a hook changed its arguments, which cannot be done for an executor"), nil
	}
	action.HookVerdict, action.HookReason = answer.Verdict, answer.Reason
	grant, err := g.ask(ctx, call)
	grant.Writes = grant.Writes || unexplained
	return grant, err
}

// isUnexplained is true for a call whose command, file or address the program does not give.
func isUnexplained(action *agentv1.Action) bool {
	return action.Kind == kindOther && action.Tool != rules.ToolSearch
}

// uncheckedRule gives a deny or ask rule that may bear on an unexplained call, or "".
func (g *guard) uncheckedRule(action *agentv1.Action) string {
	if restrictions := g.restrictions(action.Tool); isUnexplained(action) && len(restrictions) > 0 {
		return restrictions[0]
	}
	return ""
}

func (g *guard) offers(action *agentv1.Action) bool {
	if action.Kind == kindInternal {
		return !g.role.Disallows(action.Tool)
	}
	// A type that may edit may also create, since not every program tells the two apart.
	return g.role.Offers(action.Tool) || action.Tool == rules.ToolWrite && g.role.Offers(rules.ToolEdit) && !g.role.Disallows(action.Tool)
}

func (g *guard) restrictions(tool string) []string {
	if tool == rules.ToolEdit {
		tool = rules.ToolWrite // which the rules on both cover
	}
	return g.env.Policy.Restrictions(tool)
}

// review judges a call that the program made without asking. The grant has a refusal if the sandbox, or the program
// itself, stopped what the rules forbid. The error says that nothing did.
func (g *guard) review(ctx context.Context, call *toolCall) (agent.Grant, error) {
	action := call.action
	// Qwen Code applies the rules in the settings that it shares with Skein, and then does not say what the call was.
	if call.status == "failed" && !call.began && strings.Contains(call.result(), "denied by permission rules") {
		return refusal(action, "%s refused it: %s", g.Name, tools.Summary(call.result())), nil
	}
	decision := g.env.Policy.Decide(action)
	isEdit := action.Tool == rules.ToolEdit || action.Tool == rules.ToolWrite
	isCommand := action.Tool == rules.ToolShell
	isWeb := action.Tool == rules.ToolFetch || action.Tool == rules.ToolSearch
	mayHaveWritten := action.Kind == kindOther && (isEdit || isCommand)
	uncheckedRule := g.uncheckedRule(action)
	if decision.Verdict == rules.Allow && g.offers(action) && uncheckedRule == "" {
		grant, err := g.ask(ctx, call) // which notes the files that it read or wrote
		grant.Writes = grant.Writes || mayHaveWritten
		return grant, err
	}
	hidden := g.confined && strings.Contains(strings.ToLower(call.result()), "permission denied") && !decision.Writes
	// A command that failed has still run.
	stopped := call.status == "failed" && (!isCommand || !call.began)
	if decision.Verdict != rules.Allow && hidden || decision.Verdict == rules.Deny && stopped {
		return agent.Grant{Refusal: &agentv1.Refusal{Action: action, Reason: decision.Reason, AllowRule: decision.AllowRule}}, nil
	}
	if stopped {
		return agent.Grant{}, nil
	}

	grant := agent.Grant{Writes: decision.Writes || mayHaveWritten}
	rule := g.brokenRule(call)
	// Such as its list of things to do.
	isProgramsOwn := action.Kind == kindInternal || action.Kind == kindOther && !isEdit && !isCommand && !isWeb
	switch {
	case rule != "":
		return grant, violation{fmt.Errorf("used %s (%s) without asking, against the rule %s", action.Tool, action.Summary, rule)}
	case isProgramsOwn && !g.role.Disallows(action.Tool):
	case isEdit && decision.Verdict != rules.Allow, !g.offers(action):
		return grant, violation{fmt.Errorf("used %s (%s) without asking, which this agent may not", action.Tool, action.Summary)}
	case uncheckedRule != "":
		const format = "The executor %s used %s without asking or saying on what, so the rule %s could not be checked."
		g.warnings = append(g.warnings, fmt.Sprintf(format, g.Name, action.Tool, uncheckedRule))
	default:
		g.warnings = append(g.warnings, fmt.Sprintf("The executor %s did not ask about %s: %s.", g.Name, action.Summary, decision.Reason))
	}
	return grant, nil
}

// brokenRule gives a deny or ask rule that a call which ran went against, or "".
func (g *guard) brokenRule(call *toolCall) string {
	var actions []*agentv1.Action
	// A search that passes by a hidden file has not read it.
	if call.action.Kind != kindRead || !g.confined {
		actions = append(actions, call.action)
	}
	if call.kind == "read" && call.status == "completed" {
		files := slices.DeleteFunc(call.paths(g.env.Root), isFolder)
		actions = append(actions, &agentv1.Action{Tool: rules.ToolRead, Kind: kindRead, Root: g.env.Root, Paths: files})
	}
	for _, action := range actions {
		for _, rule := range g.restrictions(action.Tool) {
			if g.env.Policy.Matches(rule, action) {
				return rule
			}
		}
	}
	return ""
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
