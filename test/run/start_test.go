package run_test

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestBadInputStartsNoAgent(t *testing.T) {
	t.Parallel()
	const fine = `return agent('a')`
	for name, c := range map[string]struct {
		prepare func(*site.Site)
		script  string
		args    []string
		code    int
		says    string
	}{
		"a syntax error":       {script: "await agent('a');\nlet = = 2;\n", code: 1, says: `main\.js:2:\d+: `},
		"the clock":            {script: "await agent('a');\nreturn Date.now()", code: 1, says: `main\.js:2:8: .*Date`},
		"randomness":           {script: "await agent('a');\nreturn Math.random()", code: 1, says: `random`},
		"computed meta":        {script: "export const meta = { name: String(1), description: 'd' };\n" + fine, code: 1, says: `meta`},
		"an unknown name":      {args: []string{"mian"}, code: 1, says: `(?s)mian.*main`},
		"a missing file":       {args: []string{"gone.js"}, code: 1, says: `gone\.js`},
		"args that are prose":  {args: []string{"main", "--args", "fix it"}, code: 2, says: `not valid JSON.*--text`},
		"empty args":           {args: []string{"main", "--args", ""}, code: 2, says: `not valid JSON`},
		"a missing args file":  {args: []string{"main", "--args", "@gone.json"}, code: 2, says: `gone\.json`},
		"an endless args file": {args: []string{"main", "--args", "@/dev/zero"}, code: 2, says: `16 MiB`},
		"args nested too deep": {args: []string{"main", "--args", strings.Repeat("[", 65) + strings.Repeat("]", 65)}, code: 1, says: `64`},
		"both forms of args":   {args: []string{"main", "--args", "1", "--text", "a"}, code: 2, says: `not both`},
		"an unknown mode":      {args: []string{"main", "--approval-mode", "yes"}, code: 2, says: `yolo`},
		"an unclosed rule":     {args: []string{"main", "--allow", "Bash(git"}, code: 2, says: `--allow`},
		"a negative cap":       {args: []string{"main", "--max-cost=-1"}, code: 2, says: `--max-cost`},
		"detached, no server":  {args: []string{"main", "--detach"}, code: 2, says: `--server`},
		"broken settings": {
			prepare: func(s *site.Site) { s.Settings("{\n  \"tools\": {\n    oops\n}") }, code: 1, says: `settings\.json.*3`,
		},
		"no endpoint": {prepare: func(s *site.Site) { s.Env = site.Environ(s.Root) }, code: 1, says: `OPENAI_BASE_URL`},
		"workflows turned off": {
			prepare: func(s *site.Site) { s.Setenv("QWEN_CODE_DISABLE_WORKFLOWS", "1") }, code: 1, says: `QWEN_CODE_DISABLE_WORKFLOWS`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := site.Parallel(t)
			if c.prepare != nil {
				c.prepare(s)
			}
			if c.script == "" {
				c.script = fine
			}
			if c.args == nil {
				c.args = []string{"main"}
			}
			s.Save("main", c.script)
			outcome := s.Run(append([]string{"run", "--json"}, c.args...)...).Want(c.code, c.says).Outcome()
			if outcome.Status != "failed" || outcome.Error == "" {
				t.Errorf("outcome = %+v, want a failure with its cause", outcome)
			}
			wantPrompts(t, s)
		})
	}
}

func TestErrorsPointAtTheirPlace(t *testing.T) {
	s := site.Parallel(t)
	s.Write("broken.js", "export const meta = {\n  name: 'b', description: 'd' }\n\tlog('界', Date.now())\n")
	caret := `broken\.js:3:11: .*\n +3 \|     log\('界', Date\.now\(\)\)\n +\| {15}\^\n`
	s.Run("run", "broken.js").Want(1, caret)
	s.Run("check", "broken.js").Want(1, caret)

	s.Write("throws.js", "await agent('a')\nthrow new Error('no branch given')\n")
	s.Run("run", "./throws.js").Want(1, `throws\.js:2:\d+: .*no branch given\n +2 \| throw new`, `skein resume wf_`)

	s.Write("null.js", "const answer = await agent('a', { agentType: 'nobody' })\nreturn answer.text\n")
	s.Run("run", "./null.js").Want(1, `null\.js:2:\d+: .*'text' of undefined or null`, `unknown agent type`)
}

func TestArgs(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `return JSON.stringify(args)`)
	want := func(result *site.Result, argsJSON string) {
		t.Helper()
		if got := strings.TrimSpace(result.Want(0).Stdout); got != argsJSON {
			t.Errorf("the script saw %.200s, want %.200s", got, argsJSON)
		}
	}
	const ordered = `{"z":[1,null],"a":"é"}`
	want(s.Run("run", "main", "--args", ordered), ordered)
	want(s.Run("run", "main", "--args", `"[1, 2]"`).Want(0, `(?i)log .*args`), `[1,2]`)
	want(s.Run("run", "main", "--text", `fix "it"`), `"fix \"it\""`)
	want(s.Run("run", "main", "--text", `[1]`), `"[1]"`)

	want(s.Run("run", "main", "--args", "@"+s.Write("bom.json", "\uFEFF"+ordered+"\r\n")), ordered)
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + ordered)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	want(s.Run("run", "main", "--args", "@"+s.Write("powershell.json", string(wide))), ordered)

	large := `"` + strings.Repeat("x", 16<<20-2) + `"`
	piped := s.Command("run", "main", "--args", "-")
	piped.Stdin = strings.NewReader(large)
	want(s.Launch(piped).Wait(), large)
}

