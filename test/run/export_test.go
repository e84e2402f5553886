package run_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// elsewhere exports a run, and gives another machine that has a clone of the project and has imported it.
func elsewhere(s *site.Site, id string) *site.Site {
	other := *s
	other.Project, other.State = filepath.Join(s.Root, "clone"), filepath.Join(s.Root, "other-state")
	other.Env = append(slices.Clone(s.Env), "SKEIN_HOME="+other.State)
	s.Run("export", id, "--output", "../run.skein").Want(0, "Wrote "+id)
	s.Git("clone", "--quiet", ".", other.Project)
	other.Run("import", "../run.skein").Want(0, "Imported "+id)
	s.Model.Forget()
	return &other
}

// reads is an agent that reads a file by its absolute path, and answers with the text.
func reads(s *site.Site, prompt, file string) {
	s.Model.On(prompt, scripted.Use("read_file", map[string]string{"file_path": s.Path(file)}), scripted.Say("{tool}"))
}

func TestAnImportShowsTheSameRunAndOffersItsReplies(t *testing.T) {
	s := site.Parallel(t)
	s.Write("a.txt", strings.Repeat("a long line\n", 1000))
	s.Write("b.txt", "b")
	reads(s, "read a", "a.txt")
	reads(s, "read b", "b.txt")
	s.Model.Once("flaky", scripted.Fail(400))
	const script = `return (await parallel(['read a', 'read b', 'flaky'].map((p) => () => agent(p, { label: p })))).length`
	id := s.RunScript(script).Want(3).RunID()
	s.Run("resume", id).Want(0)
	s.Commit()

	other := elsewhere(s, id)
	for _, args := range [][]string{{"show", id, "read a", "--json"}, {"show", id, "flaky", "--json"}} {
		if here, there := s.Run(args...).Want(0).Stdout, other.Run(args...).Want(0).Stdout; here != there {
			t.Errorf("%q gives\n%s\nand after an import\n%s", args, here, there)
		}
	}
	other.Run("show", id, "--json").Want(0, `"attempt": 2`).WantResult(`3`)
	other.Run("import", "../run.skein").Want(0, "already")
	other.Write("b.txt", "changed")
	other.Run("run", "main", "--reuse").Want(0)
	wantPrompts(t, s, "read b")

	// An import can follow a removal, and be exported in turn.
	other.Run("rm", id).Want(0)
	other.Run("import", "../run.skein").Want(0, "Imported")
	other.Run("resume", id).Want(0)
	other.Run("export", id, "--output", "../later.skein").Want(0)
	s.Run("import", "../later.skein").Want(1, "another state", "remove that run")
}

func TestAnImportedRunRechecksTheNewCheckout(t *testing.T) {
	s := site.Parallel(t)
	s.Write("same.txt", "same")
	s.Write("differs.txt", "old")
	reads(s, "same", "same.txt")
	reads(s, "differs", "differs.txt")
	s.Model.Once("last", scripted.Fail(401))
	id := s.RunScript(`return [/same/.test(await agent('same')), /new/.test(await agent('differs')), await agent('last')]`).Want(4).RunID()
	s.Commit()

	// The old checkout is still there, and unchanged, so a check that read it would find nothing.
	other := elsewhere(s, id)
	other.Write("differs.txt", "new")
	other.Run("resume", id, "--json").Want(0).WantResult(`[true, true, "last"]`)
	wantPrompts(t, s, "differs", "last")
}

func TestAnAgentGoesOnInTheNewCheckout(t *testing.T) {
	s := site.Parallel(t)
	s.Write("a.txt", "a")
	s.Model.On("work", scripted.Use("read_file", map[string]string{"file_path": s.Path("a.txt")}), scripted.Fail(401))
	id := s.RunScript(`return agent('work')`).Want(4).RunID()
	s.Commit()

	other := elsewhere(s, id)
	s.Model.On("work", scripted.Say("done"))
	other.Run("resume", id, "--json").Want(0).WantResult(`"done"`)
	requests := s.Model.Requests("work")
	body := string(requests[0].Body)
	if len(requests) != 1 || strings.Contains(body, s.Project) || !strings.Contains(body, other.Path("a.txt")) {
		t.Errorf("want one request, whose paths lead into the clone; got %d:\n%s", len(requests), body)
	}
}

func TestAnImportBringsNoModeAndMissesNoEdit(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("edit", scripted.Use("write_file", map[string]string{"file_path": "made.txt", "content": "x"}), scripted.Say("edited"))
	s.Model.On("again", scripted.Use("write_file", map[string]string{"file_path": "more.txt", "content": "x"}), scripted.Say("tried"))
	s.Model.Once("again", scripted.Fail(401))
	s.Save("main", `return [await agent('edit'), await agent('again')]`)
	s.Commit()
	id := s.Run("run", "main", "--approval-mode", "yolo", "--allow", "Edit").Want(4).RunID()

	other := elsewhere(s, id)
	other.Run("resume", id).Want(1, `made\.txt`, "--keep")
	other.Write("made.txt", "x")
	other.Run("resume", id, "--json").Want(3, `"refused"`).WantResult(`["edited", "tried"]`)
	if other.Exists("more.txt") {
		t.Error("the imported run wrote under the mode or the rule of the exported one")
	}
}

