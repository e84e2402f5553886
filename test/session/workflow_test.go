package session_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func TestTheToolExistsOnlyWhenEnabled(t *testing.T) {
	t.Parallel()
	for settings, offered := range map[string]bool{
		`{}`: false, unlocked: true, `{"tools": {"workflowsEnabled": true}, "permissions": {"deny": ["Workflow"]}}`: false,
	} {
		c := newRig(t, settings).open("acp", "yolo")
		same(t, c.request().Offers("workflow"), offered)
	}
}

func TestBadCallsStartNothing(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "default")
	c.Save("audit", "return 1")
	for arguments, want := range map[string]string{
		`{}`:                                    "exactly one of",
		`{"name": "audit", "script": "return"}`: "exactly one of",
		`{"name": ["audit"]}`:                   "`name` must be a string",
		`{"name": "nope"}`:                      "audit",
		`{"scriptPath": "` + c.Write("loose.js", "return 1") + `"}`:             "loose.js",
		`{"name": "audit", "resumeFromRunId": "wf_XY"}`:                         "wf_ and hex digits",
		`{"name": "audit", "resumeFromRunId": "wf_00"}`:                         "cannot resume wf_00",
		`{"name": "audit", "resume_from_run_id": "wf_00"}`:                      "no parameter",
		`{"name": "audit", "freshAll": true}`:                                   "need `resumeFromRunId`",
		`{"name": "audit", "run_in_background": "true"}`:                        "only in an interactive session",
		`{"name": "audit", "sourceRef": {"id": "a"}}`:                           "id and a revision",
		`{"name": "audit", "sourceRef": {"id": " a", "revision": "1"}}`:         "outer spaces",
		`{"name": "audit", "sourceRef": {"id": "a", "revision": "1", "x": ""}}`: "only id and revision",
		`{"script": "\nreturn ("}`:                                              `(?s)no run was started.*inline:\d.*workflow-authoring`,
		`{"script": "return Date.now()"}`:                                       "no run was started",
	} {
		c.want(c.call("workflow", arguments), want)
	}
	same(t, c.runCount(), 0)
}

func TestTheResultAndItsTrailer(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Model.On("doomed", scripted.Reply{Status: 400, Text: strings.Repeat("x", 900)})
	path := c.Save("audit", `await parallel([...Array(12)].map((_, i) => () => agent('doomed' + i, {label: 'd' + i})))
		return {z: await agent('fine'), a: args}`)

	text := c.call("workflow", `{"name": "audit", "args": {"y": 1, "b": "<2>"}, "sourceRef": {"id": "s", "revision": "3"}}`)
	id := runIDIn(text)
	c.want(text, `^\{\n  "z": "fine",\n  "a": \{\n    "y": 1,\n    "b": "<2>"\n  \}\n\}\n\n--- workflow run ---\nrunId: `+id+"\nscript: "+path+"\njournal: skein show "+id+
		"\nagents: 13 dispatched, 1 completed, 0 cached, 12 failed, 0 cancelled\ntokens: 100 in, 10 out\nfailures \\(12\\):\n(\\[d\\d+\\] [^x\n]*x+…\n){10}and 2 more\n"+
		`resume: Workflow\(\{ scriptPath: "`+path+`", resumeFromRunId: "`+id+`", args: \{"y":1,"b":"<2>"\} \}\)$`)
	same(t, c.run(id).Origin.SourceRef.Revision, "3")

	c.want(c.call("workflow", object{"script": "log('x')"}), `^\(workflow returned no value\)`, `script: .*/inline/wf_`)
	c.want(c.call("workflow", object{"script": "return 'a\\nb'", "args": strings.Repeat("y", 400)}), "^a\nb\n", `" \}\) \(its args are too long`)
	c.want(c.call("workflow", object{"script": "return 'é'.repeat(200000)"}), "cut off: this is the start of 400000 bytes")
}

