package session_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// blockedLater tries a protected file once there is a file named go.
const blockedLater = "until test -e go; do sleep 0.01; done; touch .mcp.json 2>/dev/null; touch tried"

func inBackground(command string) scripted.Reply {
	return scripted.Use("run_shell_command", object{"command": command, "is_background": true})
}

func TestAWriteThatIsBlockedAfterItsTurnOrAgentIsARefusal(t *testing.T) {
	sandboxtest.Require(t)
	for name, start := range map[string]scripted.Reply{
		"turn":  inBackground("sh later.sh"),
		"agent": scripted.Use("agent", object{"description": "Leave", "prompt": "leave", "run_in_background": false}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newRig(t, unlocked).open("interactive", "auto-edit", "Agent")
			c.Write("later.sh", blockedLater)
			c.Model.On("leave", inBackground("sh later.sh"), scripted.Say("left"))
			c.script(start)
			c.turn()
			c.Write("go", "")
			c.until("tool_call_update")
			refused := c.until("tool_call_update").last().Update.GetMeta()
			if !refused.GetRefused() || refused.GetAllowRule() != "Bash(sh later.sh *)" {
				t.Errorf("got %v", refused)
			}
			c.say("anything new?")
			c.want(string(c.Model.Wait("anything new?", 1).Body), "blocked writing .mcp.json")
		})
	}
}

func TestHeadlessListsAWriteThatIsBlockedInTheBackground(t *testing.T) {
	t.Parallel()
	sandboxtest.Require(t)
	s := site.New(t)
	s.Write("later.sh", blockedLater)
	s.Write("go.sh", "touch go; until test -e tried; do sleep 0.01; done")
	s.Model.On("work", inBackground("sh later.sh"), scripted.Use("run_shell_command", object{"command": "sh go.sh"}), scripted.Say("done"))
	if got := headless(s, 3, "-p", "work", "--approval-mode", "auto-edit").Refused; len(got) != 1 || got[0].Action != "sh later.sh" {
		t.Errorf("got %+v", got)
	}
}

func TestHeadlessListsWhatIsBlockedAsItEnds(t *testing.T) {
	sandboxtest.Require(t)
	for name, attempt := range map[string]string{"write": "touch .mcp.json 2>/dev/null", "read": "cat .env"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Write(".env", "KEY=1")
			s.Write("later.sh", "until test -e go; do sleep 0.01; done; "+attempt+"; touch tried; sleep 600")
			// This hook runs after the turn's last look at its background commands.
			s.Settings(`{"hooks": {"Stop": [{"hooks": [{"command": "touch go; until test -e tried; do sleep 0.01; done"}]}]}}`)
			s.Model.On("work", inBackground("sh later.sh"), scripted.Say("done"))
			got := headless(s, 3, "-p", "work", "--approval-mode", "auto-edit").Refused
			if len(got) != 1 || got[0].Action != "sh later.sh" {
				t.Errorf("got %+v", got)
			}
		})
	}
}
