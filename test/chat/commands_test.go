package chat_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const right = "\x1b[C"

func TestCommandsAreAnsweredWithoutTheModel(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Save("audit", "return 1")
	p := start(t, s).types("!echo sum-$((6*7))" + enter).idleAfter(`⎿ sum-42`)
	p.types("/nonesuch" + enter).sees(`There is no command`).types("/audit" + enter).sees(`tools.workflowsEnabled`)
	p.types("/cost" + enter).sees(`Total +0 tokens`).types("/mcp" + enter).sees(`No MCP server`)
	p.types("/rename Sums"+enter).idleAfter(`is renamed\.`).types("/clear"+enter).sees(`To go on`, `Ask anything`)
	p.types("/resume" + enter).sees(`› \w{8} +\d{4}-\d\d-\d\d \d\d:\d\d +Sums`)
	p.types(enter).sees(`sum-42`, `To go on`, `sum-42`, `Shift-Tab`).quits()
	if asked := s.Model.Requests(""); len(asked) > 0 {
		t.Errorf("the model was asked %q", asked[0].Prompt)
	}
}

func TestAnyOpenRequestCanBeAnsweredFirst(t *testing.T) {
	t.Parallel()
	s := withWorkflows(t)
	s.Save("both", `return (await Promise.all([
checkpoint("Ship?", {choices: ["yes"]}), agent("tidy", {label: "tidier"})])).join("/")`)
	s.Model.On("tidy", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("Heard: {tool}"))
	p := start(t, s, "--allow", "Workflow").types("/both" + enter)
	p.answers(`1 of 2 \(←→\) · another is refused in \d`, right).answers(`refused in \d\S* · 2 of 2`, "\tnot now"+enter)
	p.sees(`→ Refuse: not now`).answers(`not now(?s:.*)│ Ship\?`, "1").sees(`⎿ yes/Heard:`, `not\s+now`).quits()
}

func TestAThrottledModelIsShown(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("busy", scripted.Fail(429))
	start(t, s).types("busy"+enter).sees(`Waiting for the model`, `429`).types(escape).idleAfter(`Interrupted\.`).quits()
}
