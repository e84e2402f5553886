package runner_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func readFile(name string) scripted.Reply {
	return scripted.Use("read_file", map[string]string{"file_path": name})
}

func writeFile(name, content string) scripted.Reply {
	return scripted.Use("write_file", map[string]string{"file_path": name, "content": content})
}

// look is an agent that the tests script to answer with what it read, as an expression that gives OLD or NEW.
const look = `(await agent('look')).match(/OLD|NEW/)[0]`

func (b *bench) looksAt(name string) { b.model.On("look", readFile(name), scripted.Say("{tool}")) }

// kill leaves the store as a process that dies does, and gives another runner.
func (b *bench) kill(server bool) *bench {
	b.check(b.store.Close())
	b.service.Close()
	return b.process(server)
}

// asks checks that a resume is refused with the question about these files.
func (o outcome) asks(files ...string) outcome {
	o.b.Helper()
	err := o.tryResume()
	if changes, _ := rpc.Detail[*runnerv1.OutsideChanges](err); !slices.Equal(changes.GetFiles(), files) {
		o.b.Fatalf("a resume gave %v; want a question about %q", err, files)
	}
	return o
}

func (o outcome) paid(turns int) outcome {
	o.b.Helper()
	if got := len(o.b.model.Requests("")); got != turns {
		o.b.Fatalf("%d turns were paid for; want %d", got, turns)
	}
	return o
}

// Each of these makes a project with a file that holds OLD, and gives the file's name.
var placesToRead = map[string]func(*bench) string{
	"a tracked file": func(b *bench) string { b.write("f", "OLD"); b.commit(); return "f" },
	"no repository":  func(b *bench) string { b.write("f", "OLD"); return "f" },
	"an ignored file": func(b *bench) string {
		b.write(".gitignore", "build/\n")
		b.write("build/f", "OLD")
		b.commit()
		return "build/f"
	},
	"a nested clone": func(b *bench) string {
		b.commit()
		b.write("lib/f", "OLD")
		for _, command := range []string{"init -q", "add .", "commit -qm first"} {
			b.git(strings.Fields("-C lib " + command)...)
		}
		return "lib/f"
	},
	"a submodule": func(b *bench) string {
		b.commit()
		b.write("../lib/f", "OLD")
		for _, command := range []string{"-C ../lib init -q", "-C ../lib add .", "-C ../lib commit -qm first",
			"-c protocol.file.allow=always submodule add -q ../lib", "commit -qm lib"} {
			b.git(strings.Fields(command)...)
		}
		return "lib/f"
	},
}

func TestAnEditIsNoticedWhereverItLies(t *testing.T) {
	for name, place := range placesToRead {
		t.Run(name+", in a run that only reads", func(t *testing.T) {
			b := newBench(t)
			file := place(b)
			b.looksAt(file)
			run := b.run("return " + look)
			b.write("README.md", "no agent saw this")
			if run = run.resume().want(completed, `"OLD"`).paid(0); !run.call("look").GetRechecked() {
				t.Errorf("call = %v", run.call("look"))
			}
			b.write(file, "NEW")
			run.resume().want(completed, `"NEW"`).paid(1).because("look", asStale, file+" changed").resume().paid(0)
		})
		for _, moment := range []string{"before its first write", "between its writes", "after it"} {
			t.Run(name+", "+moment, func(t *testing.T) {
				b := newBench(t)
				file := place(b)
				b.looksAt(file)
				b.writer("fix")
				b.model.OnFunc(moment, func(*scripted.Request) scripted.Reply {
					b.write(file, "NEW")
					return scripted.Say("ok")
				})
				run := b.run("const seen = " + look + `
					await agent('before its first write'); await agent('fix one'); await agent('between its writes')
					await agent('fix two'); await agent('after it'); return seen`)
				run.asks(file).resume(recheck).want(completed, `"NEW"`).paid(1).resume().paid(0)
			})
		}
	}
}