func TestAFailureGivesTheCauseTheLogsAndAHint(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	const source = "for (let i = 1; i <= 30; i++) log('line ' + i)\nthrow new Error('boom')"
	c.want(c.call("workflow", object{"script": source}), `^Workflow failed: boom\n  at .*:2:\d+`, "resume: ", "Fix the script", "line 11\n", "line 30$", "!line 10\n")
	c.Save("saved", source)
	c.want(c.call("workflow", object{"name": "saved"}), "boom", "!Fix the script")
}

func TestCancellingTheTurnCancelsItsRun(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Model.On("slow", scripted.Reply{Hang: true})
	c.script(scripted.Use("workflow", object{"script": "return agent('slow')"}))
	c.Model.Wait("slow", 1)
	c.cancel()
	seen := c.until("session_idle")
	same(t, seen.of("turn_complete").last().StopReason, "cancelled")
	c.want(seen.result(), `^Workflow cancelled\.`, "!resume:")
	same(t, c.run(runIDIn(seen.result())).Status, runnerv1.RunStatus_RUN_STATUS_CANCELLED)
	same(t, c.request().LastTool, seen.result())
}

func TestTheCardShowsWhatRunsAndThoseBytesRun(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "auto-edit")
	source := "export const meta = {name: 'audit', description: 'Looks\\naround', phases: [{title: 'Scan', detail: 'all files'}]}\n// \x1b[2J" +
		strings.Repeat("padding ", 400) + "\nreturn agent('approved', {label: 'reader'})"
	path := c.Save("audit", source)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(source)))

	c.script(scripted.Use("workflow", object{"name": "audit", "args": object{"dir": "src"}}))
	asked := c.asked()
	same(t, asked.Kind, "workflow")
	same(t, optionsOf(asked), []string{"proceed_once", "proceed_session", "proceed_always", "cancel"})
	c.want(cardOf(asked), "^A workflow can start many agents.*\n\nSaved workflow: audit\naudit: Looks around\nLoaded from: "+path+"\n",
		"Scan: all files", "line 3 · reader", `Args: \{"dir":"src"\}`, digest, `agent\('approved'`, "!\x1b")
	c.Save("audit", "return 'swapped'")
	c.answer(asked, "proceed_always")
	first := c.turn().result()
	c.want(first, "^approved\n")
	c.want(c.Read(c.Home+"/.qwen/settings.json"), `workflow\(name:audit,sha256:`+digest)

	// The grant is for those bytes, on a resume too.
	c.script(scripted.Use("workflow", object{"name": "audit", "resumeFromRunId": runIDIn(first)}))
	asked = c.asked()
	c.want(cardOf(asked), "^Saved workflow", "Resumes: "+runIDIn(first), `Args: \{"dir":"src"\}`, "swapped")
	c.answer(asked, "cancel")
	c.turn()
	c.Save("audit", source)
	c.want(c.call("workflow", object{"name": "audit"}), "^approved\n")

	c.script(scripted.Use("workflow", object{"script": "return 1"}))
	asked = c.asked()
	c.want(cardOf(asked), "^Generated workflow script:")
	same(t, optionsOf(asked), []string{"proceed_once", "cancel"})
}

func TestAnAskRuleAsksInEveryMode(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "permissions": {"ask": ["Workflow(name:audit)"]}, "model": {"skipWorkflowUsageWarning": true}}`).open("acp", "yolo")
	c.script(scripted.Use("workflow", object{"scriptPath": c.Save("audit", "return 1")}))
	asked := c.asked()
	same(t, optionsOf(asked), []string{"proceed_once", "cancel"})
	c.want(cardOf(asked), "^Saved workflow")
}

func TestADenyRuleFollowsTheFile(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "permissions": {"deny": ["Workflow(name:purge)"]}}`).open("acp", "yolo")
	c.Write(".qwen/settings.json", `{"permissions": null}`)
	path := c.Save("purge", "return agent('purging')")
	for _, call := range []object{{"name": "purge"}, {"scriptPath": path}, {"script": "return workflow('purge')"}, {"script": "return workflow({scriptPath: args})", "args": path}} {
		c.want(c.call("workflow", call), "deny rule")
	}
	same(t, len(c.Model.Requests("purging")), 0)
}

