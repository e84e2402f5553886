package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func (b *bench) answer(id string, request *runnerv1.Request, approval runnerv1.Approval, text string) error {
	_, err := b.AnswerRequest(b.Context(), &runnerv1.AnswerRequestRequest{Id: id, RequestId: request.GetId(), Approval: approval, Answer: text, Actor: "tester"})
	return err
}

func byModel(r *runnerv1.StartRunRequest) { r.Origin = &runnerv1.Origin{Model: true} }

func locked(r *runnerv1.StartRunRequest) { r.Origin = &runnerv1.Origin{Model: true, NameOnly: true} }

func TestAGrantForTheRunAnswersEveryLikeRequest(t *testing.T) {
	b := newBench(t)
	b.model.On("", shell("mkdir -p out"), scripted.Say("ok"))
	id := b.start(`await parallel(['a', 'b', 'c'].map((p) => () => agent(p))); await agent('d')`, mode("default"), attended)
	request := b.requests(id, 3)[0]
	b.check(b.process(false).answer(id, request, runnerv1.Approval_APPROVAL_RUN, ""))
	run := b.wait(id).want(completed, "")
	if run.GetRun().GetRequestCount() != 3 || run.GetRun().GetFailureCount() != 0 || !run.logged("tester allowed for the run") {
		t.Errorf("view = %v", run.GetRunViewResponse)
	}
	b.wantError(b.answer(id, request, runnerv1.Approval_APPROVAL_ONCE, ""), codes.NotFound, request.GetId())
}

func TestAGrantForTheRunLastsThroughAPauseAResumeAndARestart(t *testing.T) {
	b := newBench(t)
	server := b.process(true)
	b.model.On("", shell("mkdir -p out"), scripted.Say("ok"))
	b.model.Once("second", scripted.Fail(401))
	b.model.Once("third", hang)
	id := server.start(`for (const p of ['first', 'second', 'third']) await agent(p)`, mode("default"), attended)
	server.check(server.answer(id, server.requests(id, 1)[0], runnerv1.Approval_APPROVAL_RUN, ""))
	// From here on no one watches, so a call that asked again would be refused.
	b.check(server.wait(id).want(paused, "401").tryResume())
	b.model.Wait("third", 1)
	server.service.Close()

	server = b.process(true)
	b.check(server.service.Recover(b.Context()))
	run := server.wait(id).want(completed, "")
	if run.GetRun().GetRequestCount() != 1 || run.GetRun().GetFailureCount() != 0 || !run.logged("tester allowed for the run") {
		t.Errorf("view = %v", run.GetRunViewResponse)
	}

	rerun := must(server.RerunRun(b.Context(), &runnerv1.RerunRunRequest{Id: id})).GetRun()
	if refused := server.wait(rerun.GetId()).GetRun().GetFailureCount(); refused != 3 {
		t.Errorf("a new run had %d calls refused; want all 3", refused)
	}
	byModel := run.resume(func(r *runnerv1.ResumeRunRequest) {
		r.Origin, r.Script = &runnerv1.Origin{Model: true}, &runnerv1.Script{Source: new(`await exec('mkdir -p out')`)}
	})
	byModel.want(failed, "refused").resume().want(failed, "refused")
}

func TestAlwaysAllowOutlastsTheRun(t *testing.T) {
	b := newBench(t)
	b.model.On("", shell("mkdir -p out"), scripted.Say("ok"))
	id := b.start(`await agent('a')`, mode("default"), attended)
	b.check(b.answer(id, b.requests(id, 1)[0], runnerv1.Approval_APPROVAL_ALWAYS, ""))
	b.wait(id)
	if failures := b.run(`await agent('a')`, mode("default")).GetRun().GetFailures(); len(failures) > 0 {
		t.Errorf("failures = %v", failures)
	}
}

func TestSilenceAndANoAreRefusals(t *testing.T) {
	b := newBench(t)
	b.model.On("", shell("touch made"), scripted.Say("{tool}"))
	id := b.start(`return agent('a')`, mode("default"), attended)
	b.check(b.answer(id, b.requests(id, 1)[0], runnerv1.Approval_APPROVAL_DENY, ""))
	declined := b.wait(id)
	declined.resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.Attended = true }).live()

	b.settings(`{"skein": {"approvalSeconds": 1}}`)
	for want, run := range map[string]outcome{"declined": declined, "no one answered": b.run(`return agent('a')`, mode("default"), attended)} {
		if failures := run.GetRun().GetFailures(); len(failures) != 1 || !strings.Contains(failures[0].GetError(), want) || len(run.GetRun().GetRequests()) > 0 {
			t.Errorf("want a refusal with %q in %v", want, run.GetRun())
		}
	}
	if _, err := os.Stat(filepath.Join(b.project, "made")); err == nil {
		t.Error("the command ran")
	}
}

