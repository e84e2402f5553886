package config_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestADenyRuleForAnAgentTypeHoldsInAScript(t *testing.T) {
	s := site.Parallel(t)
	s.Write(claudeSettings, `{"permissions": {"deny": ["Task(Explore)", "Agent"]}}`)
	s.Model.On("look", scripted.Say("seen"))
	s.RunScript(`return [await agent('look', { agentType: 'explore' }), await agent('look', { agentType: 'Plan' })]`, "--json").
		Want(3, "deny rule .*Explore").WantResult(`[null,"seen"]`)
}

func TestARunWithNoSessionNamesTheHooksThatItLeavesOut(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{"SessionStart": "touch ran", "SubagentStart": "true"}))
	var run struct{ Warnings []string }
	s.RunScript(`return 1`, "--json").Want(0).Decode(&run)
	if len(run.Warnings) != 1 || strings.Contains(run.Warnings[0], "SubagentStart") || s.Exists("ran") {
		t.Fatalf("warnings = %q; want one, about the hook that did not run", run.Warnings)
	}
	mentions(t, run.Warnings[0], "hooks.SessionStart", claudeSettings)
}
