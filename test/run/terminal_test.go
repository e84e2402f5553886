package run_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestTheTreeShowsWhatEachAgentDoes(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("nap", shell("sleep 600")...)
	s.Save("main", `export const meta = { name: 'main', description: 'd', phases: [{ title: 'Rest' }, { title: 'Later' }] };
		phase('Rest'); log('settling \x1b[31min'); await agent('quick', { label: 'riser' }); await agent('nap', { label: 'sleeper' })`)
	terminal := s.StartOnTerminal("run", "main", "--approval-mode", "yolo")
	terminal.Await(`(?s)settling .\[31min.*Rest +1/2 +1 running.*✓ riser [^\n]* 110 .*sleeper +[^\n]*sleep 600.*· Later`)

	terminal.Type("\x03")
	terminal.Wait().Want(130, `main interrupted`, `skein resume `+terminal.RunID())
}

func TestAThousandAgentsFitTheScreen(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("item 3.", scripted.Reply{Status: 400, Text: "rejected"})
	release := held(s, "item 990.", scripted.Say("late"))
	s.Save("main", `phase('Sweep'); await parallel(Array.from({ length: 1000 }, (_, i) => () => agent('item ' + i + '.'))); return 'swept'`)
	terminal := s.StartOnTerminal("run", "main")
	screen := terminal.Await(`(?s)^.*Sweep +999/1000 +1 failed +1 running.*✗ agent-4 item 3\..*item 990\..*$`)[0]
	if strings.Count(screen, "Sweep") != 1 {
		t.Errorf("the tree has scrolled:\n%s", screen)
	}
	release()
	terminal.Wait().Want(3, `(?m)^swept`, `1000 agents \(999 completed, 1 failed\)`)
}

func TestOneApprovalCanCoverTheRun(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("make", shell("touch made")...)
	s.Save("main", `await parallel([1, 2, 3].map((n) => () => agent('make ' + n))); await agent('make last'); return 'made'`)
	terminal := s.StartOnTerminal("run", "main")
	terminal.Await(`(?s)asks to use run_shell_command \(1 of 3\).*touch made.*\[r\] for this run`)
	if s.Exists("made") {
		t.Fatal("the command ran before it was approved")
	}
	terminal.Type("r")
	terminal.Wait().Want(0, `allowed for the run`, `4 agents`)
	if !s.Exists("made") || s.Exists(s.Home+"/.qwen/settings.json") {
		t.Error("want the command run, and no rule saved")
	}
}

func TestEachAnswerToAnApproval(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `for (const c of ['touch once', 'touch never', 'mkdir always']) await exec(c).catch(() => {})`)
	terminal := s.StartOnTerminal("run", "main")
	for _, step := range [][2]string{{"touch once", "y"}, {"touch never", "n"}, {"mkdir always", "a"}} {
		terminal.Await(`(?s)│ ` + step[0] + `.*\[y\] allow once`)
		terminal.Type(step[1])
	}
	terminal.Wait().Want(3)
	if !s.Exists("once") || s.Exists("never") || !s.Exists("always") || !strings.Contains(s.Read(s.Home+"/.qwen/settings.json"), "mkdir") {
		t.Errorf("the answers did not all hold:\n%s", terminal.Output())
	}
}

func TestAnyOpenRequestCanBeReadAndRefusedWithWords(t *testing.T) {
	s := site.Parallel(t)
	s.Write("list.txt", "apple\npear\napple\n")
	s.Model.On("tidy",
		scripted.Use("read_file", map[string]string{"file_path": "list.txt"}),
		scripted.Use("edit", map[string]any{"file_path": "list.txt", "old_string": "apple", "new_string": "fig", "replace_all": true}),
		scripted.Say("{tool}"))
	s.Save("main", `return parallel([() => checkpoint('Ship it?'), () => agent('tidy', { label: 'tidier' })])`)
	terminal := s.StartOnTerminal("run", "main")
	terminal.Await(`(?s)Checkpoint \(1 of 2\).*Your answer.*refused in \d\S+ · tidier: .*list\.txt`)
	terminal.Type("ye\x1b[C")
	terminal.Await(`(?s)\(2 of 2\) · refused in.*-apple.*\+fig.*-apple.*\+fig.*\[Tab\].*no deadline`)
	terminal.Type("\tany\r")
	terminal.Await(`(?s)Checkpoint *\n.*Your answer: ye`)
	terminal.Type("s\r")
	terminal.Wait().Want(3, `"yes"`, `said "any"`)
}

func TestCheckpointsAreAnsweredOnTheTerminal(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `return [await checkpoint('Which?', { choices: ['red', 'blue'] }), await checkpoint('Why?')].join(' because ')`)
	terminal := s.StartOnTerminal("run", "main")
	terminal.Await(`(?s)│ Which\?.*2\. blue.*Your answer`)
	terminal.Type("green\r")
	terminal.Await(`a choice or its number`)
	terminal.Type("2\r")
	terminal.Await(`(?s)│ Why\?.*Your answer`)
	terminal.Type("\rskyé\x7f\r")
	terminal.Wait().Want(0, `(?m)^blue because sky *$`)
}

func TestMuchOutputAboveAFullTreeStaysWhole(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `await parallel(Array.from({ length: 40 }, (_, i) => () => agent('a' + i)));
		await exec('touch made; ' + 'true; '.repeat(300) + 'echo the-end');
		for (let i = 0; i < 60; i++) log('line ' + i + '.'.repeat(i * 2))`)
	terminal := s.StartOnTerminal("run", "main")
	terminal.Await(`(?s)more lines: Ctrl-O.*allow once`)
	terminal.Type("\x0f")
	terminal.Await(`the-end`)
	terminal.Type("y")
	screen := terminal.Wait().Want(0).Stdout
	if strings.Count(screen, "› line") != 60 || strings.Count(screen, "main · ") != 1 || strings.Count(screen, "Agents") != 1 {
		t.Errorf("want every log line, and one tree:\n%s", screen)
	}
}
