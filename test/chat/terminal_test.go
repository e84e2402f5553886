package chat_test

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

type object = map[string]any

const (
	enter    = "\r"
	escape   = "\x1b[27u" // which, unlike a bare escape, cannot run into the next key
	ctrlC    = "\x03"
	ctrlO    = "\x0f"
	up       = "\x1b[A"
	down     = "\x1b[B"
	shiftTab = "\x1b[Z"
)

// person sits at `skein chat`.
type person struct {
	*site.Terminal
	t *testing.T
}

func start(t *testing.T, s *site.Site, flags ...string) person {
	t.Helper()
	return person{s.StartOnTerminal(append([]string{"chat"}, flags...)...), t}.sees(`Shift-Tab`)
}

func (p person) types(keys string) person {
	p.t.Helper()
	p.Type(keys)
	return p
}

// sees waits for the patterns, in this order.
func (p person) sees(patterns ...string) person {
	p.t.Helper()
	p.Await(strings.Join(patterns, `(?s:.*)`))
	return p
}

// answers waits for a request to take keys.
func (p person) answers(question, keys string) person {
	p.t.Helper()
	return p.sees(question, `Esc: `).types(keys)
}

// idleAfter waits for a turn to end with the pattern.
func (p person) idleAfter(pattern string) person {
	p.t.Helper()
	return p.sees(pattern + `\s+─+\s+❯`)
}

func (p person) quits() string {
	p.t.Helper()
	return p.types("/quit" + enter).Wait().Want(0).Stdout
}

func TestALongAnswerReachesTheScrollbackWholeAndComesBack(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	var answer, rows strings.Builder
	for i := range 60 {
		fmt.Fprintf(&answer, "- **item** `%d`\n", i)
		fmt.Fprintf(&rows, `\n  • item %d *`, i)
	}
	s.Model.On("list", scripted.Say("# Items\n"+answer.String()+"\nThe end."))
	whole := `❯ list them\s+● Items *` + rows.String() + `\s+The end\.`
	screen := start(t, s).types("list them" + enter).idleAfter(whole).quits()
	if strings.Contains(screen, "───") || strings.Contains(screen, "Working") {
		t.Errorf("parts of the live view were left behind:\n%s", screen)
	}
	id := regexp.MustCompile(`--resume (\S+)`).FindStringSubmatch(screen)[1]

	start(t, s).quits() // a session that was never used is not the latest
	start(t, s, "--continue").sees(whole).types(up).sees(whole, `❯ list them`).types(ctrlC).quits()
	start(t, s, "--resume", id).sees(whole).quits()
}

func TestEscapeCodesStayText(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("codes.txt", "file\x1b[2Jkept")
	s.Model.On("show", scripted.Use("run_shell_command", object{"command": "cat codes.txt"}),
		scripted.Use("run_shell_command", object{"command": "touch 'a\x1b[1Db'"}), scripted.Say("model\x1b[2J\rkept"))
	start(t, s).types("show"+enter).answers("touch 'a�\\[1Db'", escape).sees("file�\\[2Jkept", "model�\\[2Jkept").quits()
}

func TestEditingPastingAndHistory(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("", scripted.Say("Got it."))
	p := start(t, s).types("one wrong\x17two\nthrée\\" + enter + "our\x01f" + enter).idleAfter(`Got it\.`)
	s.Model.Wait("one two\nthrée\nfour", 1)

	p.types("see \x1b[200~" + strings.Repeat("a\tb\r\n", 30) + "\x1b[201~end").sees(`❯ see \[pasted 30 lines\]end`).types(enter)
	s.Model.Wait("see "+strings.Repeat("a\tb\n", 30)+"end", 1)
	p.idleAfter(`more lines \(Ctrl-O\)\s+● Got it\.`)
	p.types("draft" + up + up).sees(`─\s+❯ one two`).types(down + down).sees(`─\s+❯ draft`).types(ctrlC + ctrlC).sees("again to quit").types(ctrlC).Wait().Want(0)
}

