package runner_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

// In each of these a reader comes before the run's own change, so only a scan can tell that it needs a recheck.
func TestAChangeIsNoticedHoweverAReaderReachedIt(t *testing.T) {
	grep := func(path string) scripted.Reply {
		return scripted.Use("grep_search", map[string]string{"pattern": "OLD|NEW", "path": path})
	}
	for name, c := range map[string]struct {
		read scripted.Reply
		// The file gets the text, NEW by default.
		file, text string
	}{
		"an ignored file that was missing":    {read: readFile("new.log"), file: "new.log"},
		"a new match of a pattern":            {read: shell("cat *.log"), file: "new.log"},
		"a name in quotes":                    {read: shell(`cat "my old.log"`), file: "my old.log"},
		"a link":                              {read: shell("cat link"), file: "f"},
		"a link to an ignored file":           {read: shell("cat ignored-link"), file: "my old.log"},
		"a word that looks like a folder":     {read: shell("git grep NEW"), file: "f"},
		"a search of a folder elsewhere":      {read: grep("../elsewhere"), file: "../elsewhere/f"},
		"a search that passes over new files": {read: grep("src"), file: ".qwenignore", text: "untracked\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.write(".gitignore", "*.log\n")
			for _, file := range []string{"f", "my old.log", "NEW/f", "../elsewhere/f"} {
				b.write(file, "OLD")
			}
			b.check(os.Symlink("f", filepath.Join(b.project, "link")))
			b.check(os.Symlink("my old.log", filepath.Join(b.project, "ignored-link")))
			b.commit()
			b.write("src/untracked", "OLD")
			b.model.On("look", c.read, scripted.Say("{tool}"))
			b.writer("fix")
			run := b.run("await agent('look'); await agent('fix')").resume().want(completed, "").paid(0)

			changed := b.write(c.file, cmp.Or(c.text, "NEW"))
			if filepath.IsLocal(c.file) {
				changed = c.file
			}
			run.asks(changed).resume(recheck).want(completed, "").live("look").paid(1).resume().paid(0)
		})
	}
}

func TestACommandThatNamesOtherFilesIsNotStaleForTheRunsOwnChange(t *testing.T) {
	b := newBench(t)
	b.write("f", "OLD")
	b.model.On("look", shell("cat f"), scripted.Say("{tool}"))
	b.model.On("fix", readFile("f"), writeFile("f", "NEW"), scripted.Say("done"))
	run := b.run("const seen = [" + look + ", (await exec('cat f')).stdout]; await agent('fix'); return seen")
	b.write("README.md", "no one saw this")
	run.asks("README.md").resume(recheck).want(completed, `["OLD","OLD"]`).paid(0)
}

func TestACommandIsStaleIfAFileThatItCopiedThroughALinkChanges(t *testing.T) {
	b := newBench(t)
	b.write("f", "OLD")
	b.check(os.Symlink("f", filepath.Join(b.project, "link")))
	run := b.run("await exec('cp link copy')")
	b.write("f", "NEW")
	run.asks("f").resume(recheck).want(paused, "link changed")
}

func TestAFileElsewhereThatAProgramNamesIsCompared(t *testing.T) {
	b := newBench(t)
	b.write("../check.sh", "echo OLD")
	b.write("../log", "")
	run := b.run("return (await exec('sh ../check.sh | tee -a ../log', { repeatable: true })).stdout.trim()")
	b.write("../log", "where its output goes is no input")
	run = run.resume().want(completed, `"OLD"`).live()
	b.write("../check.sh", "echo NEWER")
	run.resume().want(completed, `"NEWER"`)
}

func TestAnIsolatedAgentThatOnlyRanTestsSeesALaterCommit(t *testing.T) {
	b := newBench(t)
	b.write("test.sh", "cat f")
	b.write("f", "OLD")
	b.commit()
	b.model.On("test", shell("sh test.sh"), scripted.Say("{tool}"), shell("sh test.sh"), scripted.Say("{tool}"))
	run := b.run(`return (await agent('test', { isolation: 'worktree' })).match(/OLD|NEW/)[0]`)
	run = run.resume().want(completed, `"OLD"`).paid(0)
	b.write("f", "NEW")
	b.commit()
	run.resume().want(completed, `"NEW"`).resume().paid(0)
}

