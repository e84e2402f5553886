package run_test

import (
	"encoding/json"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// scriptReader has the agent with this prompt read notes.txt, and answer with what it read.
func scriptReader(s *site.Site, prompt string) {
	s.Model.On(prompt, scripted.Use("read_file", `{"file_path":"notes.txt"}`), scripted.Say("{tool}"))
}

func scriptWriter(s *site.Site, prompt string) {
	s.Model.On(prompt, scripted.Use("write_file", map[string]string{"file_path": prompt + ".txt", "content": "x"}), scripted.Say("done"))
}

func TestARunThatOnlyReadIsRecheckedWithNoQuestion(t *testing.T) {
	s := site.Parallel(t)
	s.Write("notes.txt", "old")
	scriptReader(s, "one")
	id := s.RunScript(twoSteps).Want(0).RunID()
	s.Write("notes.txt", "new")
	s.Model.Forget()

	s.Run("resume", id, "--dry-run").Want(0, `first \(.*notes\.txt changed\)`, `1 agent would run; 1 result would be reused`)
	s.Run("resume", id, "--keep").Want(0, `old`, `2 reused`)
	wantPrompts(t, s)
	s.Run("resume", id).Want(0, `new`)
	if paid := len(s.Model.Requests("")); paid != 1 {
		t.Errorf("%d turns were paid for; want only the one after the read", paid)
	}
	s.Run("show", id, "first", "--system").Want(0, `(?s)previous answer.*old.*You are one agent.*new`)
	s.Run("show", id, "1", "--attempt", "1").Want(0, `old`)
	s.Run("show", id, "--attempt", "9").Want(1, `latest is 3`)
}

func TestFilesChangedOutsideARunThatWroteNeedAChoice(t *testing.T) {
	s := site.Parallel(t)
	s.Write("notes.txt", "old")
	s.Commit()
	scriptReader(s, "one")
	scriptWriter(s, "two")
	id := s.RunScript(twoSteps, "--approval-mode", "auto-edit").Want(0).RunID()
	s.Write("notes.txt", "new")
	s.Model.Forget()

	s.Run("resume", id).Want(1, `(?s)1 file changed.*\n +notes\.txt.*--recheck.*--keep.*--fresh-all`)
	s.Run("resume", id, "--dry-run").Want(0, `notes\.txt`, `what --recheck would do`)
	s.Run("resume", id, "--keep").Want(0, `2 reused`)
	wantPrompts(t, s)

	s.Write("notes.txt", "newer")
	asked := s.StartOnTerminal("resume", id)
	asked.Await(`(?s)notes\.txt.*\[r\]echeck.*\[q\]uit`)
	asked.Type("r\r")
	asked.Wait().Want(0, `newer`)
	wantPrompts(t, s, "one")
}

func TestARetryDoesNotOpenASecondPullRequest(t *testing.T) {
	s := site.Parallel(t)
	scriptWriter(s, "one")
	scriptWriter(s, "two")
	s.Model.Once("two", scripted.Fail(400))
	const script = `await parallel([() => agent('one'), () => agent('two')]); await exec('echo opened >> ../requests', { label: 'open' }); return 1`
	id := s.RunScript(script, "--approval-mode", "yolo").Want(3).RunID()

	s.Run("resume", id, "--dry-run").Want(0, `1 agent would run; 1 result would be reused`, `would pause`, `#3 \[open\] echo opened`)
	var paused struct{ HeldCommands []struct{ Label string } }
	s.Run("retry", id, "--json").Want(4, `resume \S+ --fresh 3\n`, `resume \S+ --keep\n`).Decode(&paused)
	if len(paused.HeldCommands) != 1 || paused.HeldCommands[0].Label != "open" {
		t.Errorf("held = %v", paused.HeldCommands)
	}
	s.Run("show", id).Want(0, `Result of attempt 1.*\n1`)

	var kept struct{ Warnings []json.RawMessage }
	s.Run("resume", id, "--keep", "--json", "--quiet").Want(0).Decode(&kept)
	opened := []string{s.Read("../requests")}
	s.Run("resume", id, "--fresh", "3").Want(0)
	if opened = append(opened, s.Read("../requests")); len(kept.Warnings) != 1 || !slices.Equal(opened, []string{"opened\n", "opened\nopened\n"}) {
		t.Errorf("warnings = %s, and the command wrote %q", kept.Warnings, opened)
	}
}

// A command goes on while Skein is suspended, so it can be over long before Skein hears of it.
func TestAnEditWhileSkeinIsSuspendedIsNotTheCommands(t *testing.T) {
	t.Parallel()
	for _, wake := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
		t.Run(wake.String(), func(t *testing.T) {
			s := site.Parallel(t)
			s.Write("notes.txt", "old")
			s.Commit()
			scriptReader(s, "one")
			scriptWriter(s, "two")
			const command = `touch ../started; until [ -e ../go ]; do sleep 0.02; done; touch ../ended`
			const script = `const seen = await agent('one'); await agent('two'); await exec('` + command + `', { repeatable: true }); return seen`
			running := s.StartScript(script, "--approval-mode", "yolo")
			id := running.RunID()
			site.Eventually(t, "the command to start", func() bool { return s.Exists("../started") })
			running.Signal(syscall.SIGSTOP)
			s.Write("../go", "")
			site.Eventually(t, "the command to end", func() bool { return s.Exists("../ended") })
			time.Sleep(4 * time.Second) // longer than any lease, and than the delays of a busy machine
			s.Write("notes.txt", "new")
			running.Signal(wake)
			running.Wait()

			s.Run("resume", id).Want(1, `(?s)1 file changed.*\n +notes\.txt`)
			s.Run("resume", id, "--recheck").Want(0, `new`)
		})
	}
}
