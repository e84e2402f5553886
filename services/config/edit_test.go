package config_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	userScope      = configv1.Scope_SCOPE_USER
	workspaceScope = configv1.Scope_SCOPE_WORKSPACE
)

func (m *machine) set(scope configv1.Scope, key, valueJSON string) (*configv1.SetSettingResponse, error) {
	return m.SetSetting(m.t.Context(), &configv1.SetSettingRequest{Workspace: m.workspace, Scope: scope, Key: key, ValueJson: valueJSON})
}

func TestSetKeepsTheRestOfTheFile(t *testing.T) {
	m := newMachine(t, tree{"dotfiles/qwen.json": "\uFEFF{\r\n\t\"theme\": \"dark\" // mine\r\n}\r\n", userFile: "-> dotfiles/qwen.json"})
	m.check(os.Chmod(m.path("dotfiles/qwen.json"), 0o640))
	_, err := m.set(userScope, "skein.modelAliases.gpt-4.1", `"x"`)
	m.check(err)

	const want = "{\r\n\t\"theme\": \"dark\", // mine\r\n" +
		"\t\"skein\": {\r\n\t\t\"modelAliases\": {\r\n\t\t\t\"gpt-4.1\": \"x\"\r\n\t\t}\r\n\t}\r\n}\r\n"
	wantList(t, []string{m.read("dotfiles/qwen.json")}, want)
	if info, err := os.Stat(m.path(userFile)); err != nil || info.Mode() != 0o640 {
		t.Errorf("the file is now %v, %v", info, err)
	}
}

func TestSetRefuses(t *testing.T) {
	m := newMachine(t, tree{userFile: "{ broken", "project/.qwen": "-> elsewhere", "elsewhere/settings.json": "{}"})
	for _, c := range []struct {
		scope              configv1.Scope
		key, value, reason string
		code               codes.Code
	}{
		{userScope, "tools.approvalmode", `"plan"`, "spelled tools.approvalMode", codes.InvalidArgument},
		{userScope, "tools.approvalMode", `"paln"`, "unknown approval mode", codes.InvalidArgument},
		{userScope, "permissions.deny", `["Bash(rm"]`, "parenthesis", codes.InvalidArgument},
		{userScope, "model.name", `"a", "b": 1`, "not JSON", codes.InvalidArgument},
		{userScope, "env.LD_PRELOAD", `"x"`, "may not set", codes.InvalidArgument},
		{configv1.Scope_SCOPE_SYSTEM, "model.name", `"a"`, "user or workspace", codes.InvalidArgument},
		{workspaceScope, "tools.workflowsEnabled", "true", "cannot set", codes.InvalidArgument},
		{workspaceScope, "model.name", `"a"`, "outside the workspace", codes.PermissionDenied},
		{userScope, "model.name", `"a"`, "line 1", codes.FailedPrecondition},
	} {
		_, err := m.set(c.scope, c.key, c.value)
		wantError(t, err, c.code, c.reason)
	}
	wantList(t, []string{m.read(userFile), m.read("elsewhere/settings.json")}, "{ broken", "{}")
}

func TestSetSaysWhyAValueIsNotInForce(t *testing.T) {
	m := newMachine(t, tree{userFile: `{"permissions": {"deny": ["Bash(broken"]}}`, systemFile: `{"model": {"name": "theirs"}}`})
	for _, c := range []struct {
		scope               configv1.Scope
		key, value, warning string
	}{
		{userScope, "permissions.deny", `["Bash"]`, "^$"},
		{userScope, "model.name", `"mine"`, "etc/settings.json overrides it"},
		{workspaceScope, "tools.approvalMode", `"yolo"`, "not trusted"},
		{workspaceScope, "tools.workflowNameOnly", "false", "^$"},
	} {
		got, err := m.set(c.scope, c.key, c.value)
		m.check(err)
		wantLines(t, []string{got.Warning}, c.warning)
	}
}

func TestGrantsGoToTheUserUntilTheFolderIsTrusted(t *testing.T) {
	m := newMachine(t, nil)
	grant := func(rule string) string {
		response, err := m.Grant(t.Context(), &configv1.GrantRequest{Workspace: m.workspace, Rule: rule})
		if err != nil {
			t.Error(err)
		}
		return response.GetPath()
	}
	wantList(t, []string{grant("Bash(go test *), Bash(make *)"), grant("Bash(make *)")}, m.path(userFile), m.path(userFile))
	wantList(t, m.snapshot().Permissions.Allow, "Bash(go test *)", "Bash(make *)")
	if info, err := os.Stat(m.path(userFile)); err != nil || info.Mode() != 0o600 {
		t.Errorf("a new User file, which may get keys, is %v, %v", info, err)
	}

	m.trust(true)
	var together sync.WaitGroup
	for i := range 6 {
		together.Go(func() { wantList(t, []string{grant(fmt.Sprintf("Bash(job%d *)", i))}, m.path(workspaceFile)) })
	}
	together.Wait()
	if allowed := m.snapshot().Permissions.Allow; len(allowed) != 8 {
		t.Errorf("a grant was lost: %q", allowed)
	}
}

func TestSetReachesIntoAnObject(t *testing.T) {
	m := newMachine(t, tree{
		userFile: `{"mcpServers": {"a.b": {"command": "x", "cwd": "y"}}, "skein": {"prices": {"gpt-4.1": {"input": 1, "output": 2}}}}`,
	})
	for key, value := range map[string]string{
		"mcpServers.a.b.timeout": "5", "mcpServers.a.b.cwd": "", "skein.prices.gpt-4.1.input": "3",
		"model.generationConfig.samplingParams.temperature": "0.2",
	} {
		_, err := m.set(userScope, key, value)
		m.check(err)
	}
	now := m.explain()
	wantList(t, []string{
		setting(now, "mcpServers").ValueJson, setting(now, "skein.prices").ValueJson, setting(now, "model.generationConfig").ValueJson,
	},
		`{"a.b":{"command":"x","timeout":5}}`, `{"gpt-4.1":{"input":3,"output":2}}`, `{"samplingParams":{"temperature":0.2}}`)
}

func TestSettingOneItemDoesNotWipeAList(t *testing.T) {
	m := newMachine(t, nil)
	_, err := m.set(userScope, "permissions.deny", `"Bash(rm *)"`)
	m.check(err)
	_, err = m.set(userScope, "permissions.deny", `"WebFetch"`)
	wantError(t, err, codes.InvalidArgument, "skein config add")
	wantList(t, m.snapshot().Permissions.Deny, "Bash(rm *)")
}
