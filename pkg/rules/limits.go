package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// limits are an agent type's ToolLimits, compiled.
type limits struct {
	mode       string
	only, deny []*rule
}

// Within gives the policy as one agent has it: the same mode and rules, later changes included, under its type's limits.
func (p *Policy) Within(l *agentv1.ToolLimits) *Policy {
	if l == nil {
		return p
	}
	t := p.terms()
	return &Policy{state: p.state, limits: &limits{mode: l.ApprovalMode, only: t.compile(l.Only...), deny: t.compile(l.Deny...)}}
}

func (l *limits) tighten(t terms) terms {
	if l != nil {
		t.mode, t.deny = Stricter(t.mode, cmp.Or(l.mode, t.mode)), slices.Concat(t.deny, l.deny)
	}
	return t
}

// Decide judges an action by the rules, the mode and the files as they are now, by the limits of the agent's
// type, and by what hooks said of it. A hook's allow lifts only what an allow rule could.
func (p *Policy) Decide(action *agentv1.Action) Decision {
	p = p.Within(action.GetLimits())
	d := p.decide(action)
	var further Decision
	switch action.GetHookVerdict() {
	case agentv1.HookVerdict_HOOK_VERDICT_ALLOW:
		if d.Verdict == Ask && d.AllowRule != "" {
			d.Verdict, d.Reason, d.AllowRule = Allow, "", ""
		}
	case agentv1.HookVerdict_HOOK_VERDICT_ASK:
		further = ask("", "a hook asks for approval: %s", action.HookReason)
	case agentv1.HookVerdict_HOOK_VERDICT_DENY:
		further = deny("a hook blocked it: %s", action.HookReason)
	}
	further = further.and(p.withinLimits(action))
	if further.Verdict != Allow && d.Verdict != Deny {
		d.Verdict, d.Reason, d.AllowRule = further.Verdict, further.Reason, ""
	}
	return d
}

// Matches reports whether a rule is about an action, in the wide sense in which a deny rule would be.
func (p *Policy) Matches(rule string, action *agentv1.Action) bool {
	t := p.terms()
	t.mode, t.allow, t.ask, t.deny = ModeYolo, nil, nil, t.compile(rule)
	t.sandboxMode = SandboxOff
	return (&Policy{state: &state{now: t}}).decide(action).Verdict != Allow
}

// withinLimits refuses a call of a tool that the agent's type lists with patterns, as in Bash(git diff:*), unless one matches.
func (p *Policy) withinLimits(action *agentv1.Action) Decision {
	if p.limits == nil {
		return Decision{}
	}
	tool, _ := CanonicalTool(action.GetTool())
	only := slices.DeleteFunc(slices.Clone(p.limits.only), func(r *rule) bool { return !r.covers(tool) })
	if len(only) == 0 {
		return Decision{}
	}
	// This judge allows just what the limits name.
	j := p.judge(action.GetRoot())
	j.mode, j.allow, j.ask, j.deny = ModeDefault, only, nil, nil
	if j.allowsExplicitly(tool, action) {
		return Decision{}
	}
	var texts []string
	for _, r := range only {
		texts = append(texts, r.text)
	}
	return deny("this agent's type limits it to %s", strings.Join(texts, ", "))
}

func (j *judge) allowsExplicitly(tool string, action *agentv1.Action) bool {
	if slices.ContainsFunc(j.allow, (*rule).bare) {
		return true
	}
	switch action.GetKind() {
	case agentv1.ActionKind_ACTION_KIND_READ, agentv1.ActionKind_ACTION_KIND_EDIT:
		return !slices.ContainsFunc(action.GetPaths(), func(path string) bool {
			f := locate(fspath.Abs(j.root, path))
			return !j.allowed(func(r *rule) bool { return j.grants(r, tool, f) })
		})
	case agentv1.ActionKind_ACTION_KIND_COMMAND:
		return j.allowsEveryStep(shell.Analyze(action.GetCommand(), cmp.Or(action.GetDirectory(), j.root), j.home))
	case agentv1.ActionKind_ACTION_KIND_FETCH:
		return j.fetch(action.GetUrl()).Verdict == Allow
	}
	return j.named(tool, action.GetName(), false).Verdict == Allow
}

// allowsEveryStep lets a listed command be joined to `cd` and to filters that open no file, as in `git diff | head`.
func (j *judge) allowsEveryStep(script *shell.Script) bool {
	listed := false
	for _, step := range script.Steps {
		changesFolder := len(step.Words) > 0 && step.Words[0] == "cd"
		// A program with no operand counts as reading its folder.
		namesFile := slices.ContainsFunc(step.Reads, func(path string) bool { return !strings.HasSuffix(path, "/.") })
		opensNothing := !namesFile && len(step.Inputs)+len(step.Trees)+len(step.Git) == 0
		switch {
		case len(step.Outputs) > 0:
			return false
		case j.allowed(func(r *rule) bool { return r.grantsStep(step) }):
			listed = true
		case step.Kind == shell.Reading && (opensNothing || changesFolder):
		default:
			return false
		}
	}
	return listed && !script.Opaque
}
