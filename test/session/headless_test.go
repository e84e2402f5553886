package session_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

type answer struct {
	SessionID, Status, Result, Error string
	Refused                          []struct{ Tool, Action, AllowRule string }
	Tasks                            []struct {
		Kind, Status string
		Failures     int
	}
	Tokens int
}

func headless(s *site.Site, code int, args ...string) (a answer) {
	s.Run(append([]string{"chat", "--json"}, args...)...).Want(code).Decode(&a)
	return a
}

func TestHeadlessPrintsTheAnswerAloneOnStdout(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("look", scripted.Reply{Text: "Looking.", Calls: []scripted.Call{scripted.NewCall("glob", object{"pattern": "*"})}}, scripted.Say("Nothing \x1b[2Jhere."))
	result := s.Run("chat", "-p", "look").Want(0, "Looking", "glob")
	if result.Stdout != "Nothing \uFFFD[2Jhere.\n" {
		t.Errorf("stdout is %q", result.Stdout)
	}
}

func TestHeadlessReadsStdinAndContinuesASession(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Run("chat", "-c", "-p", "x").Want(1, "no session to continue")
	piped := func(text string, args ...string) *site.Result {
		command := s.Command(append([]string{"chat"}, args...)...)
		command.Stdin = strings.NewReader(text)
		return s.Launch(command).Wait()
	}
	piped(" ").Want(2, "empty")
	piped("caf\xe9", "-p", "-").Want(2, "not UTF-8")
	var first answer
	piped("\uFEFFone\r\ntwo", "--json").Want(0).Decode(&first)

	next := headless(s, 0, "--continue", "-p", "three")
	if first.Result != "one\ntwo" || next.SessionID != first.SessionID || len(s.Model.Wait("three", 1).Messages) != 3 {
		t.Errorf("got %+v, then %+v", first, next)
	}
	s.Run("chat", "--resume", "nope", "-p", "x").Want(1, "no session")
}

func TestHeadlessRefusesWhatNeedsApprovalAndNamesTheRule(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write(".qwen/settings.json", `{"tools": {"approvalMode": "yolo"}}`)
	s.Model.On("make", touch("made"), scripted.Say("tried"))
	s.Run("chat", "-p", "make").Want(3, "warning: .*approvalMode", "refused: run_shell_command touch made")
	refused := headless(s, 3, "-p", "make")
	if s.Exists("made") {
		t.Fatal("the command ran")
	}
	headless(s, 0, "-p", "make", "--resume", refused.SessionID, "--allow", refused.Refused[0].AllowRule)
	s.Read("made")
}

func TestHeadlessWaitsForBackgroundWorkAndCountsAllOfIt(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(unlocked)
	release := make(chan struct{})
	s.Model.On("dig", scripted.Reply{Text: "gold", Hold: release})
	s.Model.On("doomed", scripted.Fail(400))
	s.Model.On("<task-notification>", scripted.Say("It found gold."))
	s.Model.On("begin", scripted.Use("agent", object{"description": "Dig", "prompt": "dig"}),
		scripted.Use("workflow", object{"script": "return [await agent('doomed'), await agent('fine')]"}), scripted.Say("Waiting."))
	process := s.Start("chat", "-p", "begin", "--approval-mode", "yolo", "--json")
	s.Model.Wait("begin", 3)
	close(release)

	var a answer
	process.Wait().Want(3, "1 failure").Decode(&a)
	if a.Result != "Waiting.\n\nIt found gold." || a.Tokens != 6*110 || len(a.Tasks) != 2 || a.Tasks[1].Failures != 1 {
		t.Errorf("got %+v", a)
	}
}

func TestHeadlessExitCodesForFailureAndInterruption(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("locked out", scripted.Fail(401))
	if a := headless(s, 1, "-p", "locked out"); a.Status != "failed" || !strings.Contains(a.Error, "API key") {
		t.Errorf("got %+v", a)
	}
	s.Run("chat", "-p", "x", "--approval-mode", "reckless").Want(2)

	s.Model.On("slow", scripted.Reply{Hang: true})
	process := s.Start("chat", "-p", "slow")
	s.Model.Wait("slow", 1)
	process.Signal(syscall.SIGINT)
	process.Wait().Want(130)
}
