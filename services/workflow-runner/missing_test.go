package runner_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

// moveAway is a command that moves the project once, and then reads a file by its old path.
const moveAway = `test -e ../gone || { touch ../gone; mv "$PWD" ../moved; }; cat "$PWD/notes.txt"`

func (b *bench) putBack() { b.check(os.Rename(filepath.Join(b.root, "moved"), b.project)) }

func TestWhatACommandSaidWhileTheProjectWentMissingIsNoAnswer(t *testing.T) {
	begin := func(t *testing.T, script string) (*bench, outcome) {
		b := newBench(t)
		b.write("notes.txt", "found")
		b.model.On("look", shell(moveAway), scripted.Say("{tool}"))
		run := b.run(strings.ReplaceAll(script, "COMMAND", "'"+moveAway+"'")).want(paused, "moved or deleted")
		b.putBack()
		return b, run
	}
	t.Run("a repeatable one runs again", func(t *testing.T) {
		_, run := begin(t, `return (await exec(COMMAND, { repeatable: true })).stdout`)
		run.resume().want(completed, `"found"`)
	})
	t.Run("any other is held, and each later attempt says that it was skipped", func(t *testing.T) {
		_, run := begin(t, `return (await exec(COMMAND)).cutOff`)
		warnings := run.resume().want(paused, "cut off").resume(keep).resume().want(completed, "true").GetRun().GetWarnings()
		if !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "outcome is unknown") }) {
			t.Errorf("warnings = %q", warnings)
		}
	})
	t.Run("an agent is told", func(t *testing.T) {
		_, run := begin(t, `return (await agent('look')).includes('do again what failed')`)
		run.resume().want(completed, "true")
	})
}

func TestAMissingProjectPausesEveryKindOfCall(t *testing.T) {
	for _, call := range []string{`agent('next', { isolation: 'worktree' })`, `worktree()`, `workflow('child')`} {
		t.Run(call, func(t *testing.T) {
			b := newBench(t)
			b.save("child", "return 1")
			b.commit()
			b.model.OnFunc("move", func(*scripted.Request) scripted.Reply {
				b.check(os.Rename(b.project, filepath.Join(b.root, "moved")))
				return scripted.Say("moved")
			})
			run := b.run(`await agent('move'); return Boolean(await `+call+`.catch(() => null))`).want(paused, "moved or deleted")
			b.putBack()
			run.resume().want(completed, "true")
		})
	}
}

func TestAnAgentWhoseWorktreeIsDeletedFails(t *testing.T) {
	b := newBench(t)
	b.write("notes.txt", "found")
	b.commit()
	b.model.On("fix", shell(`rm -r "$PWD"`), scripted.Say("I could not."))
	run := b.run(`return agent('fix', { isolation: 'worktree' })`).want(completed, "null").GetRun()
	if len(run.GetFailures()) != 1 || !strings.Contains(run.GetFailures()[0].GetError(), "moved or deleted") {
		t.Errorf("failures = %v", run.GetFailures())
	}
}
