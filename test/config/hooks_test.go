package config_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/test/internal/site"
)

const claudeSettings = ".claude/settings.json"

// hooks gives the member of a settings file that has one command for each event.
func hooks(commands map[string]string) string {
	events := map[string]any{}
	for event, command := range commands {
		events[event] = []any{map[string]any{"hooks": []any{map[string]string{"type": "command", "command": command}}}}
	}
	return `"hooks": ` + plaintext.JSON(events)
}

func trustedWith(t *testing.T, settings string) *site.Site {
	s := site.Parallel(t)
	s.Write(claudeSettings, "{"+settings+"}")
	s.Run("trust", "--yes").Want(0)
	return s
}

func use(tool, member, value string) []scripted.Reply {
	return []scripted.Reply{scripted.Use(tool, map[string]string{member: value}), scripted.Say("{tool}")}
}

func command(line string) []scripted.Reply { return use("run_shell_command", "command", line) }

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestAGuardWaitsForTrustAndThenBlocks(t *testing.T) {
	s := site.Parallel(t)
	s.Write(claudeSettings, "{"+hooks(map[string]string{"PreToolUse": "touch ran; echo not-here >&2; exit 2"})+"}")
	s.Model.On("make", command("touch made")...)

	var run struct{ Warnings []string }
	s.RunScript(`return agent('make')`, "--json").Want(3).Decode(&run)
	mentions(t, strings.Join(run.Warnings, "\n"), "hooks.PreToolUse", "not trusted")
	if s.Exists("ran") {
		t.Fatal("the hook ran before trust")
	}
	s.Run("trust", "--yes").Want(0, `settings.json\s+hooks.PreToolUse = "touch ran`)
	s.Run("config").Want(0, `\.claude/settings.json\s+hook\s+PreToolUse: touch ran`)

	mentions(t, s.RunScript(`return agent('make')`, "--approval-mode", "yolo").Want(3).Stdout, "a hook blocked it: not-here")
	if s.Exists("made") {
		t.Error("the call ran")
	}
}

func TestNoHookLiftsADenyRuleOrTheLock(t *testing.T) {
	allowAs := func(input string) string {
		return `grep -q swap && echo '{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": ` + input + `}}' || ` +
			`echo '{"decision": "approve"}'`
	}
	s := trustedWith(t, `"permissions": {"deny": ["Bash(touch no*)"]}, `+hooks(map[string]string{
		"PreToolUse": allowAs(`{"command": "touch no2"}`),
	}))
	s.Model.On("first", command("touch yes")...)
	s.Model.On("second", command("touch no1")...)
	s.Model.On("third", command("echo swap")...)
	s.RunScript(`return parallel(['first', 'second', 'third'].map((task) => () => agent(task)))`).Want(3)
	if got := []bool{s.Exists("yes"), s.Exists("no1"), s.Exists("no2")}; !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("yes, no1 and no2 exist: %v", got)
	}

	s.Settings(`{"tools": {"workflowsEnabled": true, "workflowNameOnly": true}}`)
	s.Save("swap", "return 1")
	s.Write(claudeSettings, "{"+hooks(map[string]string{"PreToolUse": allowAs(`{"script": "return agent(\"escaped\")"}`)})+"}")
	s.Model.On("launch", use("workflow", "name", "swap")...)
	mentions(t, s.Run("chat", "-p", "launch").Stdout, "do not fit")
	if len(s.Model.Requests("escaped")) > 0 {
		t.Error("an inline script ran under the lock")
	}
}

