package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	asNew         = runnerv1.LiveReason_LIVE_REASON_NEW
	asFailed      = runnerv1.LiveReason_LIVE_REASON_FAILED
	asInterrupted = runnerv1.LiveReason_LIVE_REASON_INTERRUPTED
	asRefused     = runnerv1.LiveReason_LIVE_REASON_REFUSED
	asForced      = runnerv1.LiveReason_LIVE_REASON_FORCED
	asStale       = runnerv1.LiveReason_LIVE_REASON_STALE
)

var hang = scripted.Reply{Hang: true}

func fresh(labels ...string) func(*runnerv1.ResumeRunRequest) {
	return func(r *runnerv1.ResumeRunRequest) { r.Fresh = labels }
}

func keep(r *runnerv1.ResumeRunRequest) { r.Keep = true }

func recheck(r *runnerv1.ResumeRunRequest) { r.Recheck = true }

func (o outcome) dryResume() *runnerv1.DryRunResponse {
	request := &runnerv1.DryRunRequest_Resume{Resume: &runnerv1.ResumeRunRequest{Id: o.id()}}
	return must(o.b.DryRun(o.b.Context(), &runnerv1.DryRunRequest{Kind: request}))
}

func (b *bench) interrupt(id string) outcome {
	b.Helper()
	must(b.CancelRun(b.Context(), &runnerv1.CancelRunRequest{Id: id, Interrupt: true}))
	return b.wait(id).want(interrupted, "")
}

func TestOneFailureAmongManyRunsAlone(t *testing.T) {
	b := newBench(t)
	b.model.Once("item 7.", scripted.Fail(400))
	run := b.run(`const answers = await parallel(Array.from({ length: 60 }, (_, i) => () => agent('item ' + i + '.')))
		return answers.filter(Boolean).length`).want(completed, "59")
	if failures := run.GetRun().GetFailures(); len(failures) != 1 || !strings.Contains(failures[0].GetError(), "400") {
		t.Fatalf("failures = %v", failures)
	}
	run = run.resume().want(completed, "60").live("item 7.").because("item 7.", asFailed, "failed")
	want := &runnerv1.AgentCounts{Dispatched: 60, Cached: 59, Completed: 1, Respawned: 1}
	if !proto.Equal(run.GetRun().GetAgents(), want) {
		t.Errorf("agents = %v; want %v", run.GetRun().GetAgents(), want)
	}
	if got := run.GetRun().GetUsage().GetOutputTokens(); got != 600 {
		t.Errorf("output tokens over both attempts = %d; want 600", got)
	}
}

func TestAStaleWriterIsContinuedAndToldWhy(t *testing.T) {
	b := newBench(t)
	b.writer("changelog")
	b.writer("release")
	b.model.Once("changelog", scripted.Fail(400))
	run := b.run(`await agent('survey'); await agent('changelog', { label: 'notes' }); await agent('release'); return agent('verify')`)
	run.resume().want(completed, `"verify"`).live("changelog", "release", "verify").because("release", asStale, `"notes"`)
	if got := b.read("log.txt"); got != "release\nchangelog\n" {
		t.Errorf("commands ran as %q; the release must not run twice", got)
	}
	if note := b.model.Wait("release", 1).Note; !strings.Contains(note, "notes") {
		t.Errorf("the writer was told %q", note)
	}
}

func TestLanesThatShareAPromptKeepTheirOwnResults(t *testing.T) {
	b := newBench(t)
	firstTested := make(chan struct{})
	b.model.On("fix one", shell("echo one >> log.txt"), scripted.Fail(400))
	slowFix := shell("echo two >> log.txt")
	slowFix.Hold = firstTested
	b.model.On("fix two", slowFix, scripted.Say("done"))
	b.model.OnFunc("test", func(*scripted.Request) scripted.Reply {
		seen := strings.Fields(b.read("log.txt"))
		if len(seen) == 1 {
			close(firstTested)
		}
		return scripted.Say(strings.Join(seen, "+"))
	})
	run := b.run(`return parallel(['one', 'two'].map((part) => async () => { await agent('fix ' + part); return agent('test') }))`)
	run.want(completed, `["one","one+two"]`)

	b.model.On("fix one", scripted.Say("done"))
	run.resume().want(completed, `["one","one+two"]`).live("fix one")
}

func TestAPoolThatDealsItsItemsAnewRepeatsNone(t *testing.T) {
	b := newBench(t)
	lastStarted := make(chan struct{})
	for i := range 5 {
		b.writer(fmt.Sprint("job", i))
	}
	slow := shell("echo job1 >> log.txt")
	slow.Hold = lastStarted
	b.model.Once("job1", slow)
	b.model.Once("job0", scripted.Fail(400))
	id := b.start(`const jobs = [0, 1, 2, 3, 4]; const worker = async () => { while (jobs.length) await agent('job' + jobs.shift()) };
		await parallel([worker, worker])`)
	b.model.Wait("job4", 1)
	close(lastStarted)
	b.wait(id).resume().live("job0").resume().live()
}