func TestTheJSONOutcome(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("doomed", scripted.Reply{Status: 400, Text: "prompt rejected"})
	ran := s.RunScript(`return { z: await agent('a'), a: await agent('doomed', { label: 'second' }) }`).Want(3, `(?s)"z".*"a": null`)

	var fields map[string]json.RawMessage
	ran.Decode(&fields)
	if got := slices.Sorted(maps.Keys(fields)); strings.Join(got, " ") != "agents error failures result reused runId status tokens warnings" {
		t.Errorf("keys = %q", got)
	}
	got := ran.Outcome()
	if got.RunID != ran.RunID() || got.Status != "completed" || got.Tokens != 110 || got.Agents != (site.Counts{Dispatched: 2, Completed: 1, Failed: 1}) {
		t.Errorf("outcome = %+v", got)
	}
	if len(got.Failures) != 1 || got.Failures[0].Label != "second" || !strings.Contains(got.Failures[0].Error, "prompt rejected") {
		t.Errorf("failures = %+v", got.Failures)
	}
}

func TestPlainOutput(t *testing.T) {
	s := site.Parallel(t)
	s.Write(".qwen/settings.json", `{"tools":{"approvalMode":"yolo"}}`)
	s.Save("main", `phase('Greet'); log('about to\x1b[2J greet'); return agent('hello', { label: 'greeter' })`)
	ran := s.Run("run", "main").Want(0,
		`^Run wf_[0-9a-f]+: main\n`, `warning .*skein trust`, `phase +Greet`, `log +about to.\[2J greet`,
		`done +#1 greeter \(110 tokens`, `main completed: 1 agent, 110 tokens`)
	if ran.Stdout != "hello\n" || strings.Contains(ran.Stderr, "\x1b") {
		t.Errorf("stdout = %q, stderr = %q; want the bare result and no escape codes", ran.Stdout, ran.Stderr)
	}
	if quiet := s.Run("run", "main", "--quiet").Want(0); strings.Count(quiet.Stderr, "\n") != 2 {
		t.Errorf("--quiet printed more than the id and the summary:\n%s", quiet.Stderr)
	}
}

func TestUsageErrors(t *testing.T) {
	s := site.Parallel(t)
	for _, args := range [][]string{{"run"}, {"run", "a", "--frob"}, {"resume"}, {"rm"}, {"rm", "--older-than", "7"}, {"check"}, {"frob"}} {
		s.Run(args...).Want(2, `--help`)
	}
}

func TestAHeadlessRefusalSaysHowToAllowIt(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("make", shell("touch 'a b.txt'")...)
	ran := s.RunScript(`await agent('make'); return 1`).Want(3, `To allow what was refused and go on: skein resume wf_`)
	if failures := ran.Outcome().Failures; len(failures) != 1 || failures[0].Kind != "refused" || s.Exists("a b.txt") {
		t.Fatalf("failures = %+v; file made: %v", failures, s.Exists("a b.txt"))
	}

	// The advice works when pasted into a shell.
	_, advice, _ := strings.Cut(ran.Stderr, "go on: skein ")
	s.Model.On("make", shell("touch 'a b.txt'")[0], scripted.Say("refused"), shell("touch 'a b.txt'")[0], scripted.Say("made"))
	pasted := s.Command()
	pasted.Path, pasted.Args = "/bin/sh", []string{"sh", "-c", `"$0" ` + advice, pasted.Path}
	s.Launch(pasted).Wait().Want(0, `start +#1 agent-1 make \(refused`)
	if !s.Exists("a b.txt") {
		t.Error("the command did not run once it was allowed")
	}
}

func TestCheck(t *testing.T) {
	s := site.Parallel(t)
	s.Save("fit", `return agent('a')`)
	s.Write("odd.js", `return agent('a', { agentType: 'ghost', model: 'sonnet' })`)
	s.Run("check", "fit", "odd.js").Want(0, `ok: fit`, `warning: .*odd\.js:1:\d+: .*ghost`, `warning: .*sonnet`, `ok: odd\.js`)

	var verdicts []struct {
		OK     bool
		Errors []struct{ Line int }
	}
	s.Run("check", "--json", "gone.js", s.Write("bad.js", "\n}"), "fit").Want(1).Decode(&verdicts)
	if len(verdicts) != 3 || verdicts[0].OK || verdicts[1].OK || verdicts[1].Errors[0].Line != 2 || !verdicts[2].OK {
		t.Errorf("verdicts = %+v", verdicts)
	}
	wantPrompts(t, s)
}

func TestCompletion(t *testing.T) {
	s := site.Parallel(t)
	id := s.RunScript(`export const meta = { name: 'main', description: 'Says one' }; return 1`).Want(0).RunID()
	s.Run("__complete", "run", "ma").Want(0, "main\tSays one")
	s.Run("__complete", "resume", "wf").Want(0, id+"\tmain, completed")
	s.Run("__complete", "pause", "").Want(0, `^:\d+\n$`)
	s.Run("__complete", "run", "main", "--approval-mode", "").Want(0, "auto-edit")
}