func TestAKilledRunThatChangedNothingIsRecheckedWithNoQuestion(t *testing.T) {
	b := newBench(t)
	b.looksAt(placesToRead["a tracked file"](b))
	b.model.Once("last", hang)
	id := b.start("await exec('touch ../elsewhere', { repeatable: true }); const seen = " + look + "; await agent('last'); return seen")
	b.model.Wait("last", 1)
	b = b.kill(false)
	b.write("f", "NEW")
	b.commit()
	b.wait(id).resume().want(completed, `"NEW"`)
}

func TestAKilledRunKnowsItsOwnChangesFromOthers(t *testing.T) {
	b := newBench(t)
	b.looksAt(placesToRead["a tracked file"](b))
	b.model.On("fix", shell("mkdir d && mv README.md d && echo x > new"), writeFile("d/other", "x"), scripted.Say("done"))
	b.model.Once("last", hang)
	server := b.process(true)
	id := server.start("const seen = " + look + "; await agent('fix'); await agent('last'); return seen")
	b.model.Wait("last", 1)
	server = server.kill(true)
	b.write("f", "NEW")

	b.check(server.service.Recover(b.Context()))
	run := server.wait(id).want(paused, "can recheck those results")
	if files := run.GetRun().GetOutsideChanges().GetFiles(); !slices.Equal(files, []string{"f"}) {
		t.Errorf("the recovery asks about %q", files)
	}
	run.asks("f").resume(recheck).want(completed, `"NEW"`).live("look", "last")
}

func TestTheRunsOwnChangesAreHistory(t *testing.T) {
	b := newBench(t)
	b.write("f", "OLD")
	b.commit()
	grep := scripted.Use("grep_search", map[string]string{"pattern": "OLD"})
	b.model.On("look", grep, shell("cat f"), readFile("f"), scripted.Say("{tool}"))
	b.model.On("fix", grep, readFile("f"), writeFile("f", "NEW"), scripted.Say("done"))
	run := b.run("const seen = "+look+"; await agent('fix'); return seen").resume().want(completed, `"OLD"`).paid(0)
	b.write("README.md", "no agent saw this")
	run = run.asks("README.md").resume(recheck).want(completed, `"OLD"`).paid(0)

	b.write("f", "OLD, as someone reverted it")
	run.asks("f").resume(recheck).because("fix", asStale, "changed")
	if note := b.model.Wait("fix", 1).Note; !strings.Contains(note, "out of date") {
		t.Errorf("the writer was told %q", note)
	}
}

func TestACommitOfTheRunsOwnIsHistoryToo(t *testing.T) {
	b := newBench(t)
	b.commit()
	b.write("README.md", "edited")
	b.run(`const diff = await exec('git diff')
		await exec('git -c user.name=t -c user.email=t@example.com commit -qam x'); return diff.stdout != ''`).
		resume().want(completed, "true")
}

func TestAnEditThatTheRunWritesOverIsStillNoticed(t *testing.T) {
	b := newBench(t)
	b.looksAt(placesToRead["a tracked file"](b))
	b.writer("fix")
	b.model.OnFunc("append", func(r *scripted.Request) scripted.Reply {
		if r.Turn > 0 {
			return scripted.Say("done")
		}
		b.write("f", "NEW")
		return scripted.Use("edit", map[string]string{"file_path": "f", "old_string": "NEW", "new_string": "NEW, and more"})
	})
	b.run("await agent('fix'); const seen = " + look + "; await agent('append'); return seen").asks("f")
}

func TestALaneNeverGetsAResultFromBesideItsOwnFix(t *testing.T) {
	b := newBench(t)
	b.write("A.txt", "BROKEN")
	write, letWrite := held(writeFile("A.txt", "FIXED"))
	b.model.On("fix A", write, scripted.Say("done"))
	b.model.Once("fix B", scripted.Fail(400))
	b.model.Once("review A", scripted.Fail(401))
	id := b.start(`return parallel(['A', 'B'].map((part) => async () => {
		await agent('fix ' + part); await agent('review ' + part)
		const { stdout } = await exec('cat A.txt'); log('checked'); return stdout }))`)
	b.awaitLog(id, "checked")
	letWrite()
	run := b.wait(id).want(paused, "401")
	slow, release := held(scripted.Say("done"))
	b.model.On("fix B", slow)
	b.check(run.tryResume())
	b.awaitLog(id, "checked")
	release()
	b.wait(id).want(completed, `["FIXED","FIXED"]`)
}