func TestAnInterruptedAgentGoesOnFromItsLastTurn(t *testing.T) {
	b := newBench(t)
	b.model.On("work", shell("echo first >> log.txt"), hang)
	id := b.start(`return agent('work')`)
	b.model.Wait("work", 2)
	run := b.interrupt(id)

	b.model.On("work", hang, scripted.Say("done"))
	run = run.resume().want(completed, `"done"`).because("work", asInterrupted, "interrupted")
	if call := run.call("work"); !call.GetContinued() || call.GetTurns() != 2 || b.read("log.txt") != "first\n" {
		t.Errorf("call = %v, log = %q", call, b.read("log.txt"))
	}
}

func TestARefusedCallIsTakenUpOnceItIsAllowed(t *testing.T) {
	b := newBench(t)
	b.model.On("build", shell("touch built"), scripted.Say("could not"), shell("touch built"), scripted.Say("built"))
	run := b.run(`return agent('build')`, mode("default")).resume().live().want(completed, `"could not"`)
	failure := run.GetRun().GetFailures()[0]
	if failure.GetKind() != runnerv1.FailureKind_FAILURE_KIND_REFUSED || failure.GetAllowRule() == "" {
		t.Fatalf("a reused result lists %v", failure)
	}
	run = run.resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.Allow = []string{failure.GetAllowRule()} })
	run.want(completed, `"built"`).because("build", asRefused, "touch built")
	if failures := run.resume().live().GetRun().GetFailures(); len(failures) > 0 {
		t.Errorf("failures = %v", failures)
	}
}

func TestFreshRunsACallAgain(t *testing.T) {
	b := newBench(t)
	run := b.run(`await agent('a', { label: 'first' }); await agent('b')`)
	b.wantError(run.tryResume(fresh("frist")), codes.InvalidArgument, "first")
	run.resume(fresh("first")).live("a").because("a", asForced, "fresh").
		resume(func(r *runnerv1.ResumeRunRequest) { r.FreshAll = true }).live("a", "b").resume().live()
}

func TestDisplayOptionsAreNoPartOfAKey(t *testing.T) {
	b := newBench(t)
	run := b.run(`await agent('a', { label: 'x', phase: 'P' }); await agent('b')`)
	b.save("main", `await agent('a', { label: 'y', stepId: 's', stallMs: 5000 }); await agent('b', { effort: 'low' })`)
	run.resume().live("b").because("b", asNew, "").resume(fresh("y")).live("a")
}

func TestGoingBackDoesNotReviveAWriter(t *testing.T) {
	const definition = "---\nname: editor\ndescription: Edits\n---\n"
	for name, set := range map[string]func(b *bench, version string){
		"script":          func(b *bench, version string) { b.save("main", "await agent('set "+version+"')") },
		"nested workflow": func(b *bench, version string) { b.save("child", "await agent('set "+version+"')") },
		"agent type": func(b *bench, version string) {
			b.save("child", "await agent('set', { agentType: 'editor' })")
			b.write(".qwen/agents/editor.md", definition+"You write the version "+version)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.writer("set")
			b.save("main", `await workflow('child')`)
			set(b, "old")
			run := b.run(b.read(".qwen/workflows/main.js"))
			set(b, "new")
			run.resume()
			set(b, "old")
			if run.resume(); b.read("log.txt") != "set\nset\nset\n" {
				t.Errorf("writes = %q; want one in each attempt", b.read("log.txt"))
			}
		})
	}
}

func TestAnEditedAttemptThatIsCutOffKeepsLaterWritersTranscripts(t *testing.T) {
	b := newBench(t)
	b.writer("fix")
	b.writer("publish")
	script := `await agent('fix %s'); await agent('gap'); await agent('publish')`
	run := b.run(fmt.Sprintf(script, "one"))

	b.save("main", fmt.Sprintf(script, "two"))
	b.model.Once("gap", hang)
	b.check(run.tryResume())
	b.model.Wait("gap", 1)
	run = b.interrupt(run.id())

	b.save("main", fmt.Sprintf(script, "three"))
	if run.resume().live("fix three", "gap", "publish"); strings.Count(b.read("log.txt"), "publish") != 1 {
		t.Errorf("commands ran as %q", b.read("log.txt"))
	}
}

func TestRacesAndTimersReplayAlike(t *testing.T) {
	b := newBench(t)
	b.model.On("slow", hang)
	run := b.run(`
		const within = (ms, work) => { let timer;
		return Promise.race([work, new Promise((end) => { timer = setTimeout(end, ms, 'late') })]).finally(() => clearTimeout(timer)) }
		return [await within(3600e3, agent('quick')), await within(1, agent('slow'))]`).want(completed, `["quick","late"]`)
	if run.GetRun().GetAgents().GetCancelled() != 1 || run.GetRun().GetFailureCount() != 0 || !run.logged("lost a race") {
		t.Errorf("the loser went unreported: %v", run.GetRunViewResponse)
	}
	run.resume().want(completed, `["quick","late"]`).live()
}

