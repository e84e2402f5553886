package run_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const twoSteps = `return [await agent('one', { label: 'first' }), await agent('two', { label: 'second' })]`

// stuck starts twoSteps, and returns once its second agent waits for a model that will answer only a later request.
func stuck(s *site.Site) (*site.Process, string) {
	s.Model.Once("two", scripted.Reply{Hang: true})
	running := s.StartScript(twoSteps)
	s.Model.Wait("two", 1)
	s.Model.Forget()
	return running, running.RunID()
}

func listed(s *site.Site, flags ...string) (runs []site.Outcome) {
	s.Run(append([]string{"runs", "--json"}, flags...)...).Want(0).Decode(&runs)
	return runs
}

func TestASignalStopsARunCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			s := site.Parallel(t)
			running, id := stuck(s)
			running.SignalGroup(signal)
			if got := running.Wait().Want(130, "skein resume "+id).Outcome(); got.Status != "interrupted" {
				t.Errorf("outcome = %+v", got)
			}
			s.Run("resume", id, "--json").Want(0, "Run "+id, `start +#\d+ second \(interrupted`).WantResult(`["one", "two"]`)
			wantPrompts(t, s, "two")
		})
	}
}

func TestPauseFromAnotherProcess(t *testing.T) {
	s := site.Parallel(t)
	release := held(s, "one", scripted.Say("one"))
	running := s.StartScript(twoSteps)
	id := running.RunID()
	s.Model.Wait("one", 1)
	s.Run("pause", id).Want(0, "pausing")
	release()
	running.Wait().Want(4, `"paused"`, "skein resume "+id)
	wantPrompts(t, s, "one")

	s.Model.Forget()
	s.Run("resume", id, "--json").Want(0).WantResult(`["one", "two"]`)
	wantPrompts(t, s, "two")
	s.Run("pause", id).Want(1, "completed")
}

func TestALiveRunIsSeenGuardedAndCancelledFromOutside(t *testing.T) {
	s := site.Parallel(t)
	running, id := stuck(s)
	if runs := listed(s); len(runs) != 1 || runs[0].RunID != id || runs[0].Status != "running" {
		t.Errorf("runs = %+v", runs)
	}
	s.Run("show", id).Want(0, `first +completed`, `second +running`)
	s.Run("resume", id).Want(1, "running|live")
	s.Run("rm", id).Want(1, "running|live")

	glance := s.Start("show", id, "--follow")
	glance.Await(`start +#\d+ second`)
	glance.Signal(syscall.SIGINT)
	glance.Wait().Want(130)

	follower := s.Start("show", id, "--follow")
	follower.Await(`start +#\d+ second`)
	s.Run("cancel", id).Want(0, id+" is cancelled")
	running.Wait().Want(130, `"cancelled"`)
	follower.Wait().Want(0, `main cancelled`)
	wantPrompts(t, s)
}

func TestAKilledRunListsAsInterrupted(t *testing.T) {
	s := site.Parallel(t)
	running, id := stuck(s)
	running.Signal(syscall.SIGKILL)
	running.Wait()
	s.Run("runs").Want(0, id+` +main +interrupted`)
	s.Run("retry", id, "--json").Want(0).WantResult(`["one", "two"]`)
	wantPrompts(t, s, "two")
}

func TestRetryRerunAndFresh(t *testing.T) {
	s := site.Parallel(t)
	s.Model.Once("two", scripted.Fail(400))
	id := s.RunScript(`return [await agent('one', { label: 'first' }), await agent('two'), args]`, "--args", "7").Want(3).RunID()
	again := func(args []string, live ...string) site.Outcome {
		t.Helper()
		s.Model.Forget()
		outcome := s.Run(append(args, id, "--json")...).Want(0).WantResult(`["one", "two", 7]`).Outcome()
		wantPrompts(t, s, live...)
		return outcome
	}
	if got := again([]string{"retry"}, "two"); got.RunID != id || got.Agents.Cached != 1 {
		t.Errorf("a retry gave %+v", got)
	}
	s.Run("retry", id).Want(1, "completed")
	again([]string{"resume", "--fresh", "first"}, "one")
	again([]string{"resume", "--fresh-all"}, "one", "two")
	if got := again([]string{"rerun"}, "one", "two"); got.RunID == id {
		t.Error("a rerun kept the id")
	}
	s.Run("resume", id, "--json", "--args", "8").Want(0).WantResult(`["one", "two", 8]`)
	s.Run("resume", "wf_0123", "--json").Want(1, `wf_0123`, `"status": "failed"`)
}