func TestAReaderBehindARedoneWriterPaysOnlyIfItSeesSomethingElse(t *testing.T) {
	b := newBench(t)
	b.looksAt("f")
	b.model.On("fix", writeFile("f", "OLD"), scripted.Say("done"))
	run := b.run("await agent('fix', { label: 'fix' }); return " + look).resume(fresh("fix")).live("fix")
	b.model.On("fix", writeFile("f", "NEW"), scripted.Say("done"))
	run.resume(fresh("fix")).want(completed, `"NEW"`).paid(3)
}

func TestNewInstructionsAreSomethingThatAReaderSaw(t *testing.T) {
	b := newBench(t)
	b.write("QWEN.md", "Be brief.")
	run := b.run(`await agent('a')`).resume().live()
	b.write("QWEN.md", "Be thorough.")
	run.resume().live("a").because("a", asStale, "instructions").resume().live()
}

func TestAStaleCommandRunsAgainOnlyWhenSomeoneSaysSo(t *testing.T) {
	b := newBench(t)
	b.writer("fix")
	b.model.Once("fix", scripted.Fail(400))
	run := b.run(`await agent('fix')
		await parallel([() => exec('echo tested >> ../tests', { repeatable: true }), () => exec('echo opened >> ../requests')])`)
	if foreseen := run.dryResume().GetRun().GetHeldCommands(); len(foreseen) != 1 || !strings.Contains(foreseen[0].GetCommand(), "opened") {
		t.Errorf("a dry run foresees %v", foreseen)
	}
	run = run.resume().want(paused, "echo opened").resume().want(paused, "echo opened")
	run.resume(fresh(fmt.Sprint(run.GetRun().GetHeldCommands()[0].GetCall()))).want(completed, "").resume().want(completed, "")
	if got := b.read("../tests") + b.read("../requests"); got != "tested\ntested\nopened\nopened\n" {
		t.Errorf("the commands wrote %q", got)
	}
}

func TestWhatATestPrintedIsNotServedAfterAnEdit(t *testing.T) {
	b := newBench(t)
	file := placesToRead["an ignored file"](b)
	run := b.run(`return (await exec('touch ../ran; cat `+file+`')).stdout`).resume().want(completed, `"OLD"`)
	b.write(file, "NEW")
	run.resume().want(paused, file+" changed").resume(fresh("1")).want(completed, `"NEW"`)
}

func TestAnEditedWriterIsToldWhatItsEarlierVersionChanged(t *testing.T) {
	b := newBench(t)
	b.model.On("Append", shell("echo v1 >> log.txt"), scripted.Say("done"))
	run := b.run(`await agent('Append v1 to the log')`)
	b.save("main", `await agent('Plan the release', { label: 'plan' }); await agent('Append v2 to the log')`)
	run.resume()
	if told := b.model.Wait("Append v2", 1).Note; !strings.Contains(told, "Append v1") || !strings.Contains(told, "echo v1") {
		t.Errorf("the writer was told %q", told)
	}
	if told := b.model.Wait("Plan", 1).Note; told != "" {
		t.Errorf("an agent with another task was told %q", told)
	}
}

func TestAWriterThatANewResultRewordsIsToldWhatItsEarlierVersionChanged(t *testing.T) {
	b := newBench(t)
	b.model.On("Plan", scripted.Say("v1"))
	b.model.On("Append", shell("echo v1 >> log.txt"), scripted.Say("done"))
	run := b.run(`await agent('Append to the log ' + await agent('Plan', { label: 'plan' }))`)
	b.model.On("Plan", scripted.Say("v2"))
	run.resume(fresh("plan"))
	if told := b.model.Wait("Append to the log v2", 1).Note; !strings.Contains(told, "echo v1") {
		t.Errorf("the writer was told %q", told)
	}
}

