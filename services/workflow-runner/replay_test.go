package runner_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// held is a reply that waits until release is called.
func held(reply scripted.Reply) (_ scripted.Reply, release func()) {
	released := make(chan struct{})
	reply.Hold = released
	return reply, func() { close(released) }
}

func (b *bench) awaitLog(id, text string) {
	b.Helper()
	b.await(id, func(e *runnerv1.RunEvent) bool { return e.GetLog().GetText() == text })
}

func TestIdenticalPromptsKeepTheirPlaces(t *testing.T) {
	b := newBench(t)
	var votes atomic.Int32
	b.model.OnFunc("vote", func(r *scripted.Request) scripted.Reply {
		if r.Turn == 0 {
			return scripted.Use("glob", map[string]string{"pattern": "*"})
		}
		if n := votes.Add(1); n > 1 {
			return scripted.Say(fmt.Sprint(n))
		}
		return scripted.Fail(400)
	})
	run := b.run(`return parallel(Array(12).fill(() => agent('vote')))`).resume().live("vote")
	run.resume().want(completed, run.result).live()
}

func TestALaneIsNotServedAnotherLanesCheckWhenItsOwnNeverStarted(t *testing.T) {
	for _, stop := range []string{"while the writer ends", "while its check is queued"} {
		t.Run(stop, func(t *testing.T) {
			b := newBench(t, "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=2")
			b.model.On("fix one", scripted.Fail(400))
			write, letWrite := held(shell("echo two >> log.txt"))
			finish, letFinish := held(scripted.Say("done"))
			b.model.On("fix two", write, finish)
			b.model.OnFunc("test", func(*scripted.Request) scripted.Reply { return scripted.Say("saw " + b.read("log.txt")) })
			b.model.On("busy", hang)
			id := b.start(`return parallel(['one', 'two'].map((part) => async () => {
				await agent('fix ' + part)
				const seen = await agent('test')
				await Promise.all([agent('busy'), agent('busy')])
				return seen })).then((seen) => seen[1])`)
			b.model.Wait("busy", 1)
			letWrite()
			b.model.Wait("fix two", 2)
			if stop == "while its check is queued" {
				letFinish()
				b.await(id, func(e *runnerv1.RunEvent) bool { return e.GetCall().GetId() == 6 })
				b.interrupt(id)
			} else {
				b.interrupt(id)
				letFinish()
			}
			b.model.On("busy", scripted.Say("free"))
			b.wait(id).resume().want(completed, `"saw two\n"`)
		})
	}
}

func TestALaneFollowsAWriterWhosePromiseHadSettled(t *testing.T) {
	for name, c := range map[string]struct{ first, second, live string }{
		"a call":             {`shared = agent('fix'); await shared`, `await shared`, "test"},
		"an async function":  {`shared = (async () => { await agent('fix') })(); await shared`, `await Promise.all([shared])`, "test"},
		"a gate":             {`shared = Promise.withResolvers(); await agent('fix'); shared.resolve()`, `await shared.promise`, "test"},
		"a thunk's promise":  {`shared = agent('fix'); await shared`, `await parallel([() => shared])`, "test"},
		"but not by its own": {`await agent('fix')`, `await own; await pipeline([1], (x) => x, async (x) => x)`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.writer("fix")
			b.model.Once("fix", scripted.Fail(400))
			b.model.Once("gap", scripted.Fail(400))
			run := b.run(fmt.Sprintf(`let shared; await parallel([
				async () => { %s; log('fixed') },
				async () => { const own = agent('own'); await agent('gap'); %s; await agent('test'); await own }])`, c.first, c.second))

			gap, release := held(scripted.Say("gap"))
			b.model.On("gap", gap)
			b.check(run.tryResume())
			b.await(run.id(), func(e *runnerv1.RunEvent) bool { return e.GetLog().GetText() == "fixed" && b.read("log.txt") != "" })
			release()
			b.wait(run.id()).live(strings.Fields("fix gap " + c.live)...).resume().live()
		})
	}
}