func TestAnImportSaysThatBuiltFilesStayBehind(t *testing.T) {
	s := site.Parallel(t)
	s.Write(".gitignore", "out/\n")
	s.Save("main", `await exec('mkdir out && echo built > out/app'); await checkpoint('Go on?'); return exec('cat out/app')`)
	s.Commit()
	id := s.Run("run", "main", "--approval-mode", "yolo").Want(4).RunID()

	other := elsewhere(s, id)
	other.Run("rm", id).Want(0)
	other.Run("import", "../run.skein").Want(0, "folders that git ignores", "run those calls again")
}

func TestAResumeNoticesThatBuiltFilesStayedBehind(t *testing.T) {
	s := site.Parallel(t)
	s.Write(".gitignore", "out/\n")
	s.Write("build.sh", "mkdir -p out && printf built > out/app")
	s.Save("main", `await exec('sh build.sh', { repeatable: true }); await agent('last'); return (await exec('cat out/app')).stdout`)
	s.Model.Once("last", scripted.Fail(401))
	s.Commit()
	id := s.Run("run", "main", "--approval-mode", "yolo").Want(4).RunID()

	elsewhere(s, id).Run("resume", id, "--approval-mode", "yolo", "--json").Want(0).WantResult(`"built"`)
}

func TestAnImportOffersNoReplyOfAFailedAgent(t *testing.T) {
	s := site.Parallel(t)
	s.Write("a.txt", "a")
	reads(s, "sound", "a.txt")
	s.Model.On("failed", scripted.Use("read_file", map[string]string{"file_path": "a.txt"}), scripted.Fail(400))
	s.Save("main", `return parallel(['sound', 'sound', 'failed'].map((prompt) => () => agent(prompt)))`)
	s.Commit()

	other := elsewhere(s, s.Run("run", "main").Want(3).RunID())
	other.Run("run", "main", "--reuse").Want(3)
	if got := []int{len(s.Model.Requests("sound")), len(s.Model.Requests("failed"))}; !slices.Equal(got, []int{0, 2}) {
		t.Errorf("requests of the sound agents and the failed one = %v, want none and both turns", got)
	}
}

func TestAnImportLeavesWorktreesBehind(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("edit", scripted.Use("write_file", map[string]string{"file_path": "made.txt", "content": "x"}), scripted.Say("edited"))
	s.Save("main", `await agent('edit', { isolation: 'worktree' })`)
	s.Commit()
	id := s.Run("run", "main", "--approval-mode", "auto-edit").Want(0).RunID()

	other := elsewhere(s, id)
	other.Run("rm", id).Want(0)
	other.Run("import", "../run.skein").Want(0, "carries no worktrees")
	other.Run("resume", id, "--approval-mode", "auto-edit").Want(0)
	other.Run("apply", id).Want(0)
	if !other.Exists("made.txt") || s.Exists("made.txt") {
		t.Error("want the agent's work done again, in the clone")
	}
	s.Run("diff", id).Want(0, `made\.txt`)
}

func TestABadExportIsRefusedWhole(t *testing.T) {
	s := site.Parallel(t)
	id := s.RunScript(`return agent('hello')`).Want(0).RunID()
	whole := s.Run("export", id, "--output", "-").Want(0).Stdout
	s.Run("export", "wf_0", "--output", s.Write("kept.skein", "earlier")).Want(1, "no such run")
	if s.Read("kept.skein") != "earlier" {
		t.Error("a failed export replaced the file")
	}
	s.Run("rm", id).Want(0)

	flipped := []byte(whole)
	flipped[len(flipped)/2] ^= 1
	for _, bad := range []struct{ text, want string }{
		{"", "not one that"}, {"{}", "not one that"}, {whole[:len(whole)-5], "damaged"}, {string(flipped), "damaged"},
		{whole + "more", "damaged"}, {strings.ReplaceAll(whole, "\n", "\r\n"), "line ends"},
		{strings.Replace(whole, "export 1", "export 2", 1), "later release"},
	} {
		s.Run("import", s.Write("bad.skein", bad.text)).Want(1, bad.want)
	}
	site.Must(t, os.Truncate(s.Path("bad.skein"), 1<<30))
	s.Run("import", "bad.skein").Want(1, "too large")
	if runs := listed(s); len(runs) != 0 {
		t.Errorf("a refused import left %v", runs)
	}
}

func TestAReplayOfAFileNeedsNoModelAndPlantsNoReply(t *testing.T) {
	s := site.Parallel(t)
	id := s.RunScript(`return agent('hello')`).Want(0).RunID()
	s.Run("export", id, "--output", "hello.skein").Want(0)
	s.Run("rm", id).Want(0)
	s.Model.Forget()

	offline := *s
	offline.Env = site.Environ(s.Root)
	offline.RunScript(`return (await agent('hello')).length`, "--replay", "hello.skein").Want(0).WantResult(`5`)
	offline.RunScript(`return agent('goodbye')`, "--replay", "hello.skein").Want(1, "no reply")
	offline.RunScript(`return 1`, "--replay", "missing.skein").Want(1, "missing.skein")
	s.RunScript(`return agent('hello')`, "--reuse").Want(0)
	wantPrompts(t, s, "hello")
}

