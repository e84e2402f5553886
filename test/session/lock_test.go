package session_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const refusedByLock = `tools\.workflowNameOnly`

func (c *chat) isLocked() bool {
	c.t.Helper()
	// The key alone is no sign of a refusal: a run's report repeats the settings' warnings, which may name it.
	refused := strings.Contains(c.call("workflow", object{"script": "return 1"}), "`script` is refused")
	same(c.t, c.commands().WorkflowToolFeatures.GetNameOnly(), refused)
	same(c.t, c.status().State.WorkflowNameOnly, refused)
	return refused
}

func TestTheLockRefusesScriptsAndPathsBeforeAnythingElse(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "default")
	path := c.Save("audit", "return 1")

	// In this mode, a call that got as far as approval would wait for an answer.
	c.want(c.call("workflow", object{"script": "return 1"}), refusedByLock, "`script` is refused")
	c.want(c.call("workflow", object{"scriptPath": path}), refusedByLock, "`scriptPath` is refused")
	c.want(c.call("workflow", object{"name": "audit", "script": "return 1", "scriptPath": "/no/such.js"}), "`script` and `scriptPath`")
	c.want(c.call("workflow", object{"script": 5, "resumeFromRunId": "bad", "other": 1}), refusedByLock)
	c.want(c.call("workflow", object{"Script": "return 1"}), `no parameter "Script"`)
	c.want(c.call("workflow", object{}), "give the `name`", "!script")
	same(t, c.runCount(), 0)
}

func TestTheLockApprovesNothing(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "default")
	c.Save("audit", "return 'ran'")
	c.script(scripted.Use("workflow", object{"name": "audit"}))
	c.answer(c.asked(), "cancel")
	c.want(c.turn().result(), "declined")
	same(t, c.runCount(), 0)
}

func TestUnderTheLockANameOfAnyTierRunsAndResumes(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("acp", "yolo")
	c.Save("ours", "return agent('project work')")
	c.Write(c.Home+"/.qwen/workflows/mine.js", "return agent('user work')")
	c.extension(map[string]string{"workflows/a.js": "export const meta = {name: 'count', description: 'Counts'}\nreturn agent('extension work')"})

	for _, name := range []string{"ours", "mine", "depot:count"} {
		first := c.call("workflow", object{"name": name, "script": "", "scriptPath": " ", "args": object{"n": 1}})
		id := runIDIn(first)
		c.want(first, "^[a-z]+ work\n", fmt.Sprintf(`(?m)^resume: Workflow\(\{ name: "%s", resumeFromRunId: "%s", args: \{"n":1\} \}\)$`, name, id), "!scriptPath")
		c.want(c.call("workflow", object{"name": name, "resumeFromRunId": id}), "runId: "+id, "1 cached", `resume: Workflow\(\{ name: "`+name)
	}
}

const nesting = `return [await workflow('child'), await workflow({scriptPath: args}).catch(e => e.message)]`

func TestNestingGoesByNameOnlyInALockedRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, unlocked)
	r.Save("parent", nesting)
	call := object{"name": "parent", "args": r.Save("child", "return 7")}
	open := r.open("acp", "yolo")
	first := open.call("workflow", call)
	r.want(first, `^\[\s+7,\s+7\s+\]`)

	r.Settings(locked)
	c := r.open("acp", "yolo")
	r.want(c.call("workflow", call), `^\[\s+7,\s+".*`+refusedByLock)

	call["resumeFromRunId"] = runIDIn(first)
	r.want(c.call("workflow", call), refusedByLock)
	// Once a run is locked, not even a session without the lock lifts it.
	r.want(open.call("workflow", call), refusedByLock)
}