func TestShow(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(prices)
	s.Write("notes.txt", "the tide is out")
	read := scripted.Use("read_file", map[string]string{"file_path": s.Path("notes.txt")})
	read.Usage = &scripted.Usage{Input: 1000, Cached: 400, Output: 50}
	s.Model.On("look", read, scripted.Say("low \x1b]0;x\x07tide"))
	const script = `phase('Survey'); log('off we go'); return { saw: await agent('look', { label: 'scout' }) }`
	id := s.RunScript(script, "--args", `{"bay":3}`).Want(0).RunID()

	s.Run("show", id).Want(0, `Resume name +main`, `Args +\{"bay":3\}`, `off we go`, `"saw"`,
		`#1 scout +completed +1100 +400 +60 +0\.8600`, `Survey +1 +1100 +400 +60 +0\.8600`, `all attempts +1 +1100 +400 +60 +0\.8600`)
	for _, which := range []string{"1", "scout", "--transcripts"} {
		shown := s.Run("show", id, which).Want(0, `(?s)user\n +look.*calls read_file.*read_file returned.*the tide is out.*low .*tide`)
		if strings.Contains(shown.Stdout, "\x1b") {
			t.Errorf("a model's escape code reached the output: %q", shown.Stdout)
		}
	}
	s.Run("show", id, "ghost").Want(1, `ghost`)
	if got := s.Run("show", id, "--source").Want(0).Stdout; got != script+"\n" {
		t.Errorf("source = %q", got)
	}

	var run struct {
		ResumeName string
		Usage      struct{ Input, Cached, Output int }
		Calls      []struct{ Messages []struct{ Role string } }
	}
	s.Run("show", id, "--json", "--transcripts").Want(0).WantResult(`{"saw":"low \u001b]0;x\u0007tide"}`).Decode(&run)
	if run.ResumeName != "main" || run.Usage.Cached != 400 || len(run.Calls) != 1 || run.Calls[0].Messages[0].Role != "user" {
		t.Errorf("show --json = %+v", run)
	}
}

func TestShowPicksCallsByNumberOrLabel(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("", scripted.Say("fine"))
	id := s.RunScript(`for (const [prompt, label] of [['a', 'twin'], ['b', '1'], ['c', 'twin'], ['d', '2027']]) await agent(prompt, { label })`).Want(0).RunID()
	for _, attempt := range []string{"live", "cached"} {
		for which, want := range map[string]string{"twin": "a:fine c:fine ", "1": "a:fine ", "#2": "b:fine ", "2027": "d:fine "} {
			var calls []struct{ Prompt, Result string }
			s.Run("show", id, which, "--json").Want(0).Decode(&calls)
			got := ""
			for _, call := range calls {
				got += call.Prompt + ":" + call.Result + " "
			}
			if got != want {
				t.Errorf("%s calls for %q = %q, want %q", attempt, which, got, want)
			}
		}
		s.Run("resume", id).Want(0)
	}
	s.Run("show", "wf_000000000000", "1").Want(1, `no such run`)
}

func TestListingAndRemoving(t *testing.T) {
	s := site.Parallel(t)
	s.Run("runs").Want(0, "No runs")
	older, newer := s.RunScript(`return 1`).RunID(), s.RunScript(`return 2`).RunID()
	s.Run("run", s.Write("../other/x.js", "return 3"), "--workspace", "../other").Want(0)

	if runs := listed(s); len(runs) != 2 || runs[0].RunID != newer || len(listed(s, "--all")) != 3 {
		t.Fatalf("runs = %+v, want this project's two, the newer first", runs)
	}
	s.Run("runs", "--limit", "1").Want(0, newer, "older runs")
	s.Run("rm", "wf_00", older).Want(1, "wf_00", "Removed 1 run")
	s.Run("show", older).Want(1, older)
	s.Run("rm", "--older-than", "30d").Want(0, "Removed 0 runs")
	s.Run("rm", "--older-than", "0s").Want(0, "Removed 1 run")
	if runs := listed(s, "--all"); len(runs) != 1 || runs[0].RunID == newer {
		t.Errorf("runs = %+v, want only the other project's", runs)
	}
}

func TestAChangedWorktreeOutlivesItsRun(t *testing.T) {
	s := site.Parallel(t)
	s.Commit()
	s.Model.On("build", shell("echo brick > wall.txt")...)
	running := s.StartScript(`return agent('build', { isolation: 'worktree' })`, "--approval-mode", "yolo")
	tree := running.Await(`worktree #1 agent-1 build \((.*), branch`)[1]
	id := running.Wait().Want(0).RunID()
	s.Run("show", id).Want(0, "worktree "+tree)
	s.Run("rm", id).Want(0, "Kept the worktree "+tree)
	if s.Read(tree+"/wall.txt") != "brick\n" || s.Exists("wall.txt") {
		t.Error("the change is not in the worktree alone")
	}
}