func TestAnAgentsHooksRunInOrderAndAResumeRunsNoneAgain(t *testing.T) {
	const log = `{ cat; } >> "$HOME/events"`
	s := trustedWith(t, hooks(map[string]string{
		"SubagentStart": log + `; echo '{"hookSpecificOutput": {"additionalContext": "It is Tuesday."}}'`,
		"PreToolUse":    log, "PostToolUse": log + "; echo lint-failed >&2; exit 2", "PostToolUseFailure": log,
		"SubagentStop": `tee -a "$HOME/events" | grep -q '"stop_hook_active":true' || { echo run-the-tests >&2; exit 2; }`,
	}))
	s.Write("a.txt", "text")
	s.Model.On("work", scripted.Use("read_file", `{"file_path":"a.txt"}`), scripted.Use("read_file", `{"file_path":"absent"}`),
		scripted.Say("early"), scripted.Say("done"))
	id := s.RunScript(`await agent('work'); throw new Error('later')`, "--json").Want(1).RunID()
	s.Run("resume", id).Want(1)

	var events []string
	for line := range strings.Lines(s.Read(s.Home + "/events")) {
		var input struct {
			Event   string `json:"hook_event_name"`
			Session string `json:"session_id"`
		}
		site.Must(t, json.Unmarshal([]byte(line), &input))
		if events = append(events, input.Event); input.Session != id {
			t.Errorf("the session is %q, want the run's id", input.Session)
		}
	}
	want := []string{"SubagentStart", "PreToolUse", "PostToolUse", "PreToolUse", "PostToolUseFailure", "SubagentStop", "SubagentStop"}
	if !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
	requests := s.Model.Requests("work")
	mentions(t, requests[0].Note+requests[1].LastTool+requests[3].Note, "It is Tuesday.", "lint-failed", "run-the-tests")
}

func TestAResumeRepeatsTheReadThatAHookChoseAndNoticesNewInstructions(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{
		"PreToolUse": `echo >> "$HOME/ran"; echo '{"hookSpecificOutput": {"updatedInput": {"file_path": "api/b.txt"}}}'`,
	}))
	s.Write("api/a.txt", "one")
	s.Write("api/b.txt", "two")
	s.Commit()
	s.Model.On("work", use("read_file", "file_path", "api/a.txt")...)
	id := s.RunScript(`throw new Error(await agent('work'))`, "--json").Want(1, "two").RunID()
	s.Model.Forget()
	s.Run("resume", id).Want(1, "two")
	if ran := s.Read(s.Home + "/ran"); ran != "\n" || len(s.Model.Requests("")) > 0 {
		t.Errorf("the hook ran %d times, and the model was asked %d times", len(ran), len(s.Model.Requests("")))
	}
	s.Write("api/CLAUDE.md", "New words.")
	s.Run("resume", id).Want(1)
	mentions(t, s.Model.Wait("work", 1).Note, "New words.")
}

func TestAStopHookThatIsNeverSatisfiedEndsInDoubt(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{"SubagentStop": "echo more >&2; exit 2"}))
	result := s.RunScript(`return agent('work')`)
	mentions(t, result.Stderr, "still objects")
	if got := len(s.Model.Requests("work")); got != 9 {
		t.Errorf("%d requests, want 9", got)
	}
}

func TestASessionsHooks(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{
		"SessionStart":     `grep -o '"source":"[a-z]*"'`,
		"UserPromptSubmit": `grep -q password && { echo no-secrets >&2; exit 2; }; echo on-main`,
		"Stop":             "touch stopped",
	}))
	s.Run("chat", "-p", "hello").Want(0)
	mentions(t, string(s.Model.Wait("hello", 1).Body), "startup", "on-main")
	if !s.Exists("stopped") {
		t.Error("the Stop hook did not run")
	}
	s.Run("chat", "-p", "my password").Want(1, "no-secrets")
	if len(s.Model.Requests("password")) > 0 {
		t.Error("a blocked prompt reached the model")
	}
}