func TestHostActionsAreOutsideTheLockAndTheRules(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true, "workflowNameOnly": true}, "permissions": {"deny": ["Workflow"]}}`).open("acp", "default")
	c.Save("parent", nesting)
	args := fmt.Sprintf("%q", c.Save("child", "return 7"))

	c.host(&sessionv1.RunWorkflowActionRequest{Action: "run-script", TaskId: "key", Script: nesting, ArgsJson: args})
	c.want(c.notification(), `<result>\[\s+7,\s+7\s+\]</result>`, "<diagnostics>", `!Workflow\(`, "!only whoever")
	id := c.host(&sessionv1.RunWorkflowActionRequest{Action: "run-saved", TaskId: "parent", ArgsJson: args})
	c.want(c.notification(), `<result>\[\s+7,\s+7\s+\]</result>`, `Workflow\(\{ name: "parent"`)
	again := c.host(&sessionv1.RunWorkflowActionRequest{Action: "rerun", TaskId: id})
	c.want(c.notification(), again, `<result>\[\s+7,\s+7\s+\]</result>`)
}

func TestALockedRunWithNoNameCanBeRetriedOnlyByItsStarter(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "yolo")
	id := c.host(&sessionv1.RunWorkflowActionRequest{Action: "run-script", TaskId: "key", Script: "throw new Error('broken')"})
	c.want(c.notification(), "<status>failed</status>", `(?s)<recovery>.*only whoever started the run can retry it`, `!Workflow\(`, "!scriptPath")
	c.want(c.say("/workflows "+id).said(), "only whoever started", "!resume:")
	same(t, c.host(&sessionv1.RunWorkflowActionRequest{Action: "retry", TaskId: id}), id)

	c.Settings(unlocked)
	inline := runIDIn(c.open("acp", "yolo").call("workflow", object{"script": "throw new Error('broken')"}))
	c.want(c.say("/workflows "+inline).said(), "only whoever started", "!Fix the script")
}

func TestALockedToolAdvisesNoPathOrScriptOutsideItsOwnSection(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "yolo")
	request := c.request()
	tool := toolOf(request, "workflow")
	before, section, found := strings.Cut(tool.Description, "## Named workflows only")
	same(t, found, true)
	c.want(section, refusedByLock, "!\n## ")

	const advice = `!(?i)\bscript|path|\bedit|\bfile\b|inline|authoring`
	c.want(before, advice)
	c.want(string(tool.Parameters), advice)
	c.want(request.System+toolOf(request, "skill").Description, "!authoring", "!scriptPath")
	var schema struct {
		Properties object
		Required   []string
	}
	same(t, json.Unmarshal(tool.Parameters, &schema), nil)
	same(t, schema.Properties["name"] != nil && schema.Properties["resumeFromRunId"] != nil && schema.Required == nil, true)

	c.Save("broken", "throw new Error('no')")
	c.want(c.call("workflow", object{"name": "broken"}), "Workflow failed", "!Fix the script", "!authoring")
}

func TestAnUnlockedToolTeachesScripts(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "default")
	tool := toolOf(c.request(), "workflow")
	c.want(tool.Description, `wrote the word "workflow"`, "workflow-authoring", "about 15 agents", "!Named workflows only")
	c.want(string(tool.Parameters), `"script"`, `"scriptPath"`, `"sourceRef"`, "!run_in_background")
	c.want(c.call("skill", object{"skill": "workflow-authoring"}), `pipeline\(`)
}

func TestTheKeywordReminder(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ settings, mode, prompt, want string }{
		"favours a script":         {unlocked, "interactive", "Use a (Workflow), please", "with a script"},
		"steers to a name":         {locked, "interactive", "workflow this", `^[^\n]*\n?[^\n]*\{ name, args \}`},
		"needs the word itself":    {unlocked, "interactive", "list my workflows", "^$"},
		"is for interactive use":   {unlocked, "acp", "use a workflow", "^$"},
		"needs the tool":           {`{}`, "interactive", "use a workflow", "^$"},
		"is not added to commands": {unlocked, "interactive", "/some/path workflow", "^$"},
		"can be turned off":        {`{"tools": {"workflowsEnabled": true}, "ui": {"disableWorkflowKeywordTrigger": true}}`, "interactive", "a workflow", "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newRig(t, test.settings).open(test.mode, "")
			c.say(test.prompt)
			request := c.Model.Wait(test.prompt, 1)
			c.want(request.Note, test.want)
			same(t, request.Messages[len(request.Messages)-1].Text, test.prompt)
		})
	}
}

func TestTheLockIsFixedUntilASessionIsReopenedAndThenOnlyTightens(t *testing.T) {
	t.Parallel()
	r := newRig(t, locked, func(r *rig) { r.linger = time.Millisecond })
	born := r.open("acp", "yolo")
	r.Settings(unlocked)
	loaded, restarted := r.open("acp", "yolo"), r.open("acp", "yolo")
	born.load()
	same(t, born.isLocked(), true)

	r.Settings(locked)
	same(t, loaded.isLocked(), false)
	loaded.load()
	r.Settings(unlocked)
	same(t, loaded.isLocked(), true)

	r.Settings(locked)
	same(t, restarted.isLocked(), false)
	r.restart()
	same(t, restarted.isLocked(), true)
	r.Settings(unlocked)
	r.restart()
	same(t, restarted.isLocked() && born.isLocked(), true)
}

func TestWhichScopesDecideTheLock(t *testing.T) {
	t.Parallel()
	const on, off = `{"tools": {"workflowNameOnly": true}}`, `{"tools": {"workflowNameOnly": false}}`
	for name, test := range map[string]struct {
		defaults, user, workspace, system, variable string
		locked                                      bool
		warning                                     string
	}{
		"a workspace locks":                        {workspace: on, locked: true, warning: "^$"},
		"a workspace cannot unlock":                {user: on, workspace: off, locked: true, warning: "looser than the User value"},
		"nor unlock the system defaults":           {defaults: on, workspace: off, locked: true, warning: "looser than the SystemDefaults value"},
		"nor unlock with null":                     {user: on, workspace: `{"tools": null}`, locked: true, warning: "^$"},
		"it locks over a user who loosened":        {defaults: on, user: off, workspace: on, locked: true, warning: "^$"},
		"it may repeat a user who loosened":        {defaults: on, user: off, workspace: off, warning: "^$"},
		"it has no say where the system has one":   {workspace: on, system: off, warning: "System settings"},
		"it locks where the system says nothing":   {workspace: on, system: `{}`, locked: true, warning: "^$"},
		"the variable locks whatever the files do": {user: off, variable: "1", locked: true, warning: "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newRig(t, `{}`, func(r *rig) {
				r.Setenv("QWEN_CODE_ENABLE_WORKFLOWS", "1")
				r.Setenv("QWEN_CODE_WORKFLOW_NAME_ONLY", test.variable)
				for path, text := range map[string]string{
					r.Root + "/system-defaults.json": test.defaults, r.Home + "/.qwen/settings.json": test.user,
					".qwen/settings.json": test.workspace, r.Root + "/system.json": test.system,
				} {
					if text != "" {
						r.Write(path, text)
					}
				}
			}).open("acp", "yolo")
			same(t, c.isLocked(), test.locked)
			c.want(strings.Join(c.status().State.Warnings, "\n"), test.warning)
		})
	}
}

func TestResumeNameLeadsToTheVeryFileThatRan(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	const source = "throw new Error('stop')"
	winner := c.Save("audit", source)
	c.extension(map[string]string{"workflows/a.js": "export const meta = {name: 'count', description: 'Counts'}\n" + source})
	nameOf := func(call object) string { return c.run(runIDIn(c.call("workflow", call))).ResumeName }

	same(t, nameOf(object{"name": "audit"}), "audit")
	same(t, nameOf(object{"scriptPath": winner}), "audit")
	same(t, nameOf(object{"scriptPath": c.Home + "/.qwen/extensions/depot/workflows/a.js"}), "depot:count")
	same(t, nameOf(object{"scriptPath": c.Write(".qwen/workflows/old/audit.js", source)}), "")
	same(t, nameOf(object{"scriptPath": c.Write(c.Home+"/.qwen/workflows/audit.js", source)}), "")
	// A file whose own name is no workflow's goes by its meta.name, unless another file has that.
	named := func(name string) string {
		return "export const meta = {name: '" + name + "', description: 'x'}\n" + source
	}
	same(t, nameOf(object{"scriptPath": c.Save("My Review", named("review"))}), "review")
	same(t, nameOf(object{"scriptPath": c.Save("My Audit", named("audit"))}), "")
	inline := c.run(runIDIn(c.call("workflow", object{"script": named("audit")})))
	same(t, inline.ResumeName, "")
	same(t, nameOf(object{"scriptPath": inline.ScriptPath}), "")

	id := runIDIn(c.call("workflow", object{"name": "audit"}))
	after := func(action string) string {
		return c.run(c.host(&sessionv1.RunWorkflowActionRequest{Action: action, TaskId: id})).ResumeName
	}
	same(t, after("retry"), "audit")
	same(t, after("rerun"), "audit")
	// From here on the recorded source runs, which the name no longer leads to.
	c.Save("audit", "return 'edited'")
	same(t, after("retry"), "")
	same(t, after("rerun"), "")
	same(t, os.Remove(winner), nil)
	same(t, after("retry"), "")
}

func TestARecoveredRunKeepsItsNameAndItsLock(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "yolo")
	c.Save("parent", "await agent('slow')\n"+nesting)
	c.Model.Once("slow", scripted.Reply{Hang: true})
	c.script(scripted.Use("workflow", object{"name": "parent", "args": c.Save("child", "return 7")}))
	c.Model.Wait("slow", 1)

	c.Settings(unlocked)
	c.restart()
	same(t, c.turn().last().Code, "interrupted")
	c.until("session_idle")
	c.want(c.notification(), "<status>completed</status>", refusedByLock, `Workflow\(\{ name: "parent"`)
}