func TestCallsLeftOpenAreFailuresUnlessTheyLostARace(t *testing.T) {
	const timeout = `new Promise((done) => setTimeout(done, 30))`
	const ask = `; async function ask(prompt) { return await agent(prompt) }`
	for script, want := range map[string]int32{
		`['a', 'b'].forEach(async (x) => { await agent('slow ' + x) })`:                            2,
		`exec('sleep 9'); checkpoint('Go?'); workflow('main')`:                                     3,
		`await Promise.race([agent('slow').then(String), ` + timeout + `])`:                        0,
		`await Promise.race([ask('slow'), ask('quick')])` + ask:                                    0,
		`['slow a', 'slow b'].forEach(ask); await Promise.race([ask('slow'), ask('quick')])` + ask: 2,
	} {
		t.Run(script, func(t *testing.T) {
			b := newBench(t)
			b.model.On("slow", hang)
			if run := b.run(script).want(completed, "").GetRun(); run.GetFailureCount() != want {
				t.Errorf("failures = %v; want %d", run.GetFailures(), want)
			}
		})
	}
}

func TestWorkThatNoScriptWaitedForIsAFailureEvenIfNoCallIsOpen(t *testing.T) {
	const forget = `const all = []; ['a', 'b'].forEach(async (x) => all.push(await agent(x)))`
	wantUnawaited := func(t *testing.T, run outcome, labels ...string) {
		t.Helper()
		var got []string
		for _, failure := range run.want(completed, "").GetRun().GetFailures() {
			if failure.GetKind() == runnerv1.FailureKind_FAILURE_KIND_UNAWAITED {
				got = append(got, failure.GetLabel())
			}
		}
		if !slices.Equal(got, labels) {
			t.Errorf("failures = %v; want %q", run.GetRun().GetFailures(), labels)
		}
	}
	t.Run("the results came, and were not taken", func(t *testing.T) {
		b := newBench(t)
		run := b.run(`await parallel([() => agent('a'), () => agent('b')])`)
		b.save("main", forget)
		wantUnawaited(t, run.resume(), "agent-1", "agent-2")
	})
	t.Run("the calls wait behind a timer", func(t *testing.T) {
		wantUnawaited(t, newBench(t).run(`setTimeout(() => agent('a'), 1e6); setTimeout(() => log('slow'), 1e6)`), "setTimeout()")
	})
	t.Run("a nested workflow left them", func(t *testing.T) {
		b := newBench(t)
		run := b.run(`await parallel([() => agent('a'), () => agent('b')]); await agent('sum')`)
		b.save("child", forget)
		b.save("main", `await workflow('child'); await agent('sum')`)
		wantUnawaited(t, run.resume(), "agent-1", "agent-2")
	})
}

func TestANewTimeLimitDoesNotRunACommandTwiceUnasked(t *testing.T) {
	const script = `await exec('echo opened >> ../requests', { label: 'open', timeoutMs: LIMIT })`
	b := newBench(t)
	run := b.run(strings.Replace(script, "LIMIT", "60000", 1))
	b.save("main", strings.Replace(script, "LIMIT", "90000", 1))
	run = run.resume().want(paused, "another time limit")
	if got := b.read("../requests"); got != "opened\n" {
		t.Errorf("the command wrote %q", got)
	}
	run.resume(fresh("open")).want(completed, "").resume().want(completed, "").live()
	if got := b.read("../requests"); got != "opened\nopened\n" {
		t.Errorf("asked to run again, the command wrote %q", got)
	}
}

