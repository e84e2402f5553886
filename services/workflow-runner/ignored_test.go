package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// withPackages makes a project whose test.sh opens ignored files that its command line does not name.
func (b *bench) withPackages() {
	b.write(".gitignore", ".env\nnode_modules/\nout/\n.qwen/\n*.skein\n")
	b.write(".env", "A")
	b.write("node_modules/p/index.js", "OLD")
	b.write("node_modules/p/other.js", "")
	b.write("test.sh", "cat .env node_modules/p/index.js 2>/dev/null; true")
	b.write("build.sh", "mkdir -p out node_modules/.cache; printf built > out/app; date > node_modules/.cache/log")
	b.commit()
}

func (b *bench) remove(name string) { b.check(os.RemoveAll(filepath.Join(b.project, name))) }

func (b *bench) installMany() {
	for i := range 50 {
		b.write(fmt.Sprint("node_modules/q/", i), "")
	}
}

const runTests = `(await exec('sh test.sh', { repeatable: true })).stdout`

func TestAnIgnoredFileThatAProgramOpenedIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(*bench)
		named, result string
	}{
		"an edit":           {func(b *bench) { b.write(".env", "B") }, ".env", `"BOLD"`},
		"an edited package": {func(b *bench) { b.write("node_modules/p/index.js", "NEW") }, "node_modules/p/index.js", `"ANEW"`},
		"a removal":         {func(b *bench) { b.remove(".env") }, ".env", `"OLD"`},
		"a removed package": {func(b *bench) { b.remove("node_modules/p/index.js") }, "node_modules/p", `"A"`},
		"a removed folder":  {func(b *bench) { b.remove("node_modules") }, "node_modules", `"A"`},
		"an installation":   {func(b *bench) { b.installMany(); b.write("node_modules/p/index.js", "NEW") }, "node_modules", `"ANEW"`},
	} {
		t.Run(name+", in a run that changes nothing", func(t *testing.T) {
			b := newBench(t)
			b.withPackages()
			run := b.run("return "+runTests).resume().want(completed, `"AOLD"`)
			c.change(b)
			run.resume().want(completed, c.result).because("sh test.sh", asStale, c.named+" changed")
		})
		for _, moment := range []string{"between its commands", "after it"} {
			t.Run(name+", "+moment, func(t *testing.T) {
				b := newBench(t)
				b.withPackages()
				b.writer("fix")
				change := sync.OnceFunc(func() { c.change(b) })
				b.model.OnFunc(moment, func(*scripted.Request) scripted.Reply {
					change()
					gitrepo.AwaitFileClock(time.Now())
					return scripted.Say("ok")
				})
				run := b.run("const tested = " + runTests + `
					await agent('between its commands'); await agent('fix'); await agent('after it'); return tested`)
				run.asks(c.named).resume(recheck).want(completed, c.result).resume().want(completed, c.result).paid(0)
			})
		}
	}
}

func TestIgnoredFilesOfTheRunAndOfSkeinRaiseNoQuestion(t *testing.T) {
	b := newBench(t)
	b.withPackages()
	b.model.On("fix", writeFile("out/new/report", "x"), writeFile("fixed", "x"), scripted.Say("done"))
	const script = `await exec('sh build.sh'); await exec('rm .env'); await agent('fix')`
	run := b.run(script)
	b.remove(".qwen/workflows/main.js")
	b.save("main", script+"; return 1")
	b.write("run.skein", "an export")
	run.resume().want(completed, "1").paid(0).resume().want(completed, "1").paid(0)
}

func TestIgnoredFilesDoNotCountIfNoProgramRan(t *testing.T) {
	b := newBench(t)
	b.withPackages()
	b.model.On("fix", shell("cat README.md"), writeFile("fixed", "x"), scripted.Say("done"))
	run := b.run(`await agent('fix')`)
	b.installMany()
	b.remove(".env")
	run.resume().want(completed, "").paid(0)
}

func TestAKilledRunNoticesAnIgnoredFile(t *testing.T) {
	b := newBench(t)
	b.withPackages()
	b.model.Once("last", hang)
	id := b.start("await exec('sh build.sh'); const tested = " + runTests + "; await agent('last'); return tested")
	b.model.Wait("last", 1)
	b = b.kill(false)
	b.write(".env", "B")
	b.wait(id).resume().want(paused, ".env changed").resume(keep).want(completed, `"BOLD"`)
}

func TestAReaderFromBeforeTheRunsChangesNoticesAPackage(t *testing.T) {
	for name, command := range map[string]string{
		"a search":           "grep -rh --include=index.js -e OLD -e NEW .",
		"a confined program": "sh test.sh",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "a confined program" {
				sandboxtest.Require(t)
			}
			b := newBench(t)
			b.withPackages()
			b.model.On("look", shell(command), scripted.Say("{tool}"))
			b.model.On("fix", writeFile("fixed", "x"), scripted.Say("done"))
			mayEdit := func(r *runnerv1.StartRunRequest) { r.Policy.Allow = []string{"Edit(fixed)"} }
			run := b.run("const seen = "+look+"; await agent('fix'); return seen", mode("default"), mayEdit)
			run = run.resume().want(completed, `"OLD"`).paid(0)
			b.write("node_modules/p/index.js", "NEW")
			run.asks("node_modules/p/index.js").resume(recheck).want(completed, `"NEW"`)
		})
	}
}

func TestTheWholeOfALargeIgnoredFolderCounts(t *testing.T) {
	b := newBench(t)
	b.withPackages()
	for i := range 5100 {
		b.write(fmt.Sprint("out/", i), "")
	}
	b.write("out/last", "OLD")
	b.model.On("look", scripted.Use("grep_search", map[string]string{"pattern": "OLD|NEW", "path": "out"}), scripted.Say("{tool}"))
	b.model.On("fix", writeFile("fixed", "x"), scripted.Say("done"))
	run := b.run(`await agent('look'); await agent('fix')`).resume().paid(0)
	b.write("out/last", "NEW")
	run.asks("out/last").resume(recheck).live("look")
}

func TestAnotherCheckoutsIgnoredFilesAreNotTheRuns(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(b *bench)
		renamed bool
	}{
		"it lacks what was built": {prepare: func(b *bench) { b.git("clone", "-q", ".", "../other") }},
		"it has an older build": {
			prepare: func(b *bench) { b.git("clone", "-q", ".", "../other"); b.write("../other/out/app", "older") },
		},
		"it is the same folder": {prepare: func(*bench) {}, renamed: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.write(".gitignore", "out/\n")
			b.write("build.sh", "mkdir -p out; printf built > out/app")
			b.commit()
			c.prepare(b)
			time.Sleep(2 * gitrepo.ClockTick)
			b.model.On("fix", writeFile("fixed", "x"), scripted.Say("done"))
			run := b.run(`await exec('sh build.sh', { repeatable: true }); await agent('fix')`)
			other := filepath.Join(b.root, "other")
			moved := func(r *runnerv1.ResumeRunRequest) { r.MovedTo = other }
			if c.renamed {
				b.check(os.Rename(b.project, other))
				run.resume(moved).want(completed, "").paid(0)
				return
			}
			b.write("../other/fixed", "x")
			b.wantError(run.tryResume(moved), codes.FailedPrecondition, "stale: out")
			if run.resume(moved, recheck).want(completed, ""); b.read("../other/out/app") != "built" {
				t.Error("the build was not made again")
			}
		})
	}
}
