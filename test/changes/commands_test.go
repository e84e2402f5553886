package changes_test

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestDiffApplyAndDiscard(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(writers("a.txt one", "README two", "c.txt three")).Want(0, "Changes wait in 3 worktrees", "skein apply wf_").RunID()
	s.Run("diff", id, "--stat").Want(0, `#2 two\n +modified +README +\+1 -1`, "3 changes to 3 files")
	patch := s.Run("diff", id, "1", "two").Want(0, `\+one`, `-hello`).Stdout
	s.Git("apply", "--check", s.Write(s.Root+"/patch", patch))
	s.Run("diff", id, "four").Want(1, `"four"; there are "one"`)

	s.Run("discard", id, "three").Want(0, "Discarded 1 change to 1 file")
	s.Run("apply", id, "--test", "cat a.txt; exit 7").Want(1, "exited with code 7:\n  one")
	equal(t, "status", s.Git("status", "--short"), "")
	s.Run("apply", id, "--test", "grep -q two README", "--commit", "-m", "Both").Want(0, "The test passed",
		"Applied 2 changes to 2 files, as the commit")
	equal(t, "commit", s.Git("show", "--format=%s", "--name-only"), "Both\n\nREADME\na.txt")
	equal(t, "states", states(s, id), map[string]string{"one": "applied", "two": "applied", "three": "discarded"})
	equal(t, "show names a worktree", strings.Contains(s.Run("show", id).Want(0).Stdout, ": worktree "), false)
	s.Run("audit").Want(0, "changes.apply", "changes.discard")

	s.Model.Forget()
	s.Run("resume", id).Want(0, "have since been applied or discarded")
	equal(t, "prompts after a resume", len(s.Model.Prompts()), 0)
	wantNothingLeft(t, s)
}

func TestACommitMustPassGitsHooks(t *testing.T) {
	s := newProject(t)
	// It uses the stash, as lint-staged does.
	hook := s.Write(".git/hooks/pre-commit", "#!/bin/sh -e\ngit stash -q\ngit stash pop -q --index\n! git diff --cached | grep secret\n")
	site.Must(t, os.Chmod(hook, 0o700))
	id := s.RunScript(writers("a.txt plain", "b.txt secret")).Want(0).RunID()
	s.Run("apply", id, "plain", "--commit").Want(1, "only in a trusted folder", "skein trust.*--no-verify")
	s.Run("trust", "--yes").Want(0)
	s.Run("apply", id, "--commit").Want(1, `pre-commit exited with code 1\n\+secret`)
	equal(t, "status", s.Git("status", "--short"), "")
	s.Run("apply", id, "plain", "--commit").Want(0)
	s.Run("apply", id, "--commit", "--no-verify").Want(0)
	equal(t, "commits", s.Git("log", "-2", "--format=", "--name-only"), "b.txt\na.txt")
	wantNothingLeft(t, s)
}

func TestWhatACommandLeavesAmongPackagesIsNamedAndKept(t *testing.T) {
	s := newProject(t)
	s.Write(".gitignore", ".qwen/\nnode_modules/\n")
	s.Write("node_modules/dep/index.js", "installed\n")
	s.Model.On("report", scripted.Use("run_shell_command", object{"command": "echo found > node_modules/report.md"}), scripted.Say("done"))
	const named = `set aside in \S+/set-aside/wf_`
	id := s.RunScript(`return agent('report', { isolation: 'worktree' })`, "--approval-mode", "yolo").Want(0, named).RunID()
	s.Run("diff", id).Want(0, "No changes wait", named)
	s.Run("rm", id).Want(0, named, "skein rm --set-aside "+id)
	s.Run("rm", "--set-aside", "--older-than", "1d", "--all").Want(0, "Removed 0 B")
	s.Run("rm", "--set-aside", id, "--dry-run").Want(0, "Would remove 6 B")
	equal(t, "the file", s.Read(s.State+"/set-aside/"+id+"/w1/node_modules/report.md"), "found\n")
	s.Run("rm", "--set-aside", id).Want(0, "Removed 6 B")
	s.Run("rm", "--set-aside", id).Want(1, "nothing is set aside")
	wantNothingLeft(t, s)
}