func TestACommandWithANewTimeLimitIsHeldOnlyForTheTimesThatItRan(t *testing.T) {
	b := newBench(t)
	script := func(times, limit string) string {
		return `for (let i = 0; i < ` + times + `; i++) await exec('echo x >> ../log', { label: 'add', timeoutMs: ` + limit + ` })`
	}
	run := b.run(script("1", "60000"))
	b.save("main", script("1", "70000"))
	run = run.resume().want(paused, "another time limit")
	b.save("main", script("2", "90000"))
	run.resume().want(paused, "another time limit").resume(keep).want(completed, "")
	if got := b.read("../log"); got != "x\nx\n" {
		t.Errorf("the command wrote %q", got)
	}
}

func TestACommandThatANewResultRewordsDoesNotRunTwiceUnasked(t *testing.T) {
	const script = `const sh = (command) => exec(command)
		const fixed = await agent('fix')
		if (fixed) await sh('echo pushed >> ../pushes')
		return (await sh('echo ' + (fixed ? 'whole' : 'part') + ' | tee -a ../requests')).stdout`
	retried := func(t *testing.T) (*bench, outcome) {
		b := newBench(t)
		b.model.Once("fix", scripted.Fail(400))
		run := b.run(script)
		if foreseen := run.dryResume().GetRun().GetHeldCommands(); len(foreseen) != 1 {
			t.Errorf("a dry run foresees %v", foreseen)
		}
		b.save("main", "// An edit elsewhere moves the command.\n"+script)
		return b, run.resume().want(paused, "echo whole").resume().want(paused, "with other text")
	}
	want := func(t *testing.T, b *bench, requests string) {
		t.Helper()
		if got := b.read("../pushes") + b.read("../requests"); got != "pushed\n"+requests {
			t.Errorf("the commands wrote %q", got)
		}
	}
	t.Run("kept", func(t *testing.T) {
		b, run := retried(t)
		if run = run.resume(keep).want(completed, `"part\n"`); !run.logged("with other text") {
			t.Errorf("warnings = %q", run.GetRun().GetWarnings())
		}
		run.resume().want(completed, `"part\n"`)
		want(t, b, "part\n")
	})
	t.Run("fresh", func(t *testing.T) {
		b, run := retried(t)
		held := fmt.Sprint(run.GetRun().GetHeldCommands()[0].GetCall())
		run.resume(fresh(held)).want(completed, `"whole\n"`).resume().want(completed, `"whole\n"`)
		want(t, b, "part\nwhole\n")
	})
	t.Run("a person's edit asks for the new commands", func(t *testing.T) {
		b := newBench(t)
		const loop = `for (const word of %s) await exec('echo ' + word + ' >> ../words')`
		run := b.run(fmt.Sprintf(loop, `['a', 'b']`))
		b.save("main", fmt.Sprintf(loop, `['c', 'd']`))
		if run.resume().want(completed, ""); b.read("../words") != "a\nb\nc\nd\n" {
			t.Errorf("the commands wrote %q", b.read("../words"))
		}
	})
}

func TestWhatTheEngineIgnoresIsAmongTheWarnings(t *testing.T) {
	run := newBench(t).run(`(1.5).toLocaleString('de'); new Date(0).toLocaleDateString('de')`).GetRun()
	if len(run.GetWarnings()) != 2 {
		t.Errorf("warnings = %q", run.GetWarnings())
	}
}

func TestAnIgnoredFileIsWatchedIfACommandReadItWithoutNamingIt(t *testing.T) {
	for _, command := range []string{"cat bui*/f", "grep -rh --exclude-dir=.git --exclude-dir=.qwen -e OLD -e NEW ."} {
		t.Run(command, func(t *testing.T) {
			b := newBench(t)
			file := placesToRead["an ignored file"](b)
			b.model.On("look", shell(command), scripted.Say("{tool}"))
			b.writer("fix")
			run := b.run("const seen = "+look+"; await agent('fix'); return seen").resume().want(completed, `"OLD"`).paid(0)
			b.write(file, "NEW")
			run.asks(file).resume(recheck).want(completed, `"NEW"`)
		})
	}
}

