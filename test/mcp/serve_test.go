package mcp_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const (
	enabled = `{"tools":{"workflowsEnabled":true}}`
	byName  = `{"name":"greet"}`
)

func servedSite(t *testing.T) *site.Site {
	t.Helper()
	s := site.Parallel(t)
	s.Settings(enabled)
	s.Save("greet", `export const meta = { name: 'greet', description: 'Says hello' };
		return [await agent('hello'), await agent('world'), JSON.stringify(args)].join(' ')`)
	return s
}

func runID(id string) string { return `{"runId":"` + id + `"}` }

func TestListRunAndResume(t *testing.T) {
	s := servedSite(t)
	s.Model.Once("world", scripted.Fail(400))
	c := connect(t, s, false, "--allow", "Workflow(name:greet)")
	c.call("list_workflows", `{}`).gives(`^greet: Says hello$`)
	c.call("script_reference", `{}`).gives(`pipeline\(`)
	id := c.call("workflow", `{"name":"greet","args":{"z":1,"a":2}}`).gives(`(?s)^hello  \{"z":1,"a":2\}.*failures \(1\)`)
	if len(c.progress) == 0 || !strings.Contains(c.progress[0], id) {
		t.Errorf("progress = %q, want the run's state", c.progress)
	}
	c.call("list_runs", `{}`).gives(id + ` greet completed with 1 failure`)
	c.call("resume_run", runID(id)).gives(`(?s)^hello world \{"z":1,"a":2\}.*1 cached`)
	s.Run("show", id).Want(0, `by mcp:tester`)
}

func TestARunInTheBackgroundIsWatchedAndCancelled(t *testing.T) {
	s := servedSite(t)
	s.Model.Once("world", scripted.Reply{Hang: true})
	c := connect(t, s, false, "--approval-mode", "yolo")
	id := c.call("workflow", `{"name":"greet","run_in_background":true}`).gives(`watch_run`)
	s.Model.Wait("world", 1)
	c.call("watch_run", `{"runId":"`+id+`","waitSeconds":0}`).gives(`greet running`)
	c.call("cancel_run", runID(id)).gives(`cancelled`)
	c.call("resume_run", `{"runId":"`+id+`","run_in_background":true}`).gives(id)
	c.call("watch_run", runID(id)).gives(`^hello world`)
}

func TestARunStopsWithItsCallOrItsClient(t *testing.T) {
	s := servedSite(t)
	s.Model.On("hello", scripted.Reply{Hang: true})
	c := connect(t, s, false, "--approval-mode", "yolo")
	c.call("workflow", byName)
	request := s.Model.Wait("hello", 1)
	c.order(`{"abort":true}`).next()
	<-request.Context.Done()

	c.call("workflow", byName)
	s.Model.Wait("hello", 2)
	c.orders.Close()
	c.process.Wait().Want(0)
	s.Run("runs").Want(0, `(?s)interrupted.*interrupted`)
}

func TestCallersAreModels(t *testing.T) {
	s := servedSite(t)
	c := connect(t, s, false)
	c.call("workflow", byName).fails(`cannot ask.*(?i:workflow)\(name:greet,sha256:`)
	s.Settings(`{}`)
	c.call("workflow", byName).fails(`tools\.workflowsEnabled`)

	s.Settings(`{"tools":{"workflowsEnabled":true,"approvalMode":"yolo"},"permissions":{"deny":["Workflow(name:greet)"]}}`)
	c.call("workflow", byName).fails(`refused`)
	c.call("workflow", `{"script":"return workflow('greet')"}`).fails(`greet`)
	if asked := s.Model.Prompts(); len(asked) > 0 {
		t.Errorf("agents ran: %q", asked)
	}

	other := s.Run("run", s.Write("../other/x.js", "return 'private'"), "--workspace", "../other").Want(0).RunID()
	c.call("watch_run", runID(other)).fails(`another project`)
}

func TestAResumeDoesNotInheritWhatAPersonAllowed(t *testing.T) {
	s := servedSite(t)
	s.Model.Once("hello", scripted.Fail(400))
	id := s.Run("run", "greet", "--approval-mode", "yolo", "--allow", "Bash").Want(3).RunID()
	s.Model.On("hello", scripted.Use("run_shell_command", `{"command":"touch made"}`), scripted.Say("tried"))
	s.Settings(`{"tools":{"workflowsEnabled":true},"permissions":{"allow":["Workflow"]}}`)
	connect(t, s, false).call("resume_run", runID(id)).gives(`failures \(1\)`)
	if s.Exists("made") {
		t.Error("the resume ran a command unasked")
	}
}

func TestTheLockHolds(t *testing.T) {
	s := servedSite(t)
	s.Settings(`{"tools":{"workflowsEnabled":true,"workflowNameOnly":true}}`)
	c := connect(t, s, false, "--approval-mode", "yolo")
	var names []string
	for _, tool := range c.order(`{"list":true}`).next().Tools {
		names = append(names, tool.Name)
		if _, ok := tool.InputSchema.Properties["script"]; ok {
			t.Errorf("%s offers a script", tool.Name)
		}
	}
	if !slices.Contains(names, "workflow") || slices.Contains(names, "script_reference") {
		t.Errorf("tools = %q", names)
	}
	s.Settings(enabled)
	c.call("resume_run", `{"runId":"`+s.Run("run", s.Write("loose.js", "return 1")).Want(0).RunID()+`"}`).fails(`only whoever started the run`)
	c.call("workflow", `{"script":"return 1"}`).fails(`workflowNameOnly`)
	c.call("workflow", byName).gives(`Workflow\(\{ name: "greet", resumeFromRunId`)
}

func TestWhatWasApprovedIsWhatRuns(t *testing.T) {
	s := servedSite(t)
	c := connect(t, s, true)
	c.call("workflow", byName).asked(`Says hello`, "").fails(`did not approve`)
	c.call("workflow", byName).asked(`Says hello`, "always").gives(`^hello world`)
	c.call("workflow", byName).gives(`^hello world`)

	s.Save("greet", `return 'shown'`)
	if e := c.call("workflow", byName).next(); e.Elicit == nil || !strings.Contains(e.Elicit.Message, "shown") {
		t.Fatalf("an edited script was not put to the user:\n%s", c.process.Output())
	}
	s.Save("greet", `return 'swapped'`)
	c.order(`{"reply":{"action":"accept","content":{"answer":"once"}}}`).gives(`^shown`)
	s.Run("audit", "--actor", "mcp:tester").Want(0, `(?s)run.start.*approval.workflow +- +once.*approval.workflow +- +always.*approval.workflow +- +deny`)
}

func TestARunsOwnQuestionsReachTheUser(t *testing.T) {
	s := servedSite(t)
	s.Save("greet", `for (const c of ['touch yes', 'touch yes', 'mkdir no']) await exec(c).catch(() => {});
		return [await checkpoint('Which?', { choices: ['a', 'b'] }), await checkpoint('Why?')].join()`)
	c := connect(t, s, true, "--allow", "Workflow")
	id := c.call("workflow", byName).asked(`touch yes`, "run").asked(`mkdir no`, "deny").asked(`Which\?`, "b").asked(`Why\?`, "").
		fails(`(?s)paused.*skein answer`)
	if !s.Exists("yes") || s.Exists("no") {
		t.Error("want only the approved command run")
	}
	s.Run("answer", id, "because").Want(0)
	s.Run("resume", id).Want(3, `b,because`)
}