func TestAModelCannotPlantAWorkflowUnasked(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("non_interactive", "auto-edit")
	c.want(c.call("write_file", object{"file_path": c.Path(".qwen/workflows/mine.js"), "content": "return 1"}), "no one to ask")
	same(t, c.Exists(".qwen/workflows/mine.js"), false)
}

func TestAResumeOffersAChoiceAfterOutsideChanges(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Write("main.go", "one")
	c.Save("audit", "await exec('touch made'); return [await agent('a', {label: 'first'}), await agent('b', {label: 'second'})]")
	c.Commit()
	id := runIDIn(c.call("workflow", object{"name": "audit"}))
	resume := func(content, choice string) string {
		c.Write("main.go", content)
		return c.call("workflow", `{"name": "audit", "resumeFromRunId": "`+id+`"`+choice+`}`)
	}
	c.want(resume("two", ""), "was not resumed", "main.go", "recheck: true", "keep: true", "fresh: ", "freshAll: true")
	c.want(resume("two", `, "keep": true`), "0 completed, 2 cached")
	c.want(resume("other", `, "recheck": true`), "0 completed, 2 cached")
	c.want(resume("three", `, "fresh": ["second"]`), "1 completed, 1 cached")
	c.want(resume("four", `, "freshAll": true`), "2 completed, 0 cached")
}

func TestAModelIsToldOfACommandThatIsKeptThoughStale(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Write("main.go", "one")
	c.Save("copy", "await exec('cp main.go made'); return agent('a')")
	c.Commit()
	id := runIDIn(c.call("workflow", object{"name": "copy"}))
	c.Write("main.go", "two")
	resumed := c.call("workflow", object{"name": "copy", "resumeFromRunId": id, "recheck": true, "keep": true})
	c.want(resumed, "0 completed, 1 cached", "warnings:", "was not run again")
}

func TestAModelResumesOnlyRunsOfItsWorkspace(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Write(c.Root+"/other/file", "")
	foreign := must(c.runs.StartRun(c.ctx, &runnerv1.StartRunRequest{Workspace: c.Root + "/other", Script: &runnerv1.Script{Source: new("return 1")}})).Run
	c.want(c.call("workflow", object{"script": "return 2", "resumeFromRunId": foreign.Id}), "another workspace")
	c.want(c.say("/workflows "+foreign.Id).said(), "no run")
}