func TestWorkspaceFollowsAProjectThatHasMoved(t *testing.T) {
	s := site.Parallel(t)
	s.Write("a.txt", "a")
	reads(s, "read", "a.txt")
	s.Model.On("edit", scripted.Use("write_file", map[string]string{"file_path": "made.txt", "content": "x"}), scripted.Say("edited"))
	s.Model.On("apart", scripted.Use("write_file", map[string]string{"file_path": "apart.txt", "content": "x"}), scripted.Say("edited"))
	s.Model.Once("last", scripted.Fail(401))
	s.Save("main", `await agent('edit'); await agent('read'); await agent('apart', { isolation: 'worktree' }); return agent('last')`)
	s.Commit()
	id := s.Run("run", "main", "--approval-mode", "auto-edit").Want(4).RunID()

	moved := *s
	moved.Project = filepath.Join(s.Root, "moved")
	site.Must(t, os.Rename(s.Project, moved.Project))
	s.Model.Forget()
	moved.Run("resume", id).Want(1, "--workspace")
	moved.Write(".qwen/workflows/main.js", strings.Replace(moved.Read(".qwen/workflows/main.js"), "'last'", "'last, anew'", 1))
	moved.Run("resume", id, "--workspace", ".", "--json").Want(0, "has moved").WantResult(`"last, anew"`)
	wantPrompts(t, s, "last, anew")
	moved.Run("runs").Want(0, id)
	moved.Run("resume", id).Want(0)
	moved.Run("apply", id).Want(0)
	if !moved.Exists("apart.txt") {
		t.Error("the worktree's changes did not follow the project")
	}
}

func TestAnAgentsWorktreeFollowsAProjectThatHasMoved(t *testing.T) {
	s := site.Parallel(t)
	write := scripted.Use("write_file", map[string]string{"file_path": "apart.txt", "content": "x"})
	s.Model.On("apart", write, scripted.Fail(401))
	s.Save("main", `return agent('apart', { isolation: 'worktree' })`)
	s.Commit()
	id := s.Run("run", "main").Want(4).RunID()

	moved := *s
	moved.Project = filepath.Join(s.Root, "moved")
	site.Must(t, os.Rename(s.Project, moved.Project))
	s.Model.On("apart", append([]scripted.Reply{write}, shell("git status --short")...)...)
	moved.Run("resume", id, "--workspace", ".").Want(0, `(\?\?|A) +apart\.txt`)
}

func TestAKilledRunsUnseenEditsAreAskedAbout(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("edit", scripted.Use("write_file", map[string]string{"file_path": "made.txt", "content": "x"}), scripted.Say("edited"))
	s.Model.Once("last", scripted.Reply{Hang: true})
	s.Save("main", `await agent('edit'); return agent('last')`)
	s.Commit()
	run := s.Start("run", "main", "--approval-mode", "auto-edit")
	id := run.RunID()
	s.Model.Wait("last", 1)
	s.Run("export", id).Want(1, "still running")
	run.SignalGroup(syscall.SIGKILL)
	run.Wait()

	other := elsewhere(s, id)
	other.Run("show", id, "--json").Want(0, `"status": "interrupted"`)
	other.Run("resume", id).Want(1, `made\.txt`)
	other.Run("resume", id, "--recheck", "--approval-mode", "auto-edit").Want(0)
	wantPrompts(t, s, "edit", "last")
}

func BenchmarkExport(b *testing.B) {
	const agents, reads = 500, 4
	s := site.New(b)
	for i := range agents * reads {
		var text strings.Builder
		for range 300 {
			fmt.Fprintf(&text, "x := f(%q) // some ordinary words of code\n", rand.Text()[:16])
		}
		s.Write(fmt.Sprint(i/reads, "-", i%reads), text.String())
	}
	s.Model.OnFunc("", func(r *scripted.Request) scripted.Reply {
		if r.Turn == reads {
			return scripted.Say("read")
		}
		return scripted.Use("read_file", map[string]string{"file_path": fmt.Sprint(r.Prompt, "-", r.Turn)})
	})
	script := fmt.Sprintf("await parallel([...Array(%d)].map((_, i) => () => agent(String(i))))", agents)
	id := s.RunScript(script, "--quiet").Want(0).Outcome().RunID
	s.Run("export", id).Want(0)
	for name, args := range map[string][]string{"export": {"export", id}, "import": {"import", id + ".skein"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				command := s.Command(args...)
				if name == "import" {
					command.Env = append(slices.Clone(s.Env), "SKEIN_HOME="+b.TempDir())
				}
				site.Must(b, command.Run())
			}
		})
	}
}
