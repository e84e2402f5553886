// Package rules decides whether a tool call runs, asks first or is refused. Sessions and the agents
// of a workflow use the same engine.
package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/loaded"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Verdict values are ordered from the most lenient.
type Verdict int

const (
	Allow Verdict = iota
	Ask
	Deny
)

func (v Verdict) String() string { return [...]string{"allow", "ask", "deny"}[v] }

// Decision is the answer for one action.
type Decision struct {
	Verdict Verdict
	// Reason says why it asks or is refused, for the person and the model alike.
	Reason string
	// AllowRule would allow the action and others like it. It is empty if no rule could. A compound
	// command may need a list of rules, which Split separates and Policy.Allow takes whole.
	AllowRule string
	// Writes means that the action may change something, whatever the mode and the rules say.
	Writes bool
	// NeedsAdmin means that it asks, and that a member's own answer is not enough.
	NeedsAdmin bool
}

func ask(allowRule, format string, args ...any) Decision {
	return Decision{Verdict: Ask, AllowRule: allowRule, Reason: fmt.Sprintf(format, args...)}
}

func deny(format string, args ...any) Decision {
	return Decision{Verdict: Deny, Reason: fmt.Sprintf(format, args...)}
}

func refusedByPlan() Decision { return deny("plan mode refuses anything that may make a change") }

// maxRuleList is the length past which a list of rules is no longer one that a person would read.
const maxRuleList = 1000

// and joins the decisions on two parts of one action: the stricter wins.
func (d Decision) and(other Decision) Decision {
	switch {
	case other.Verdict > d.Verdict:
		return other
	case other.Verdict != Ask || d.Verdict != Ask || d.AllowRule == "":
		return d
	case other.AllowRule == "":
		return other
	case len(d.AllowRule) > maxRuleList:
		d.AllowRule = ""
	case !slices.Contains(Split(d.AllowRule), other.AllowRule):
		d.AllowRule += ", " + other.AllowRule
	}
	return d
}

// Policy is a mode and three lists of rules. It is safe for concurrent use.
type Policy struct {
	*state
	// limits is nil but in the policy that Within gives.
	limits *limits
}

type state struct {
	mu  sync.RWMutex
	now terms
}

// terms is the policy at one moment. Its lists only grow, so a copy stays valid without the lock.
type terms struct {
	workspace, home string
	// subfolder is the way from the top of the repository down to the workspace; empty at the top.
	subfolder string
	// readable holds places outside the project that are there for agents to read.
	readable []string
	// links are the protected names that lead elsewhere in the project.
	links []file
	// scripts is the project's code that the settings have Skein run, and searchPath is the commands' PATH.
	scripts    *loaded.Code
	searchPath string
	// gitPrograms remembers, by folder, whether the repository has git run a program.
	gitPrograms *sync.Map

	mode             string
	allow, ask, deny []*rule

	// sandbox is nil until UseSandbox.
	sandbox      Sandbox
	sandboxMode  string
	keepAsking   bool
	sandboxHosts []*rule
	stateDir     string

	ceilings *configv1.Ceilings
	// member and settingsAllow serve the limits of member.go.
	member        bool
	settingsAllow []*rule
}

// New makes the policy of one run or session. A rule that Validate refuses never matches.
func New(snapshot *configv1.Snapshot, extraAllow ...string) *Policy {
	t := terms{workspace: snapshot.GetWorkspace(), home: snapshot.GetHomeDir()}
	if below, ok := fspath.Within(snapshot.GetProjectRoot(), t.workspace); ok && below != "." {
		t.subfolder = "/" + below
	}
	for _, entry := range snapshot.GetCommandEnv() {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			t.searchPath = path
		}
	}
	t.links, t.scripts, t.gitPrograms = protectedLinks(t.workspace), configuredScripts(snapshot, t.searchPath), &sync.Map{}
	for _, skill := range snapshot.GetSkills() {
		dir := cmp.Or(skill.GetExtensionDirectory(), skill.GetDirectory())
		// A project's skill may lie above the workspace, but as a link it must not widen what is readable.
		aboveWorkspace := t.subfolder != "" && fspath.Inside(snapshot.GetProjectRoot(), dir) && fspath.Real(dir) == dir
		if dir != "" && (skill.GetTier() != configv1.Tier_TIER_PROJECT || aboveWorkspace) && !slices.Contains(t.readable, dir) {
			t.readable = append(t.readable, dir)
		}
	}
	permissions := snapshot.GetPermissions()
	t.allow = t.compile(slices.Concat(permissions.GetAllow(), extraAllow)...)
	t.ceilings, t.member = snapshot.GetCeilings(), snapshot.GetMember()
	if t.member {
		t.settingsAllow = t.compile(permissions.GetAllow()...)
	}
	t.ask = t.compile(permissions.GetAsk()...)
	t.deny = t.compile(permissions.GetDeny()...)
	t.sandboxMode, t.stateDir = snapshot.GetSandbox().GetMode(), snapshot.GetSandbox().GetStateDir()
	t.keepAsking = snapshot.GetSandbox().GetKeepAsking()
	for _, host := range snapshot.GetSandbox().GetHosts() {
		t.sandboxHosts = append(t.sandboxHosts, t.compile("WebFetch(domain:"+host+")")...)
	}
	p := &Policy{state: &state{now: t}}
	p.SetMode(permissions.GetApprovalMode())
	return p
}