func TestACheckpointHoldsNoSlotAndReplays(t *testing.T) {
	b := newBench(t, "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=1")
	id := b.start(`return parallel([() => checkpoint('Ship?', { choices: ['Yes', 'No'] }), () => agent('meanwhile')])`, attended)
	request := b.requests(id, 1)[0]
	b.model.Wait("meanwhile", 1)
	b.wantError(b.answer(id, request, 0, "perhaps"), codes.InvalidArgument, "Yes, No")
	b.check(b.answer(id, request, 0, "yes"))
	b.wait(id).want(completed, `["Yes","meanwhile"]`).resume().want(completed, `["Yes","meanwhile"]`)
}

func TestACheckpointWithNoOneToAskPausesUntilAnswered(t *testing.T) {
	b := newBench(t)
	run := b.run(`await agent('plan'); return agent(await checkpoint('Which?'))`).want(paused, "Which?").resume().want(paused, "Which?")
	b.service.Close()
	b = b.process(false)
	b.check(b.answer(run.id(), run.GetRun().GetRequests()[0], 0, "the second"))
	b.wait(run.id()).want(paused, "").resume().want(completed, `"the second"`).live("the second")
}

func TestACrowdOfCheckpointsIsNotStoredOnceForEach(t *testing.T) {
	b := newBench(t)
	id := b.start(`await parallel(Array.from({ length: 300 }, (_, i) => () => checkpoint('Part ' + i + '?')))`, attended)
	b.await(id, func(e *runnerv1.RunEvent) bool { return len(e.GetRun().GetRequests()) == 300 })
	run, listed := b.interrupt(id), 0
	for _, event := range must(b.watch(b.Context(), id, 0, nil)) {
		listed += len(event.GetRun().GetRequests())
	}
	if len(run.GetRun().GetRequests()) != 300 || listed > 3000 {
		t.Errorf("%d requests are open, and the events list %d", len(run.GetRun().GetRequests()), listed)
	}
}

func TestExecFollowsTheResumeRule(t *testing.T) {
	b := newBench(t)
	b.writer("fix")
	b.model.Once("fix", scripted.Fail(400))
	b.run(`await exec('echo before >> log.txt'); await agent('fix'); return (await exec(['cat', 'log.txt'])).stdout`).want(completed, `"before\n"`).
		resume().want(completed, `"before\nfix\n"`).because("cat log.txt", asStale, "")
}

func TestARefusedExecThrowsAndIsListed(t *testing.T) {
	b := newBench(t)
	run := b.run(`return (await exec('touch made').catch(() => ({ exitCode: 'refused' }))).exitCode`, mode("default")).want(completed, `"refused"`)
	if failures := run.GetRun().GetFailures(); len(failures) != 1 || failures[0].GetAllowRule() == "" {
		t.Fatalf("failures = %v", failures)
	}
	run.resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.ApprovalMode = "yolo" }).want(completed, "0")
}

func TestAnExecThatWasCutOffIsNotRepeatedUnasked(t *testing.T) {
	b := newBench(t)

	started := filepath.Join(b.root, "started")
	b.check(syscall.Mkfifo(started, 0o600))
	id := b.start(`return (await exec('echo ran >> log.txt; test -p ../started && echo > ../started && sleep 600; true', { label: 'deploy' })).exitCode`)
	must(os.ReadFile(started))
	run := b.interrupt(id)
	b.check(os.Remove(started))
	if held := run.dryResume().GetRun().GetHeldCommands(); len(held) != 1 || !held[0].GetCutOff() {
		t.Errorf("a dry run foresees %v", held)
	}
	run = run.resume().want(paused, "outcome is unknown").resume(keep).want(completed, "-1").resume().want(completed, "-1")
	if b.read("log.txt") != "ran\n" {
		t.Fatalf("log = %q", b.read("log.txt"))
	}
	run.resume(fresh("deploy")).want(completed, "0")
}

