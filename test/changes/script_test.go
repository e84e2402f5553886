package changes_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

const editAndApply = `const tree = await worktree({ label: 'mine' });
await agent('write a.txt one', { workingDir: tree.path });
const { stdout } = await exec('cat a.txt', { workingDir: tree.path });
const { files } = await tree.changes();
await tree.apply();
return [Object.keys(tree), stdout, files, await tree.changes()]`

func TestAScriptsApplyAsksAsAnEdit(t *testing.T) {
	s := newProject(t)
	s.RunScript(editAndApply, "--dry-run").Want(0)
	id := s.RunScript(editAndApply).Want(1, `apply\(\): the edit was refused`, `Edit\(`).RunID()
	equal(t, "applied unasked", s.Exists("a.txt"), false)

	s.Model.Forget()
	const want = `[["path","branch"], "one\n", [{"path":"a.txt","status":"added","additions":1,"deletions":0}], {"files":[]}]`
	s.Run("resume", id, "--json", "--approval-mode", "auto-edit").Want(0).WantResult(want)
	equal(t, "applied", s.Read("a.txt"), "one\n")
	s.Run("resume", id, "--json").Want(0).WantResult(want)
	equal(t, "prompts", len(s.Model.Prompts()), 0)
	wantNothingLeft(t, s)
}

func TestAScriptsWorktreeLastsThroughAPause(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(`const tree = await worktree();
		await checkpoint('Go on?');
		const { stdout } = await exec(['git', 'branch', '--show-current'], { workingDir: tree.path });
		return stdout.trim() === tree.branch`).Want(4).RunID()
	s.Run("answer", id, "yes").Want(0)
	s.Run("resume", id, "--json").Want(0).WantResult("true")
	wantNothingLeft(t, s)
}

func TestAScriptCanCatchAConflict(t *testing.T) {
	s := newProject(t)
	s.RunScript(`const trees = await pipeline(['left', 'right'], async (label) => {
			const tree = await worktree({ label });
			await agent('write README ' + label, { workingDir: tree.path });
			return tree;
		});
		await trees[0].apply();
		const errors = [await trees[1].apply().catch((e) => e.message), await exec('true', { workingDir: '..' }).catch((e) => e.message)];
		return errors.map((message) => /conflicts in README|not a linked worktree/.exec(message)[0])`, "--approval-mode", "auto-edit").
		Want(0).WantResult(`["conflicts in README", "not a linked worktree"]`)
	equal(t, "the checkout", s.Read("README"), "left\n")
}

func TestAFailedAgentLeavesAScriptsWorktreeUnfinished(t *testing.T) {
	s := newProject(t)
	id := s.RunScript(`await agent('write a.txt half', { workingDir: (await worktree({ label: 'part' })).path })`).Want(3).RunID()
	equal(t, "states", states(s, id), map[string]string{"part": "unfinished"})
}

func TestAResumeRepeatsNoReviewOfWhatWasAppliedOrDiscarded(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"apply", "discard"} {
		t.Run(command, func(t *testing.T) {
			s := newProject(t)
			s.Model.On("review", scripted.Use("run_shell_command", object{"command": "git diff HEAD"}), scripted.Say("fine"))
			id := s.RunScript(`const { path: workingDir } = await worktree();
				await agent('write README new', { workingDir });
				await exec('cat README', { workingDir });
				return agent('review', { workingDir })`).Want(0).RunID()
			s.Run(command, id).Want(0)
			s.Model.Forget()
			s.Run("resume", id).Want(0)
			equal(t, "prompts", len(s.Model.Prompts()), 0)
			wantNothingLeft(t, s)
		})
	}
}

func TestAPushPublishesNoneOfTheUsersFiles(t *testing.T) {
	s := newProject(t)
	remote := s.Root + "/remote.git"
	s.Git("init", "--quiet", "--bare", remote)
	s.Git("remote", "add", "origin", remote)
	const script = `const tree = await worktree();
		await agent('write a.txt one', { workingDir: tree.path });
		const inside = await exec('git push -q origin HEAD', { workingDir: tree.path }).then((r) => r.exitCode, (e) => e.message);
		await exec(['git', 'push', '-q', 'origin', tree.branch]);
		return /would publish them/.test(inside) ? 'refused' : inside`
	s.RunScript(script, "--approval-mode", "yolo").Want(0).WantResult("0")

	s.Write(".env", "TOKEN=secret\n")
	// With the same text, two runs in one second would make the same commit.
	s.RunScript(strings.Replace(script, "a.txt one", "a.txt two", 1), "--approval-mode", "yolo").Want(3).WantResult(`"refused"`)
	equal(t, "files pushed", s.Git("-C", remote, "log", "--all", "--format=", "--name-only", "--", "a.txt", ".env"), "a.txt\na.txt")
}

func TestAResumeSaysWhichFilesAnApplyChanged(t *testing.T) {
	const note = `Applying this run's changes changed README in the checkout`
	t.Parallel()
	for name, c := range map[string]struct {
		first string
		code  int
	}{
		"a run that wrote in the checkout asks": {"await agent('write notes one');", 1},
		"any other rechecks":                    {"await exec('cat README');", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newProject(t)
			id := s.RunScript(c.first+writers("README two", "c.txt three"), "--approval-mode", "auto-edit").Want(0).RunID()
			s.Run("apply", id).Want(0)
			s.Write("c.txt", "edited since\n")
			s.Model.Forget()
			s.Run("resume", id).Want(c.code, note)
			equal(t, "told with --keep", strings.Contains(s.Run("resume", id, "--keep").Want(0).Stderr, note), false)
			equal(t, "prompts", len(s.Model.Prompts()), 0)
			wantNothingLeft(t, s)
		})
	}
}
