package runner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
)

const commitAll = "exec('git add -A && git -c user.name=A -c user.email=a@b commit -qm fixed')"

// An editor runs `git status` all the time, and that writes the index anew.
func TestTheRunsOwnCommitAsksNoQuestionOnceGitHasTidiedUp(t *testing.T) {
	b := newLookingBench(t, shell("git log --oneline --all; git status; git ls-files"))
	run := b.run("await agent('look'); await agent('fix'); await " + commitAll)
	earlier := time.Now().Add(-time.Hour)
	b.check(os.Chtimes(filepath.Join(b.project, "src/f"), earlier, earlier))
	b.git("status")
	b.git("pack-refs", "--all")
	run.resume().want(completed, "").paid(0)
}

func TestUndoingTheRunsOwnCommitIsNoticed(t *testing.T) {
	b := newLookingBench(t, shell("git log --oneline"))
	b.model.On("report", shell("git log --oneline"), scripted.Say("{tool}"))
	run := b.run("await agent('look'); await " + commitAll + "; await agent('report'); await agent('fix')")
	b.git("reset", "-q", "--soft", "HEAD~")
	run.asks(".git/HEAD").resume(recheck).want(completed, "").live("report")
}

func TestAFetchCountsOnlyForACommandThatReadsWhatWasFetched(t *testing.T) {
	for command, asks := range map[string]string{
		"git log --oneline base":        "",
		"git branch --show-current":     "",
		"git log --oneline origin/base": ".git/refs/origin/base",
		"git log --oneline --remotes":   ".git/refs",
		"git log --oneline base@{u}":    ".git/refs",
	} {
		t.Run(command, func(t *testing.T) {
			b := newLookingBench(t, shell(command))
			b.git("clone", "-q", ".", "../remote", "--branch", "base")
			b.git("remote", "add", "-f", "origin", "../remote")
			b.git("branch", "--set-upstream-to", "origin/base", "base")
			run := b.run("await agent('look'); await agent('fix')")
			b.git("-C", "../remote", "commit", "-qm", "later", "--allow-empty")
			b.git("fetch", "-q")
			if asks == "" {
				run.resume().want(completed, "").paid(0)
			} else {
				run.asks(asks)
			}
		})
	}
}