func TestAPathIsCompleted(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("src/Main.go", "")
	start(t, s).types("read @s").sees("› @src/").types("\tm").sees("› @src/Main.go").types(enter + "now" + enter).idleAfter("● read @src/Main.go now").quits()
}

func TestAnEditAsksAndARefusalCarriesWords(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("a.txt", "old\n")
	s.Model.On("fix", scripted.Use("edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}),
		scripted.Use("run_shell_command", object{"command": "rm a.txt"}), scripted.Say("Heard: {tool}"))
	p := start(t, s).types("fix"+enter).answers(`Edit: allow this\?\s+│ a.txt\s+│ Changes a.txt(?s:.*)│ -old\s+│ \+new`, enter)
	p.answers(`│ rm a.txt`, "\tkeep it"+enter).sees(`● Edit a.txt\s+⎿ Changes a.txt(?s:.*)-old`, `Heard:`, `keep\s+it`).quits()
	if got := s.Read("a.txt"); got != "new\n" {
		t.Errorf("a.txt holds %q", got)
	}
}

func TestLongOutputIsFoldedUntilAskedFor(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("count", scripted.Use("run_shell_command", object{"command": "seq 101 130"}), scripted.Say("Counted."))
	p := start(t, s, "--approval-mode", "yolo").types("count" + enter).idleAfter(`103\s+… 27 more lines \(Ctrl-O\)\s+● Counted\.`)
	p.types(ctrlO).sees(`Counted`, `129\s+130`).quits()
}

func TestStoppingATurnGivesBackWhatWasQueued(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"Esc": escape, "Ctrl-C": ctrlC} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Model.On("hang", scripted.Reply{Hang: true})
			s.Model.On("next", scripted.Say("Moving on."))
			p := start(t, s).types("hang"+enter).sees("❯ hang", "Working")
			p.types("next" + enter).sees("queued: next").types(key).sees(`Interrupted\.\s+─+\s+❯ next`)
			p.types(enter).idleAfter(`Moving on\.`).quits()
		})
	}
}

func TestModesAndAPlan(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"experimental": {"sessionWorkflow": true}}`)
	step := func(status string) scripted.Reply {
		return scripted.Use("todo_write", object{"todos": []object{{"id": "a", "content": "Look around", "status": status}}})
	}
	s.Model.On("think", step("pending"), scripted.Use("exit_plan_mode", object{"plan": "## Idea\nLook first."}), step("completed"), scripted.Say("Done."))
	p := start(t, s).types(shiftTab + shiftTab).sees("plan mode").types("think" + enter)
	p.answers(`Idea\s+Look first\.\s+The steps that you approve\s+☐ a: Look around`, "3").sees(`✓ Look around`, "auto-edit mode")
	p.types("/mode wild"+enter).sees(`✗ .*wild`).types("/mode yo"+enter).sees("yolo mode").types("/help"+enter).sees("/model", "Earlier prompts").quits()
}

func TestAFailedTurnSaysWhyAndNewStartsAfresh(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("first", scripted.Fail(401))
	p := start(t, s).types("first"+enter).sees(`✗ `, "401").types("/new"+enter).sees("--resume", "Ask anything")
	p.types("second" + enter).idleAfter("● second").quits()
	if body := string(s.Model.Wait("second", 1).Body); strings.Contains(body, `"first"`) {
		t.Errorf("the new session holds the old prompt: %s", body)
	}
}

func TestASignalEndsTheChatAndSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("hang", scripted.Reply{Hang: true})
	p := start(t, s).types("hang"+enter).sees("❯ hang", "Working")
	p.Signal(syscall.SIGTERM)
	p.Wait().Want(130, "--resume")
	start(t, s, "--continue").sees("❯ hang", "Interrupted").quits()
}

func TestJSONNeedsAPrompt(t *testing.T) {
	t.Parallel()
	site.New(t).StartOnTerminal("chat", "--json").Wait().Want(2, "needs a terminal")
}