func (t *terms) compile(lists ...string) (compiled []*rule) {
	for _, list := range lists {
		for _, text := range Split(list) {
			if r, err := parseRule(text); err == nil {
				if isFileTool(r.tool) && !r.bare() {
					r.path = compilePath(r.spec, t.workspace, t.home)
				}
				compiled = append(compiled, r)
			}
		}
	}
	return compiled
}

func (p *Policy) terms() terms {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.limits.tighten(p.now)
}

// Allow adds an allow rule, or a list of them.
func (p *Policy) Allow(rule string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.allow = append(p.now.allow, p.now.compile(rule)...)
}

// AllowReading lets agents read a file that Skein made for them outside the project.
func (p *Policy) AllowReading(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.readable = append(p.now.readable, path)
}

// SetMode changes the mode, up to the ceiling. An unknown one means the default.
func (p *Policy) SetMode(mode string) {
	canonical, _ := ParseMode(mode)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.mode = Stricter(cmp.Or(canonical, ModeDefault), cmp.Or(p.now.ceilings.GetApprovalMode(), ModeYolo))
}

// Ceilings are those of the snapshot.
func (p *Policy) Ceilings() *configv1.Ceilings { return p.terms().ceilings }

// Mode gives the mode in its canonical spelling.
func (p *Policy) Mode() string { return p.terms().mode }

// Home is the folder that `~` stands for.
func (p *Policy) Home() string { return p.terms().home }

// Disabled reports whether a bare deny rule names the tool, which a model then need not be offered.
func (p *Policy) Disabled(tool string) bool {
	tool, _ = CanonicalTool(tool)
	return slices.ContainsFunc(p.terms().deny, func(r *rule) bool { return r.bare() && r.covers(tool) })
}

// judge decides one action.
type judge struct {
	terms
	// root is the project or worktree that the agent is confined to.
	root string
	// envFiles, if set, gathers the names of the .env files that searches would come upon.
	envFiles map[string]bool
	// holdsUsersEdits is set in a worktree that started from uncommitted edits.
	holdsUsersEdits bool
}

func (p *Policy) judge(root string) *judge {
	j := &judge{terms: p.terms()}
	if j.root = j.workspace; root != "" && root != j.workspace {
		j.root = fspath.Real(root)
	}
	j.enterWorktree()
	return j
}

func (p *Policy) decide(action *agentv1.Action) Decision {
	j := p.judge(action.GetRoot())
	tool, _ := CanonicalTool(action.GetTool())
	var d Decision
	writes := false
	switch action.GetKind() {
	case agentv1.ActionKind_ACTION_KIND_READ:
		d = j.files(cmp.Or(tool, ToolRead), reading, action.GetPaths())
	case agentv1.ActionKind_ACTION_KIND_EDIT:
		d, writes = j.files(cmp.Or(tool, ToolEdit), editing, action.GetPaths()), true
	case agentv1.ActionKind_ACTION_KIND_COMMAND:
		d, writes = j.placedCommand(action)
	case agentv1.ActionKind_ACTION_KIND_FETCH:
		d = j.fetch(action.GetUrl())
	case agentv1.ActionKind_ACTION_KIND_WORKFLOW:
		d = j.workflow(action.GetWorkflow())
	case agentv1.ActionKind_ACTION_KIND_MCP:
		d, writes = j.withoutMembersChoices().named(tool, "", false), !action.GetReadOnly()
	default:
		d = j.named(tool, action.GetName(), action.GetKind() == agentv1.ActionKind_ACTION_KIND_INTERNAL)
	}
	if writes && j.mode == ModePlan {
		d = d.and(refusedByPlan())
	}
	if d.NeedsAdmin = j.member && d.Verdict == Ask && j.needsAdmin(tool, action); d.NeedsAdmin {
		d.AllowRule, d.Reason = "", d.Reason+" (only an admin can allow it)"
	}
	if d.AllowRule != "" && CheckAllowRules(j.ceilings, []string{d.AllowRule}) != nil {
		d.AllowRule = ""
	}
	d.Writes, d.Reason = writes, strings.ToValidUTF8(d.Reason, "?")
	return d
}

// restricted applies the deny and ask rules, which hold in every mode.
func (j *judge) restricted(matches func(*rule) bool) Decision {
	if i := slices.IndexFunc(j.deny, matches); i >= 0 {
		return deny("the deny rule %s forbids it", j.deny[i].text)
	}
	if i := slices.IndexFunc(j.ask, matches); i >= 0 {
		return ask("", "the ask rule %s requires approval", j.ask[i].text)
	}
	return Decision{}
}

func (j *judge) allowed(matches func(*rule) bool) bool {
	return j.mode == ModeYolo || slices.ContainsFunc(j.allow, matches)
}

// named decides a call that has no operand but, at most, the name of a skill or an agent type.
func (j *judge) named(tool, name string, harmless bool) Decision {
	matches := func(r *rule) bool {
		return r.covers(tool) && (r.bare() || wildcardFold(strings.TrimSuffix(r.spec, " *"), name))
	}
	if d := j.restricted(matches); d.Verdict != Allow || harmless || j.allowed(matches) {
		return d
	}
	suggestion := tool
	if tool == ToolSkill || tool == ToolAgent {
		suggestion = fmt.Sprintf("%s(%s)", tool, name)
	}
	if !isPlain(tool+name, "-_.:") || Validate(suggestion) != nil {
		suggestion = ""
	}
	return ask(suggestion, "%s needs approval", tool)
}
