package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func newKit(b *bench, adjust func(*configv1.Snapshot)) *Kit {
	snapshot := &configv1.Snapshot{
		Workspace: b.t.TempDir(), Models: b.Config(),
		Skills: []*configv1.Skill{{Name: "deploy", Description: "Ships it", ModelInvocable: true}, {Name: "private"}},
		AgentTypes: []*configv1.AgentType{
			{Name: "Auditor", SystemPrompt: "You audit.", Tools: []string{"Read", "Grep", "WebSearch"}, Model: "sonnet"},
			{Name: "remote", Unsupported: "it has an executor"},
		},
	}
	if adjust != nil {
		adjust(snapshot)
	}
	kit := NewKit(snapshot, model.NewPool(), rules.New(snapshot))
	b.t.Cleanup(kit.Close)
	return kit
}

// become makes the bench's agent a fresh subagent.
func (b *bench) become(kit *Kit, options *scriptv1.Agent) (warnings []string) {
	b.t.Helper()
	spec, warnings, err := kit.Subagent(b.t.Context(), options)
	if err != nil {
		b.t.Fatal(err)
	}
	b.spec, b.messages = spec, b.messages[:1]
	return warnings
}

func TestTheFixedPartIsSmallAndShared(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, nil)
	b.become(kit, &scriptv1.Agent{})
	b.run()
	plain := b.last()
	if len(plain.Body) > 8000 {
		t.Errorf("a request with every tool has %d bytes, want at most 8000", len(plain.Body))
	}
	t.Logf("%d bytes", len(plain.Body))
	mentions(t, plain.System, "- deploy: Ships it", kit.env.Root)
	equal(t, "a user's own skill is listed", strings.Contains(plain.System, "private"), false)

	other := newKit(b, func(s *configv1.Snapshot) { s.ProjectInstructions = "Use tabs." })
	b.become(other, &scriptv1.Agent{})
	b.run()
	shared, _, _ := strings.Cut(string(plain.Body), `\n\n# Skills`)
	equal(t, "another project starts alike", strings.HasPrefix(string(b.last().Body), shared), true)
	mentions(t, b.last().System, "Use tabs.")
}

func TestToolsOnlyNarrow(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, func(s *configv1.Snapshot) { s.Permissions = &configv1.Permissions{Deny: []string{"web_fetch"}} })
	for want, options := range map[string]*scriptv1.Agent{
		"read_file grep_search":       {AgentType: "auditor"},
		"read_file":                   {AgentType: "auditor", Tools: []string{"Read", "Bash"}},
		"grep_search":                 {AgentType: "auditor", DisallowedTools: []string{"read_file"}},
		"read_file structured_output": {Tools: []string{"Read", "WebFetch"}, SchemaJson: "{}"},
	} {
		b.become(kit, options)
		b.run()
		equal(t, "tools", strings.Join(b.last().ToolNames(), " "), want)
		equal(t, "has the role", strings.Contains(b.last().System, "You audit."), options.AgentType != "")
	}
}

func TestImpossibleSubagentsSayWhy(t *testing.T) {
	kit := newKit(newBench(t), nil)
	for want, options := range map[string]*scriptv1.Agent{
		"Auditor, remote": {AgentType: "nobody"},
		"executor":        {AgentType: "remote"},
		"no_such_tool":    {Tools: []string{"no_such_tool"}},
		"schema":          {SchemaJson: `{"type":1}`},
	} {
		if _, _, err := kit.Subagent(t.Context(), options); err == nil {
			t.Errorf("%v: no error", options)
		} else {
			mentions(t, err.Error(), want)
		}
	}
}

func TestAnUnmappedAliasWarnsOnce(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, nil)
	mentions(t, strings.Join(b.become(kit, &scriptv1.Agent{AgentType: "auditor"}), ""), `"sonnet"`)
	equal(t, "later warnings", len(b.become(kit, &scriptv1.Agent{Model: "Sonnet"})), 0)
}

func TestAnUnknownModelStopsTheRunOnlyIfTheSettingsNameIt(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, nil)
	b.On("", scripted.Fail(404))
	b.become(kit, &scriptv1.Agent{Model: "made-up"})
	mentions(t, b.run().Failure, "made-up", "404")

	b.become(kit, &scriptv1.Agent{})
	_, err := b.try()
	if _, ok := errors.AsType[*model.Outage](err); !ok {
		t.Errorf("error = %v, want an outage", err)
	}
}

func TestAnotherRootIsNamedAndUsed(t *testing.T) {
	b, worktree := newBench(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(worktree, "a.txt"), []byte("in the copy"), 0o600); err != nil {
		t.Fatal(err)
	}
	kit := newKit(b, nil)
	b.On("task", scripted.Use("read_file", `{"file_path":"a.txt"}`), scripted.Say("{tool}"))
	b.become(kit, &scriptv1.Agent{})
	b.spec.Env = kit.Env(worktree)
	mentions(t, b.run().Text, "in the copy")
	mentions(t, b.last().System, worktree)
	equal(t, "the checkout is named", strings.Contains(b.last().System, kit.env.Root), false)
}

func TestAnAgentFilesEffortIsSentUnlessTheScriptHasItsOwn(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, func(s *configv1.Snapshot) { s.AgentTypes[0].Effort = "high" })
	for own, want := range map[string]string{"": "high", "low": "low"} {
		b.become(kit, &scriptv1.Agent{AgentType: "auditor", Effort: own})
		b.run()
		mentions(t, string(b.last().Body), `"reasoning_effort":"`+want+`"`)
	}
}