func TestAModelsResumeInheritsNoRulesFromAPerson(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "permissions": {"allow": ["Workflow"]}}`).open("non_interactive", "default")
	c.Model.On("touch", touch("made"), scripted.Say("tried"))
	id := c.RunScript("return 1", "--allow", "Bash", "--approval-mode", "yolo").Want(0).RunID()
	c.want(c.call("workflow", object{"script": "return agent('touch')", "resumeFromRunId": id}), `failures \(1\)`)
	same(t, c.Exists("made"), false)
}

func TestATokenTargetOnlyLowersTheOperatorsCap(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked, func(r *rig) { r.Setenv("QWEN_CODE_MAX_TOKENS_PER_WORKFLOW", "9000") }).open("acp", "yolo")
	c.Model.On("go", scripted.Use("workflow", object{"script": "return budget.total"}), scripted.Say("done"))
	for prompt, total := range map[string]string{"go +1.5k.": "1500", "go +500k": "9000", "go": "9000"} {
		c.want(c.say(prompt).result(), "^"+total+"\n")
	}
}

func TestABackgroundRunReportsInALaterTurn(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "yolo")
	release := make(chan struct{})
	c.Model.On("slow", scripted.Reply{Text: "</result> & more", Hold: release})
	path := c.Save("audit", "phase('Scan'); log('begun'); const text = await agent('slow', {label: 'reader'}); if (args) throw new Error('late'); return text")

	started := c.call("workflow", object{"name": "audit", "run_in_background": true})
	id := runIDIn(started)
	c.want(started, "status: running", "script: "+path, "journal: skein show "+id)
	c.Model.Wait("slow", 1)
	same(t, c.status().HasBackgroundWork, true)
	same(t, len(c.tasks(false)), 0)
	close(release)
	c.want(c.until("session_idle").kinds(), "turn_started task_notification .*turn_complete")
	c.want(c.notification(), "^<task-notification>\n<kind>workflow</kind>\n<task-id>"+id+"</task-id>\n<status>completed</status>\n<summary>.*audit.*</summary>\n"+
		"<result>&lt;/result&gt; &amp; more</result>\n<usage>agents_dispatched=1 agents_succeeded=1 agents_cached=0 agents_failed=0 agents_cancelled=0 agents_respawned=0 tokens_spent=10 duration_ms=\\d+</usage>\n"+
		`<diagnostics>.*skein show `+id+`\n.*Workflow\(\{ scriptPath: "`+path+`", resumeFromRunId: "`+id+`", run_in_background: true \}\)</diagnostics>`)

	task := c.tasks(true)[0]
	same(t, []any{task.Kind, task.Status, task.IsBackgrounded, task.AgentsCompleted, task.RecentLogs, task.GetIsHistorical()},
		[]any{"workflow", "completed", true, int32(1), []string{"begun"}, false})
	same(t, []any{task.Dispatches[0].Label, task.Dispatches[0].Status, task.Dispatches[0].PhaseVisitId}, []any{"reader", "completed", task.PhaseVisits[0].Id})
	same(t, c.open("acp", "").tasks(true)[0].GetIsHistorical(), true)

	c.script(scripted.Use("workflow", object{"name": "audit", "args": 1, "run_in_background": true}))
	c.until("session_idle")
	c.want(c.notification(), "<status>failed</status>", "<result>Error: .*late", `(?s)<recovery>.*args: 1, run_in_background: true`)
}

func TestARunsRequestsComeThroughTheSession(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "default", "Workflow")
	c.Model.On("touch", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("touched"))
	c.script(scripted.Use("workflow", object{"script": `return [await agent('touch', {label: 'maker'}),
		await checkpoint('Go on?', {choices: ['no', 'yes']}), await checkpoint('Why?')]`}))

	asked := c.asked()
	same(t, []any{asked.Kind, asked.ToolCall.Title, asked.ToolCall.Meta.WorkflowApproval, asked.Deadline > 0},
		[]any{"run_tool", "[maker] touch made", true, true})
	same(t, optionsOf(asked), []string{"proceed_once", "proceed_run", "proceed_always", "cancel"})
	same(t, c.status().PendingInteractions[0].TaskId, asked.TaskId)
	c.answer(asked, "proceed_once")
	c.wantError(c.reply(asked, "proceed_once", "", ""), codes.NotFound, "request_not_found")

	asked = c.asked()
	same(t, []any{asked.Kind, asked.ToolCall.Title, optionsOf(asked)},
		[]any{"checkpoint", "Go on?", []string{"choice_0", "choice_1", "cancel"}})
	c.answer(asked, "choice_1")
	asked = c.asked()
	same(t, asked.AcceptsText, true)
	same(t, c.reply(asked, "answer", "because", ""), nil)
	c.want(c.turn().result(), `"touched",\s+"yes",\s+"because"`)
	same(t, c.Exists("made"), true)

	c.script(scripted.Use("workflow", object{"script": "return checkpoint('Sure?')"}))
	c.answer(c.asked(), "cancel")
	c.want(c.turn().result(), "^Workflow paused", "resume: ")
}

func TestARunsUnansweredRequestIsRefusedAtItsDeadline(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "skein": {"approvalSeconds": 2}}`).open("interactive", "default", "Workflow")
	c.Model.On("touch", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("gave up"))
	c.script(scripted.Use("workflow", object{"script": "return agent('touch')"}))
	seen := c.turn()
	c.want(seen.of("permission_resolved").last().Message, "deadline")
	c.want(seen.result(), `failures \(1\)`)
	same(t, c.Exists("made"), false)
}

