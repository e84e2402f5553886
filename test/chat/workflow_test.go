package chat_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func withWorkflows(t *testing.T) *site.Site {
	t.Helper()
	s := site.New(t)
	s.Settings(`{"tools": {"workflowsEnabled": true}}`)
	return s
}

func TestACommandRunsAWorkflowThroughItsRequests(t *testing.T) {
	t.Parallel()
	s := withWorkflows(t)
	s.Save("survey", `phase("Look")
const seen = await agent("look at " + args, {label: "looker"})
const size = await checkpoint("Which size?", {choices: ["small", "large"]})
return [seen, size, await checkpoint("Which name?")].join("/")
`+strings.Repeat("// filler\n", 40)+"// the last line")
	hold := make(chan struct{})
	touch := scripted.Use("run_shell_command", object{"command": "touch seen"})
	touch.Hold = hold
	s.Model.On("look at src", touch, scripted.Say("fine"))

	p := start(t, s).types("/sur").sees(`› /survey`).types("\tsrc" + enter)
	p.answers(`Run this workflow\?(?s:.*)more lines \(Ctrl-O\)`, ctrlO).sees("the last line").types("1")
	p.sees(`survey · running`, `Look  0/1`, `looker`)
	close(hold)
	p.answers(`│ \[looker\] touch seen`, "1").answers(`│ Which size\?`, down+enter).answers(`│ Which name\?`, "Ada"+enter)
	id := p.Await(`● Workflow survey · completed(?s:.*)⎿ fine/large/Ada\s+skein show (wf_\w+)`)[1]
	screen := p.types("/workflows"+enter).sees(`❯ /workflows`, id+` +completed`).quits()
	if !s.Exists("seen") || strings.Count(screen, "survey · ") != 1 {
		t.Errorf("want the command run, and one tree:\n%s", screen)
	}
}

func TestFailuresAreNotFoldedAway(t *testing.T) {
	t.Parallel()
	s := withWorkflows(t)
	s.Save("plan", `return [await agent("break", {label: "breaker"})]`)
	s.Model.On("break", scripted.Fail(400))
	start(t, s, "--approval-mode", "yolo").types("//plan" + enter).sees(`failures \(1\):\s+\[breaker\]`).quits()
}

func TestBackgroundWorkShowsAndQuittingWarns(t *testing.T) {
	t.Parallel()
	s := withWorkflows(t)
	s.Save("slow", `return agent("dawdle", {label: "dawdler"})`)
	s.Model.On("begin", scripted.Use("workflow", object{"name": "slow", "run_in_background": true}), scripted.Say("Started."))
	s.Model.On("task-notification", scripted.Say("It has ended."))
	s.Model.On("dawdle", scripted.Reply{Hang: true})
	hold := make(chan struct{})
	s.Model.Once("dawdle", scripted.Reply{Text: "at last", Hold: hold})

	p := start(t, s, "--approval-mode", "yolo").types("begin"+enter).sees(`● Started\.`, `slow · running`, `dawdler`)
	close(hold)
	p.sees(`● slow · completed`, `at last`, `↳ `).idleAfter(`It has ended\.`)
	p.types("begin again"+enter).sees(`begin again`, `Started\.`, `slow · running`).types("/quit" + enter).sees("Quitting stops the background work")
	p.types("/new" + enter).sees("/stop ends it").types("/stop" + enter).sees(`slow · cancelled`)
	p.types("begin once more"+enter).sees(`once more`, `Started\.`, `slow · running`).types("/quit" + enter).sees("Quitting stops").quits()
}

func TestTheDemoNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Env = site.Environ(s.Root)
	start(t, s, "--demo").sees("not an AI").types("/aud").sees("/audit").types(ctrlC).quits()
}
