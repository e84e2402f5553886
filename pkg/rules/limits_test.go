package rules_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func limitedPolicy(t *testing.T, permissions *configv1.Permissions) (policy *rules.Policy, workspace string) {
	t.Helper()
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return rules.New(&configv1.Snapshot{Workspace: workspace, Permissions: permissions}), workspace
}

func commandAction(line string) *agentv1.Action {
	return &agentv1.Action{Tool: rules.ToolShell, Kind: agentv1.ActionKind_ACTION_KIND_COMMAND, Command: line}
}

func TestAnAgentTypesPatternsLimitItsToolsEvenInYolo(t *testing.T) {
	policy, workspace := limitedPolicy(t, &configv1.Permissions{ApprovalMode: rules.ModeYolo})
	limits := &agentv1.ToolLimits{Only: []string{"Bash(git diff:*)", "Bash(make *)", "Edit(docs/**)"}, Deny: []string{"Bash(make deploy)"}}
	for line, want := range map[string]rules.Verdict{
		"git diff --stat": rules.Allow, "cd src && make test | tail -3": rules.Allow,
		"make deploy": rules.Deny, "touch x": rules.Deny, "git log": rules.Deny, "echo hi": rules.Deny, "git diff; cat x": rules.Deny,
		"git diff > x": rules.Deny, "git diff $(touch x)": rules.Deny, "git diff && timeout 1 touch x": rules.Deny,
	} {
		action := commandAction(line)
		action.Limits = limits
		if got := policy.Decide(action); got.Verdict != want {
			t.Errorf("%s: %+v, want %v", line, got, want)
		}
	}
	for path, want := range map[string]rules.Verdict{"docs/a.md": rules.Allow, "src/a.go": rules.Deny} {
		action := &agentv1.Action{Tool: rules.ToolWrite, Kind: agentv1.ActionKind_ACTION_KIND_EDIT, Paths: []string{workspace + "/" + path}}
		if got := policy.Within(limits).Decide(action); got.Verdict != want {
			t.Errorf("%s: %+v, want %v", path, got, want)
		}
	}
}

func TestLimitsGrantNothingAndFollowThePolicy(t *testing.T) {
	policy, _ := limitedPolicy(t, &configv1.Permissions{})
	limited := policy.Within(&agentv1.ToolLimits{ApprovalMode: rules.ModeAutoEdit, Only: []string{"Bash(make *)"}})
	if limited.Mode() != rules.ModeDefault || limited.Decide(commandAction("make")).Verdict != rules.Ask {
		t.Error("the limits loosened the policy")
	}
	policy.SetMode(rules.ModeYolo)
	policy.Allow("Bash(make *)")
	if limited.Mode() != rules.ModeAutoEdit || limited.Decide(commandAction("make")).Verdict != rules.Allow {
		t.Errorf("the mode is %s, and make gives %+v", limited.Mode(), limited.Decide(commandAction("make")))
	}
}

func TestAHookLiftsOnlyWhatAnAllowRuleCould(t *testing.T) {
	const allow, ask = agentv1.HookVerdict_HOOK_VERDICT_ALLOW, agentv1.HookVerdict_HOOK_VERDICT_ASK
	for _, c := range []struct {
		mode, line string
		hook       agentv1.HookVerdict
		want       rules.Verdict
	}{
		{rules.ModeDefault, "make", allow, rules.Allow},
		{rules.ModeDefault, "rm x", allow, rules.Deny},
		{rules.ModeDefault, "make && git push", allow, rules.Ask},
		{rules.ModePlan, "make", allow, rules.Deny},
		{rules.ModeYolo, "ls", ask, rules.Ask},
		{rules.ModeYolo, "rm x", ask, rules.Deny},
		{rules.ModeYolo, "ls", agentv1.HookVerdict_HOOK_VERDICT_DENY, rules.Deny},
	} {
		policy, _ := limitedPolicy(t, &configv1.Permissions{ApprovalMode: c.mode, Deny: []string{"Bash(rm *)"},
			Ask: []string{"Bash(git push *)"}})
		action := commandAction(c.line)
		action.HookVerdict = c.hook
		if got := policy.Decide(action); got.Verdict != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestWhatLinkedSettingsLeadToIsProtected(t *testing.T) {
	_, workspace := limitedPolicy(t, nil)
	if err := errors.Join(os.Mkdir(workspace+"/.claude", 0o755),
		os.Symlink("../shared.json", workspace+"/.claude/settings.json")); err != nil {
		t.Fatal(err)
	}
	policy := rules.New(&configv1.Snapshot{Workspace: workspace, Permissions: &configv1.Permissions{ApprovalMode: rules.ModeAutoEdit}})
	action := &agentv1.Action{Kind: agentv1.ActionKind_ACTION_KIND_EDIT, Paths: []string{workspace + "/shared.json"}}
	if got := policy.Decide(action); got.Verdict != rules.Ask {
		t.Errorf("got %+v", got)
	}
}

func TestTheRepositorysRulesHoldAboveAWorktreesSubfolder(t *testing.T) {
	_, base := limitedPolicy(t, nil)
	policy := rules.New(&configv1.Snapshot{
		ProjectRoot: base + "/repo", Workspace: base + "/repo/api",
		Permissions: &configv1.Permissions{ApprovalMode: rules.ModeYolo, Deny: []string{"Read(/" + base + "/repo/secrets/**)"}},
	})
	action := &agentv1.Action{Kind: agentv1.ActionKind_ACTION_KIND_READ, Root: base + "/copy/api",
		Paths: []string{base + "/copy/secrets/key"}}
	if got := policy.Decide(action); got.Verdict != rules.Deny {
		t.Errorf("got %+v", got)
	}
}