func TestARunWhoseOnlyEditFailedAsksNoQuestion(t *testing.T) {
	b := newBench(t)
	b.looksAt(placesToRead["a tracked file"](b))
	edit := scripted.Use("edit", map[string]string{"file_path": "f", "old_string": "not there", "new_string": "x"})
	b.model.On("fix", readFile("f"), edit, scripted.Say("could not"))
	run := b.run("const seen = " + look + "; await agent('fix'); return seen")
	b.write("f", "NEW")
	run.resume().want(completed, `"NEW"`)
}

// newLookingBench has a reader before the run's own change, in a repository with a branch, an ignored file and two untracked ones.
func newLookingBench(t *testing.T, read scripted.Reply) *bench {
	b := newBench(t)
	b.write(".gitignore", "*.log\nout/\n")
	b.write("src/f", "OLD")
	b.commit()
	b.git("branch", "base")
	for _, file := range []string{"old.log", "src/found", "src/other"} {
		b.write(file, "OLD")
	}
	b.check(os.Mkdir(filepath.Join(b.project, "empty"), 0o700))
	b.model.On("look", read, scripted.Say("{tool}"))
	b.writer("fix")
	return b
}

var grepForOld = scripted.Use("grep_search", map[string]string{"pattern": "OLD"})

func TestAChangeThatIsInNoFileIsNoticed(t *testing.T) {
	git := func(args ...string) func(*bench) { return func(b *bench) { b.git(args...) } }
	mkdir := func(name string) func(*bench) {
		return func(b *bench) { b.check(os.MkdirAll(filepath.Join(b.project, name), 0o700)) }
	}
	emptyCommit := git("commit", "-qm", "later", "--allow-empty")
	for name, c := range map[string]struct {
		read   scripted.Reply
		change func(*bench)
		asks   string
	}{
		"a new empty folder":      {shell("ls"), mkdir("new"), "new"},
		"one further down":        {shell("find src -type d"), mkdir("src/a/b"), "src/a/b"},
		"a removed empty folder":  {readFile("."), func(b *bench) { b.remove("empty") }, "empty"},
		"a new ignored file":      {shell("ls"), func(b *bench) { b.write("new.log", "") }, "new.log"},
		"a removed ignored file":  {shell("ls"), func(b *bench) { b.remove("old.log") }, "old.log"},
		"git's own ignore rules":  {grepForOld, func(b *bench) { b.write(".git/info/exclude", "f\n") }, ".git/info/exclude"},
		"a commit":                {shell("git log --oneline"), emptyCommit, ".git/HEAD"},
		"a staged file":           {shell("git diff --cached -- src"), git("add", "src/found"), ".git/index"},
		"a file that is tracked":  {shell("git ls-files"), git("add", "src/found"), ".git/index (names)"},
		"a new branch":            {shell("git branch"), git("branch", "new"), ".git/refs"},
		"a branch that was named": {shell("git log --oneline base~0..HEAD"), git("branch", "-D", "base"), ".git/refs/base"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newLookingBench(t, c.read)
			run := b.run("await agent('look'); await agent('fix')").resume().want(completed, "").paid(0)
			c.change(b)
			run.asks(c.asks).resume(recheck).want(completed, "").live("look").paid(1).resume().paid(0)
		})
	}
}

func TestWhatNoReaderSawOfGitAsksNoQuestion(t *testing.T) {
	b := newLookingBench(t, shell("ls; git rev-parse --show-toplevel; git ls-files"))
	b.model.On("mend", writeFile("src/f", "NEW"), writeFile("out/new/x", ""), shell("git diff"), scripted.Say("done"))
	run := b.run("await agent('look'); await agent('mend')")
	b.git("commit", "-qam", "the run's work")
	b.git("branch", "new")
	run.resume().want(completed, "").paid(0)
}

func TestTheRunsOwnCommitAsksNoQuestion(t *testing.T) {
	b := newLookingBench(t, shell("git log --oneline --all; git status; git ls-files"))
	b.run("await agent('look'); await agent('fix'); await exec('git add -A && git -c user.name=A -c user.email=a@b commit -qm fixed')").
		resume().want(completed, "").paid(0)
}

func TestAProgramThatReadsTheHistoryRunsAgainAfterACommit(t *testing.T) {
	b := newLookingBench(t, grepForOld)
	run := b.run(`return (await exec('git log --oneline | perl -e "print scalar(() = <>)"', { repeatable: true })).stdout`)
	before := run.resume().want(completed, `"1"`).live()
	b.git("commit", "-qm", "later", "--allow-empty")
	before.resume().want(completed, `"2"`)
}