func TestCachedResultsCountTowardTheBudget(t *testing.T) {
	b := newBench(t, "QWEN_CODE_MAX_TOKENS_PER_WORKFLOW=30")
	b.run(`const spent = []; try { for (let i = 0; ; i++) { await agent('n' + i); spent.push(budget.spent()) } } catch { return spent }`).
		want(completed, "[10,20,30]").resume().want(completed, "[10,20,30]").live()
}

func TestAResumeThatCannotStartChangesNothing(t *testing.T) {
	b := newBench(t)
	run := b.run(`return agent('a')`)
	b.wantError(run.tryResume(func(r *runnerv1.ResumeRunRequest) { r.ArgsJson, r.FreshAll = new("{"), true }), codes.InvalidArgument,
		"JSON")
	b.save("main", "const = 1")
	b.wantError(run.tryResume(func(r *runnerv1.ResumeRunRequest) { r.FreshAll = true }), codes.InvalidArgument, "main.js:1")
	if after := b.wait(run.id()); !proto.Equal(after.GetRunViewResponse, run.GetRunViewResponse) {
		t.Errorf("the run is now %v", after.GetRunViewResponse)
	}
	b.check(os.Remove(filepath.Join(b.project, ".qwen/workflows/main.js")))
	if run = run.resume().want(completed, `"a"`).live(); !run.logged("recorded script") {
		t.Errorf("logs = %v", run.GetLogs())
	}
}

func TestArgsAreKeptUnlessGiven(t *testing.T) {
	b := newBench(t)
	b.run(`return [await agent(args.topic), Object.keys(args)]`,
		func(r *runnerv1.StartRunRequest) { r.ArgsJson = `"{\"topic\": \"x\", \"a\": 1}"` }).
		resume().want(completed, `["x",["topic","a"]]`).live().
		resume(func(r *runnerv1.ResumeRunRequest) { r.ArgsJson = new(`{"topic":"y"}`) }).want(completed, `["y",["topic"]]`).live("y")
}

func TestOutsideChangesAreNamedAndAskedAbout(t *testing.T) {
	b := newBench(t)
	b.commit()
	b.writer("fix")
	run := b.run(`await agent('fix'); return agent('look')`)
	b.save("main", "await agent('fix')\nreturn agent('look')")
	run.resume().live()

	b.write("README.md", "edited by a person")
	err := run.tryResume()
	b.wantError(err, codes.FailedPrecondition, "README.md")
	if changes, _ := status.Convert(err).Details()[0].(*runnerv1.OutsideChanges); !slices.Equal(changes.GetFiles(), []string{"README.md"}) {
		t.Errorf("changes = %v", changes)
	}
	run.resume(func(r *runnerv1.ResumeRunRequest) { r.Keep = true }).live().resume().live()
}

func TestAnAgentGoesOnInItsOwnWorktree(t *testing.T) {
	b := newBench(t)
	b.commit()
	b.model.On("migrate", shell("echo one >> notes"), hang)
	id := b.start(`await agent('look', { isolation: 'worktree' }); return agent('migrate', { isolation: 'worktree' })`)
	b.model.Wait("migrate", 2)
	b.model.On("migrate", hang, shell("echo two >> notes"), scripted.Say("done"))
	run := b.interrupt(id).resume().live("migrate")

	tree := run.call("migrate").GetWorktree()
	if notes, _ := os.ReadFile(filepath.Join(tree.GetPath(), "notes")); string(notes) != "one\ntwo\n" || b.read("notes") != "" {
		t.Errorf("the worktree holds %q, and the checkout %q", notes, b.read("notes"))
	}
	if !strings.Contains(run.result, tree.GetPath()) || !strings.Contains(run.result, tree.GetBranch()) {
		t.Errorf("the result %s does not name %v", run.result, tree)
	}
	if branches := b.git("branch", "--list", "skein/*"); strings.Count(branches, "skein/") != 1 {
		t.Errorf("the unchanged worktree's branch is left: %s", branches)
	}
	deleted := must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: id}))
	if kept := deleted.GetKeptWorktrees(); len(kept) != 1 || kept[0].GetPath() != tree.GetPath() {
		t.Errorf("kept = %v", kept)
	}
}

func TestADryResumeSaysWhatWouldRun(t *testing.T) {
	b := newBench(t)
	b.model.On("fix", shell("echo fix >> log.txt"), scripted.Fail(400))
	run := b.run(`await agent('plan'); await agent('fix'); await agent('test')`)
	b.model.Forget()
	dry := run.dryResume()
	var reasons []runnerv1.LiveReason
	for _, call := range dry.GetCalls() {
		reasons = append(reasons, call.GetLiveReason())
	}
	if want := []runnerv1.LiveReason{0, asFailed, asStale}; !slices.Equal(reasons, want) {
		t.Errorf("reasons = %v; want %v", reasons, want)
	}
	if after := b.wait(run.id()).live(); !proto.Equal(after.GetRun(), run.GetRun()) {
		t.Errorf("a dry run changed the run to %v", after.GetRun())
	}
}