func TestASettledPromiseMakesNothingStaleThatRanBesideAWriter(t *testing.T) {
	b := newBench(t)
	b.writer("fix")
	b.model.Once("gap", scripted.Fail(400))
	late, release := held(scripted.Say("late"))
	b.model.On("late", late)
	id := b.start(`await parallel([
		async () => { await agent('late'); await agent('fix') },
		async () => { await agent('gap'); await Promise.resolve(); await agent('look') }])`)
	b.model.Wait("look", 1)
	release()
	b.wait(id).resume().live("gap")
}

func TestTimersFireInOrder(t *testing.T) {
	b := newBench(t)
	b.run(`const fired = []
		await Promise.all(Array.from({ length: 300 }, (_, i) => new Promise((done) => setTimeout(() => done(fired.push(i)), i < 150 ? 2 : 1))))
		return fired.every((i, at) => i === (at + 150) % 300)`).want(completed, "true").resume().want(completed, "true")
}

func TestATimeoutDoesNotBeatAnAgentThatAPauseHeldBack(t *testing.T) {
	b := newBench(t)
	first, letFirst := held(scripted.Say("first"))
	long, letLong := held(scripted.Say("long"))
	b.model.On("first", first)
	b.model.On("long", long)
	id := b.start(`await parallel([() => agent('long'), async () => {
		await agent('first')
		const winner = Promise.race([agent('raced'), new Promise((done) => setTimeout(done, 0, 'late'))])
		log('racing'); log(await winner) }])`)
	b.model.Wait("long", 1)
	b.model.Wait("first", 1)
	must(b.PauseRun(b.Context(), &runnerv1.PauseRunRequest{Id: id}))
	letFirst()
	b.awaitLog(id, "racing")
	letLong()
	if run := b.wait(id).want(paused, ""); run.logged("late") {
		t.Errorf("logs = %v", run.GetLogs())
	}
}

func TestAnAgentThatFailsTwiceOnOneTurnKeepsTheOthers(t *testing.T) {
	b := newBench(t)
	b.model.On("look", scripted.Use("glob", map[string]string{"pattern": "*"}), scripted.Fail(400))
	run := b.run(`return agent('look', { label: 'eyes' })`).resume()
	if cause := run.GetRun().GetFailures()[0].GetError(); !strings.Contains(cause, `running "eyes" fresh`) {
		t.Errorf("cause = %q", cause)
	}
	b.model.On("look", scripted.Say("from the start"), scripted.Say("went on"))
	run.resume().want(completed, `"went on"`)
}

func TestAStaleWriterKeepsItsRefusalsUntilTheyAreLifted(t *testing.T) {
	b := newBench(t)
	b.settings(`{"permissions": {"deny": ["Bash(touch *)"]}}`)
	b.writer("fix")
	b.model.On("ship", shell("echo ship >> log.txt"), shell("touch tag"), scripted.Say("no tag"))
	run := b.run(`await agent('fix', { label: 'fix' }); await agent('ship')`).resume(fresh("fix")).because("ship", asStale, "")
	if failures := run.GetRun().GetFailures(); len(failures) != 1 || !strings.Contains(failures[0].GetError(), "touch tag") {
		t.Fatalf("failures = %v", failures)
	}
	b.settings(`{}`)
	run = run.resume(fresh("fix")).because("ship", asStale, "")
	if note := b.model.Wait("ship", 1).Note; !strings.Contains(note, "touch tag") || run.GetRun().GetFailureCount() > 0 {
		t.Errorf("the writer was told %q; failures = %v", note, run.GetRun().GetFailures())
	}
}

func TestARunsOwnFilesAreNoOutsideChanges(t *testing.T) {
	b := newBench(t)
	save := func(version string) string {
		b.write(".qwen/agents/reader.md", "---\nname: reader\ndescription: Reads\n---\nYou read with care, in the way called "+version)
		b.save("child", "// "+version)
		return b.write("scripts/audit.js", "await agent('look', { agentType: 'reader' }); await workflow('child'); return '"+version+"'")
	}
	path := save("old")
	b.commit()
	run := b.run("", func(r *runnerv1.StartRunRequest) { r.Script = &runnerv1.Script{Path: path} }).want(completed, `"old"`)
	save("new")
	run.resume().want(completed, `"new"`).live("look")
}