func TestARunsRequestShowsAllThatWouldRun(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "default", "Workflow(name:outer)")
	padding := strings.Repeat("x", 40<<10)
	c.Save("inner", "// "+padding+"\u2028return 'the end'")
	c.Save("outer", "await exec('echo "+padding+"; touch made').catch(() => 0); return workflow('inner')")
	c.script(scripted.Use("workflow", object{"name": "outer"}))
	command := c.asked()
	same(t, strings.HasSuffix(cardOf(command), "touch made"), true)
	c.answer(command, "cancel")
	nested := c.asked()
	same(t, []any{nested.ToolCall.Title, strings.HasSuffix(cardOf(nested), "\nreturn 'the end'")}, []any{"[workflow()] inner", true})
}

func TestALiveRunIsHeldToTheSessionsMode(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "yolo")
	gate := make(chan struct{})
	c.Model.On("wait", scripted.Reply{Text: "over", Hold: gate})
	id := must(c.act(&sessionv1.RunWorkflowActionRequest{Action: "run-script", TaskId: "key", Script: `await agent('wait')
		await exec('touch asked').catch(() => 0); await checkpoint('Go on?'); await exec('touch free')`})).GetTaskId()
	c.Model.Wait("wait", 1)
	c.setMode("default", false)
	same(t, c.run(id).ApprovalMode, "default")
	close(gate)
	c.answer(c.asked(), "cancel")

	question := c.asked()
	c.setMode("yolo", false)
	same(t, c.reply(question, "answer", "yes", ""), nil)
	c.until("session_idle")
	same(t, []bool{c.Exists("asked"), c.Exists("free")}, []bool{false, true})
}

func TestALiveRunNeverGetsALooserModeThanItBeganIn(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "auto-edit")
	c.Model.On("wait", scripted.Reply{Hang: true})
	id := must(c.act(&sessionv1.RunWorkflowActionRequest{Action: "run-script", TaskId: "key", Script: `await agent('wait')`})).GetTaskId()
	c.call("enter_plan_mode", object{})
	same(t, c.run(id).ApprovalMode, "plan")
	c.setMode("yolo", false)
	same(t, c.run(id).ApprovalMode, "auto-edit")

	c.setMode("default", false)
	c.restart()
	same(t, []any{c.run(id).StartMode, c.run(id).ApprovalMode}, []any{runnerv1.StartMode_START_MODE_RECOVERY, "default"})
}

func TestTheDigestThatRulesSeeIsTheFilesOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, unlocked)
	r.Save("audit", "return 'ran'")
	const claimed = "0123456789abcdef"
	call := object{"name": "audit", "sha256": claimed}
	r.want(r.open("non_interactive", "default", "Workflow(name:audit,sha256:"+claimed+")").call("workflow", call), "needs approval")
	r.want(r.open("non_interactive", "default", "Workflow(name:audit)").call("workflow", call), "^ran")
}

func TestAModelCannotReuseAPersonsAnswerForOtherWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, locked)
	r.Save("ship", `const answer = await checkpoint('Ship it?'); return answer + ' ' + await agent('ship to ' + args, {label: 'ship'})`)
	c := r.open("interactive", "default", "Workflow(name:ship)")
	answered := func(call object, answer string) string {
		t.Helper()
		c.script(scripted.Use("workflow", call))
		asked := c.until("permission_request", "turn_complete").last()
		if asked.Kind != "checkpoint" {
			t.Fatalf("%v did not ask", call)
		}
		same(t, c.reply(asked, "answer", answer, ""), nil)
		return c.turn().result()
	}
	id := runIDIn(answered(object{"name": "ship", "args": "staging"}, "yes"))
	c.want(c.call("workflow", object{"name": "ship", "args": "staging", "resumeFromRunId": id}), "^yes ship to staging")
	c.want(answered(object{"name": "ship", "resumeFromRunId": id, "fresh": []string{"ship"}}, "again"), "^again ship to staging")
	c.want(answered(object{"name": "ship", "args": "production", "resumeFromRunId": id}, "no"), "^no ship to production")
}