func TestAResumeNoticesALostRow(t *testing.T) {
	b := newBench(t)
	run := b.run(`await exec('echo opened >> ../requests'); await agent('a')`).resume().want(completed, "")
	const lose = "DELETE FROM run_journal WHERE stream = -1 AND position = (SELECT MAX(position) FROM run_journal WHERE stream = -1)"
	b.check(b.store.Tx(b.Context(), func(tx *sql.Tx) error {
		_, err := tx.ExecContext(b.Context(), lose)
		return err
	}))
	if err := run.tryResume(); err == nil || !strings.Contains(err.Error(), "has lost 1 of its") {
		t.Errorf("a resume gave %v", err)
	}
	must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: run.id()}))
}

func TestRemovingARunRemovesTheFileOfItsInlineScriptAlone(t *testing.T) {
	b := newBench(t)
	run := b.run("return 1", func(r *runnerv1.StartRunRequest) { r.Script = &runnerv1.Script{Source: new("return 'private'")} })
	generated := run.GetRun().GetScriptPath()
	must(os.Stat(generated))
	run = run.resume(func(r *runnerv1.ResumeRunRequest) { r.Script = &runnerv1.Script{Name: "main"} }).want(completed, "1")
	must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: run.id()}))
	if _, err := os.Stat(generated); !errors.Is(err, fs.ErrNotExist) || b.read(".qwen/workflows/main.js") == "" {
		t.Errorf("%s: %v; the saved script holds %q", generated, err, b.read(".qwen/workflows/main.js"))
	}
}

func TestAMissingProjectPausesItsRun(t *testing.T) {
	b := newBench(t)
	moved := filepath.Join(b.root, "moved")
	b.model.OnFunc("fix", func(r *scripted.Request) scripted.Reply {
		if r.Turn > 0 {
			return scripted.Say("{tool}")
		}
		b.check(os.Rename(b.project, moved))
		return writeFile("out.txt", "x")
	})
	run := b.run(`await agent('fix')`).want(paused, "moved or deleted")
	b.check(os.Rename(moved, b.project))
	if run.resume().want(completed, "").paid(1); b.read("out.txt") != "x" {
		t.Error("the write was not made once the project was back")
	}
}

func TestLargeResultsReplayWholeAndInOrder(t *testing.T) {
	b := newBench(t)
	b.write("log", strings.Repeat("x", 1<<20))
	run := b.run(`const order = []
		await parallel([1, 2, 3, 4, 5, 6, 7, 8].map((i) => async () => {
			order.push((await exec(['head', '-c', String(1e6 + i), 'log'])).stdout.length) }))
		return order`)
	run.resume().want(completed, run.result).resume(keep).want(completed, run.result)
}

func TestWhatAResumeReplacesStaysReadable(t *testing.T) {
	b := newBench(t)
	b.model.On("vote", scripted.Say("first"))
	run := b.run(`return [await agent('vote', { label: 'vote' }), await agent('vote', { label: 'vote' })]`)
	b.model.On("vote", scripted.Fail(401))
	run = run.resume(fresh("#2")).want(paused, "401")
	if got := must(b.GetRun(b.Context(), &runnerv1.GetRunRequest{Id: run.id()})); got.GetEarlierAttempt() != 1 ||
		got.GetEarlierResultJson() != `["first","first"]` {
		t.Errorf("run = %v", got)
	}

	b.model.On("vote", scripted.Say("second"))
	run.resume().want(completed, `["first","second"]`)
	now := must(b.GetCall(b.Context(), &runnerv1.GetCallRequest{Id: run.id(), Call: 2}))
	if now.GetPreviousResultJson() != `"first"` || now.GetSystem() != b.model.Wait("vote", 1).System {
		t.Errorf("call = %v", now)
	}
	then := must(b.GetCall(b.Context(), &runnerv1.GetCallRequest{Id: run.id(), Call: 2, Attempt: 1}))
	if messages := then.GetMessages(); then.GetResultJson() != `"first"` || messages[len(messages)-1].GetText() != "first" {
		t.Errorf("in the first attempt, call = %v", then)
	}
}