func TestAnAllowedScriptCannotTakeTheUsersStash(t *testing.T) {
	s := newProject(t)
	s.Write("tidy.sh", "git stash pop\ngit -C '"+s.Project+"' reset --hard\n")
	s.Write("README", "stashed\n")
	s.Git("stash")
	s.Write("README", "edited\n")
	s.RunScript(`const { stderr } = await exec('sh tidy.sh', { workingDir: (await worktree()).path });
		return stderr.match(/Skein refuses/g).length`, "--approval-mode", "yolo").Want(0).WantResult("2")
	equal(t, "the user's work", []string{s.Git("show", "stash:README"), s.Read("README")}, []string{"stashed", "edited\n"})
}

func TestAFileWrittenAmongPackagesOrInACacheIsKept(t *testing.T) {
	s := newProject(t)
	s.Write(".gitignore", ".qwen/\ndeps/\n.next/\n")
	s.Write("deps/lib/code", "installed\n")
	id := s.RunScript(writers("deps/report.md one", ".next/notes/report.md two")).Want(0, "Changes wait in 2 worktrees").RunID()
	s.Run("apply", id).Want(0, "2 changes to 2 files")
	equal(t, "files", s.Read("deps/report.md")+s.Read(".next/notes/report.md")+s.Read("deps/lib/code"), "one\ntwo\ninstalled\n")
	wantNothingLeft(t, s)
}

func TestUnfinishedAndSupersededWorkIsLeftOut(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(writers("a.txt old", "b.txt half")).Want(3).RunID()
	s.Save("main", writers("a.txt new", "b.txt half"))
	s.Run("resume", id).Want(3)
	s.Run("apply", id).Want(3, "Applied 1 change", "old.*superseded", "half: unfinished")
	equal(t, "files", []any{s.Read("a.txt"), s.Exists("b.txt")}, []any{"new\n", false})

	s.Write("b.txt", "half\n")
	removed := s.Run("rm", id).Want(0, "Kept the worktree")
	equal(t, "worktrees kept", strings.Count(removed.Stdout, "Kept"), 1)
}

func TestAnAgentSettlesAConflictForReview(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(writers("README left", "README right")).Want(0).RunID()
	s.Run("apply", id).Want(1, `README, changed by "left" and "right"`, "--resolve")
	s.Model.On("Settle", scripted.Use("write_file", object{"file_path": "README", "content": "both\n"}), scripted.Say("Kept both."))
	s.Run("apply", id, "--resolve").Want(4, "Kept both", "skein diff "+id+" resolution")
	equal(t, "the checkout", s.Read("README"), "hello\n")
	s.Run("diff", id, "resolution").Want(0, `\+both`)
	s.Run("apply", id).Want(0)
	equal(t, "the checkout", s.Read("README"), "both\n")
	wantNothingLeft(t, s)
}

func TestApplyingOneByOneOnATerminal(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(writers("a one", "b two", "c three")).Want(0).RunID()
	s.Run("apply", id, "-i").Want(2, "needs a terminal")
	terminal := s.StartOnTerminal("apply", id, "-i")
	for _, step := range [][2]string{{`\+one(?s:.*)1/3`, "y"}, {"2/3", "n"}, {"3/3", "d"}} {
		terminal.Await(step[0])
		terminal.Type(step[1] + "\r")
	}
	terminal.Wait().Want(0)
	equal(t, "states", states(s, id), map[string]string{"one": "applied", "two": "ready", "three": "discarded"})
}

func TestAResumeRestoresAWorktreeOrRunsItsAgentAgain(t *testing.T) {
	s := newProject(t)
	s.Write(".gitignore", ".qwen/\n*.log\n")
	id := s.RunScript(writers("a.txt tracked", "b.log ignored")).Want(0).RunID()
	site.Must(t, os.RemoveAll(s.State+"/worktrees"))
	s.Model.Forget()
	s.Run("resume", id, "--dry-run").Want(0, "1 agent would run")
	equal(t, "a dry run made a worktree", s.Exists(s.State+"/worktrees/"+id), false)
	s.Run("resume", id).Want(0)
	equal(t, "prompts", s.Model.Prompts(), []string{"write b.log ignored"})
	s.Run("apply", id).Want(0)
	equal(t, "files", s.Read("a.txt")+s.Read("b.log"), "tracked\nignored\n")
	wantNothingLeft(t, s)
}
