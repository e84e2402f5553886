package runner_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestAWriterThatRanAProgramIsToldOfAnyChange(t *testing.T) {
	b := newBench(t)
	b.write("test.sh", "cat f")
	b.write("f", "OLD")
	b.model.On("fix", writeFile("fixed", "x"), shell("sh test.sh"), scripted.Say("{tool}"), shell("sh test.sh"), scripted.Say("{tool}"))
	b.writer("note")
	run := b.run(`await agent('note'); return (await agent('fix')).match(/OLD|NEW/)[0]`).want(completed, `"OLD"`)
	b.write("f", "NEW")
	run.asks("f").resume(recheck).want(completed, `"NEW"`).live("fix").resume().paid(0)
}

func TestAProgramThatMadeChangesIsHeldAfterAnEdit(t *testing.T) {
	b := newBench(t)
	b.write("generate.sh", "tee generated < f")
	b.write("f", "OLD")
	run := b.run(`return (await exec('sh generate.sh')).stdout`)
	b.write("f", "NEW")
	run.asks("f").resume(recheck).want(paused, "f changed").resume(fresh("1")).want(completed, `"NEW"`)
}

func TestALaneThatWaitsOnAVariableSeesWhatTheWriterLeft(t *testing.T) {
	for name, c := range map[string]struct {
		call string
		paid int
	}{
		"a reader":       {look, 1},
		"a command":      {`(await exec('cat f')).stdout`, 0},
		"a test":         {`(await exec('sh test.sh', { repeatable: true })).stdout`, 0},
		"a test's agent": {`(await agent('test')).match(/OLD|NEW/)[0]`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.write("test.sh", "cat f")
			b.looksAt("f")
			b.model.On("test", shell("sh test.sh"), scripted.Say("{tool}"), shell("sh test.sh"), scripted.Say("{tool}"))
			b.model.On("other", readFile("README.md"), scripted.Say("fine"))
			b.model.On("fix", writeFile("f", "OLD"), scripted.Say("done"))
			b.model.On("last", writeFile("last", "x"), scripted.Say("done"))
			run := b.run(`let fixed = false
				const [, seen] = await parallel([
					async () => { await agent('fix', { label: 'fix' }); fixed = true },
					async () => {
						while (!fixed) await new Promise((wake) => setTimeout(wake, 20))
						await agent('other')
						const seen = `+c.call+`
						await agent('last')
						return seen
					}])
				return seen`).want(completed, `"OLD"`)

			b.model.On("fix", writeFile("f", "NEW"), scripted.Say("done"))
			run = run.resume(fresh("fix")).want(completed, `"NEW"`)
			asked := func(prompt string) int { return len(b.model.Requests(prompt)) }
			if paid := asked("look") + asked("test"); paid != c.paid || asked("other") > 0 {
				t.Errorf("it paid for %d turns, and the other reader for %d; want %d and none", paid, asked("other"), c.paid)
			}
			run.resume().want(completed, `"NEW"`).paid(0)
		})
	}
}

// install puts a program outside the project, and gives a runner that finds it.
func (b *bench) install(name, script string) *bench {
	b.check(os.Chmod(b.write("../bin/"+name, "#!/bin/sh\n"+script), 0o755))
	return b.withVariable("PATH", filepath.Join(b.root, "bin")+":"+os.Getenv("PATH"))
}

func (b *bench) withVariable(name, value string) *bench {
	other := *b
	isIt := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	other.environ = append(slices.DeleteFunc(slices.Clone(b.environ), isIt), name+"="+value)
	return other.process(false)
}

func TestAnUpgradedProgramMakesItsCallersStale(t *testing.T) {
	b := newBench(t).install("compile", "echo OLD")
	b.model.On("build", shell("compile"), scripted.Say("{tool}"), shell("compile"), scripted.Say("{tool}"))
	b.writer("note")
	run := b.run(`return parallel([
		async () => (await agent('build')).match(/OLD|NEW/)[0],
		async () => (await exec(['compile'], { repeatable: true })).stdout.slice(0, 3),
		() => agent('note')])`)
	run = run.resume().want(completed, `["OLD","OLD","note"]`).paid(0)
	b.install("compile", "echo NEWER")
	run.resume().want(completed, `["NEW","NEW","note"]`).live("build").because("build", asStale, "compile changed").resume().paid(0)
}

func TestAProgramThatTheRunInstalledIsHistory(t *testing.T) {
	b := newBench(t).install("setup", `cp "$0" ../bin/compile`)
	b.run(`await exec('compile || setup')`).resume().want(completed, "")
}

func TestAVariableThatACommandNamesIsCompared(t *testing.T) {
	b := newBench(t, "TARGET=staging")
	run := b.run(`await exec('echo "$TARGET" >> ../deployed')`)
	b.withVariable("OTHER", "x").wait(run.id()).resume().want(completed, "")
	run = b.withVariable("TARGET", "production").wait(run.id()).resume().want(paused, "$TARGET changed")
	if run.resume(keep).want(completed, "").resume().want(completed, ""); b.read("../deployed") != "staging\n" {
		t.Errorf("the command wrote %q", b.read("../deployed"))
	}
}

func TestAResumeNamesTheResultsThatItCouldNotRecheck(t *testing.T) {
	b := newBench(t)
	b.model.On("test", shell("sh -c 'touch ../ran'"), scripted.Say("passed"))
	b.writer("note")
	run := b.run(`await agent('test', { label: 'tests' }); await agent('note')`)
	names := func(run *runnerv1.Run) bool {
		return strings.Contains(strings.Join(run.GetWarnings(), "\n"), `cannot run again: "tests".`)
	}
	first, dry, resumed := run.GetRun(), run.dryResume().GetRun(), run.resume().GetRun()
	if names(first) || !names(dry) || !names(resumed) {
		t.Errorf("warnings = %q, then %q in a dry run, and %q", first.GetWarnings(), dry.GetWarnings(), resumed.GetWarnings())
	}
}