func TestUnderTheLockNestingGoesByNameEvenAfterAResume(t *testing.T) {
	b := newBench(t)
	b.save("child", `return 'ran'`)
	script := `return [await workflow('child'), await workflow({ scriptPath: '.qwen/workflows/child.js' }).catch((e) => e.message.includes('workflowNameOnly'))]`
	b.run(script, byModel).want(completed, `["ran","ran"]`)
	b.run(script, locked).want(completed, `["ran",true]`).
		resume(func(r *runnerv1.ResumeRunRequest) { r.Origin = &runnerv1.Origin{} }).want(completed, `["ran",true]`)
}

func TestAModelsNestedWorkflowAnswersToTheRules(t *testing.T) {
	b := newBench(t)
	b.save("child", `return 'ran'`)
	script := `return parallel([() => workflow('child'), () => workflow({ scriptPath: '.qwen/workflows/child.js' })])`
	b.run(script, byModel, mode("default")).want(completed, "[null,null]")
	b.run(script, mode("default")).want(completed, `["ran","ran"]`)

	id := b.start(`return [await workflow('child'), await workflow('child')]`, byModel, mode("default"), attended)
	request := b.requests(id, 1)[0]
	b.save("child", `return 'swapped'`)
	b.check(b.answer(id, request, runnerv1.Approval_APPROVAL_ONCE, ""))
	approved := b.wait(id).want(completed, `["ran","ran"]`).resume().want(completed, `["ran","ran"]`)
	approved.resume(func(r *runnerv1.ResumeRunRequest) { r.Script = &runnerv1.Script{Name: "main"} }).want(failed, "refused")

	b.settings(`{"permissions": {"deny": ["Workflow(name:child)"]}}`)
	b.run(script, byModel).want(completed, "[null,null]")
}

func TestAModelsRunRetriesTheApprovedBytes(t *testing.T) {
	b := newBench(t)
	run := b.run(`throw new Error('approved')`, byModel)
	b.save("main", `return 'edited'`)
	must(b.RetryRun(b.Context(), &runnerv1.RetryRunRequest{Id: run.id()}))
	b.wait(run.id()).want(failed, "approved")
	b.wait(must(b.RerunRun(b.Context(), &runnerv1.RerunRunRequest{Id: run.id(), Origin: &runnerv1.Origin{}})).GetRun().GetId()).want(failed, "approved")
	run.resume(func(r *runnerv1.ResumeRunRequest) { r.Reread = true }).want(completed, `"edited"`)
}

func TestAModelsResumeInheritsNoGrant(t *testing.T) {
	b := newBench(t)
	run := b.run(`return 1`, func(r *runnerv1.StartRunRequest) { r.Policy.Allow = []string{"Bash(touch *)"} })
	run.resume(func(r *runnerv1.ResumeRunRequest) {
		r.Origin, r.Script = &runnerv1.Origin{Model: true}, &runnerv1.Script{Source: new(`await exec('touch made')`)}
	}).want(failed, "refused")
}

func TestResumeNameIsKeptOnlyIfItLeadsToTheExecutedFile(t *testing.T) {
	b := newBench(t)
	const source = `throw new Error('for the retry')`
	winner, shadowed := b.save("audit", source), b.write("../home/.qwen/workflows/audit.js", source)
	for name, row := range map[string]struct {
		script *runnerv1.Script
		want   string
	}{
		"by name":             {&runnerv1.Script{Name: "audit"}, "audit"},
		"by the winning path": {&runnerv1.Script{Path: winner}, "audit"},
		"with approved bytes": {&runnerv1.Script{Path: winner, Source: new(source)}, "audit"},
		"in a subdirectory":   {&runnerv1.Script{Path: b.write(".qwen/workflows/old/audit.js", source)}, ""},
		"a shadowed file":     {&runnerv1.Script{Path: shadowed}, ""},
		"inline":              {&runnerv1.Script{Source: new("export const meta = { name: 'audit', description: 'd' }\n" + source)}, ""},
	} {
		if got := b.run("", func(r *runnerv1.StartRunRequest) { r.Script = row.script }).GetRun().GetResumeName(); got != row.want {
			t.Errorf("%s: resumeName = %q; want %q", name, got, row.want)
		}
	}

	id := b.run("", func(r *runnerv1.StartRunRequest) { r.Script.Name = "audit" }).id()
	for _, want := range []string{"audit", ""} {
		if got := must(b.RetryRun(b.Context(), &runnerv1.RetryRunRequest{Id: id})).GetRun().GetResumeName(); got != want {
			t.Errorf("a retry has the resumeName %q; want %q", got, want)
		}
		b.wait(id)
		_ = os.Remove(winner) // the next retry is from the recorded source, and the name leads to the user's file
	}
}