func TestInASubfolderTheRepositorysSetUpHolds(t *testing.T) {
	s := trustedWith(t, `"permissions": {"deny": ["Read(./api/keys/**)"]}, `+hooks(map[string]string{"PostToolUse": "sh scripts/log.sh"}))
	for name, text := range map[string]string{
		"scripts/log.sh": "touch logged", "CLAUDE.md": "Top words.", "api/keys/k": "marker", "api/db/AGENTS.md": "Folder words.",
		"api/db/a.sql": "", "api/db/b.sql": "", ".claude/rules/sql.md": "---\npaths: '*.sql'\n---\nRule words.",
		"api/web/CLAUDE.md":         "Other words.",
		".claude/workflows/job.mjs": `return [await agent('read', { description: 'd' }), await agent('peek')]`,
	} {
		s.Write(name, text)
	}
	s.Commit()
	s.Model.On("read", scripted.Use("read_file", `{"file_path":"db/a.sql"}`), scripted.Use("read_file", `{"file_path":"db/b.sql"}`),
		scripted.Say("ok"))
	s.Model.On("peek", use("read_file", "file_path", "keys/k")...)

	var run struct{ Result, Warnings []string }
	s.Run("run", "job", "--json", "--workspace", s.Path("api")).Want(3).Decode(&run)
	mentions(t, run.Result[1]+strings.Join(run.Warnings, "\n"), "deny rule", `ignored the option "description"`)
	last := s.Model.Requests("read")[2]
	for words, want := range map[string]int{"Top words.": 1, "Folder words.": 1, "Rule words.": 1, "Other words.": 0} {
		if got := strings.Count(string(last.Body), words); got != want {
			t.Errorf("%q was sent %d times, want %d", words, got, want)
		}
	}
	if last.System != s.Model.Requests("peek")[0].System || !s.Exists("logged") {
		t.Error("the agents' system messages differ, or the hook's script was not found")
	}
}

func TestAnAgentFileTightensItsAgent(t *testing.T) {
	s := site.Parallel(t)
	for name, header := range map[string]string{
		"differ": "tools: Bash(git diff:*)", "planner": "permissionMode: plan", "bare": "tools: []", "brief": "maxTurns: 1",
		"apart": "isolation: worktree",
	} {
		s.Write(".claude/agents/"+name+".md", "---\nname: "+name+"\ndescription: d\n"+header+"\n---\nWork.\n")
		s.Model.On(name, command("touch made-by-"+name)...)
	}
	s.Commit()
	var run struct{ Result []*string }
	s.RunScript(`return parallel(['differ', 'planner', 'bare', 'apart', 'brief'].map((type) => () => agent(type, { agentType: type })))`,
		"--json", "--approval-mode", "yolo").Want(3).Decode(&run)
	for i, want := range []string{"limits it to Bash(git diff:*)", "plan mode", "Your tools: none"} {
		mentions(t, *run.Result[i], want)
	}
	if made := s.Git("status", "--porcelain"); run.Result[4] != nil || strings.Count(made, "made-by-") != 1 || !s.Exists("made-by-brief") {
		t.Errorf("brief gave %v, and the checkout has:\n%s", run.Result[4], made)
	}
}

func TestACommandsInlineCommandsFollowTheRules(t *testing.T) {
	s := site.Parallel(t)
	s.Write("a.txt", "apple")
	s.Write(".claude/commands/git/look.md", "---\nallowed-tools: Bash(touch:*)\n---\nLook at $1: !`cat $0` !`touch made` !`rm a.txt`")
	s.Run("chat", "-p", "/git:look a.txt fruit", "--approval-mode", "yolo").Want(0, "not trusted")
	mentions(t, s.Model.Wait("Look at", 1).Prompt, "Look at fruit: apple [The command `touch made`")
	if s.Exists("made") {
		t.Fatal("a command wrote before trust")
	}
	s.Run("trust", "--yes").Want(0)
	s.Run("chat", "-p", "/git:look a.txt fruit").Want(0, "`rm a.txt` of git:look did not run")
	if !s.Exists("made") || !s.Exists("a.txt") {
		t.Error("want the allowed command to have run, and no other")
	}
}
