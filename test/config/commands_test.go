package config_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/test/internal/site"
)

func TestConfigShowsAndEdits(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings("{\n  \"theme\": \"dark\" // mine\n}\n")
	s.Run("config", "set", "tools.workflowNameOnly", "true").Want(0)
	s.Run("config", "set", "skein.modelAliases.opus", "gpt-4.1").Want(0)
	s.Run("config", "set", "--scope", "workspace", "tools.workflowNameOnly", "false").Want(0, "not in force: .*only tighten")
	s.Run("config", "add", "--scope", "workspace", "permissions.deny", "Bash(a && b)", "Edit").Want(0)
	s.Run("config", "set", "tools.approvalMode", "paln").Want(1, "use plan, default")
	s.Run("config", "set", "permissions.deny", `["Bash"`).Want(2, "not JSON")

	shown := s.Run("config").Want(0, `tools.workflowNameOnly +user +true`, `permissions.deny +workspace +\["Bash\(a && b\)","Edit"\]`,
		`OPENAI_API_KEY +environment +"\*+"`, `tools.workflowNameOnly = false in .qwen/settings.json: .*User`)
	if all := shown.Stdout + s.Run("config", "--json").Want(0).Stdout; strings.Contains(all, scriptedtest.Key) {
		t.Errorf("the key is shown:\n%s", all)
	}
	s.Run("config", "get", "skein.modelAliases.opus").Want(0, `^gpt-4\.1\n`)
	s.Run("config", "set", "skein.prices.gpt-4.1.input", "2").Want(0, "needs both input and output")
	s.Run("config", "get", "skein.prices.gpt-4.1.input").Want(0, `^2\n`)
	s.Run("config", "unset", "tools.workflowNameOnly").Want(0, "is now false")
	s.Run("__complete", "config", "set", "tools.approvalMode", "a").Want(0, "^auto-edit\n:")
	if text := s.Read(s.Home + "/.qwen/settings.json"); !strings.HasPrefix(text, "{\n  \"theme\": \"dark\", // mine\n") {
		t.Errorf("the file is now:\n%s", text)
	}
}

func TestTheManualNamesEverySetting(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	var config struct{ Settings []struct{ Key string } }
	s.Run("config", "--json").Want(0).Decode(&config)
	manual := s.Read(site.Repo("docs", "settings.md"))
	if len(config.Settings) == 0 {
		t.Fatal("no settings are listed")
	}
	for _, setting := range config.Settings {
		if !strings.Contains(manual, "`"+setting.Key+"`") {
			t.Errorf("docs/settings.md lacks %s", setting.Key)
		}
	}
}

func TestTheStarterScriptRuns(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("split the question", scripted.Structured(`{"parts": ["the first part", "the second part"]}`))
	s.Model.On("from these notes", scripted.Say("the answer"))

	s.Run("new", "triage").Want(0, "Saved .qwen/workflows/triage.js")
	s.Run("new", "triage").Want(1, "--force")
	s.Run("new", "Not Valid").Want(1, "lower-case")
	if !strings.Contains(s.Read(".qwen/workflows/skein.d.ts"), "function agent") {
		t.Error("the types lack agent()")
	}
	s.Run("list").Want(0, `^NAME.*\ntriage +project +[0-9a-f]{16} +Answers [^\n]*\n$`)
	s.Run("check", "triage").Want(0)
	s.Run("run", "triage", "--dry-run").Want(0)
	s.Run("run", "triage", "--json").Want(0).WantResult(`"the answer"`)
}

func TestSaveKeepsTheScriptThatRan(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("once.js", "return 1")
	id := s.Run("run", "once.js").Want(0).RunID()
	s.Write("once.js", "return 2")

	s.Run("save", id, "kept", "--user").Want(0)
	s.Run("run", "kept", "--json").Want(0).WantResult("1")
	s.Save("kept", "return 3")
	s.Run("list").Want(0, `kept +project`, `home/.qwen/workflows/kept.js: shadowed by .qwen/workflows/kept.js`)
	s.Run("save", id, "kept", "--user", "--force").Want(0, "this project has its own kept")
}

func TestResumeNameLeadsToTheFileThatRan(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	want := func(what, id, name string) {
		t.Helper()
		var run struct{ ResumeName string }
		if s.Run("show", id, "--json").Decode(&run); run.ResumeName != name {
			t.Errorf("%s: resumeName = %q; want %q", what, run.ResumeName, name)
		}
	}
	winner := s.Save("job", "return 1")
	for target, name := range map[string]string{
		"job": "job", winner: "job",
		s.Write(".qwen/workflows/lib/job.js", "return 2"):     "",
		s.Write(s.Home+"/.qwen/workflows/job.js", "return 3"): "",
	} {
		want(target, s.Run("run", target).Want(0).RunID(), name)
	}

	s.Save("job", "throw new Error('no')")
	failed := s.Run("run", "job").Want(1).RunID()
	s.Run("show", failed).Want(0, `Resume name:? +job`)
	if err := os.Remove(winner); err != nil {
		t.Fatal(err)
	}
	s.Run("retry", failed).Want(1, "The recorded script runs")
	want("a retry from recorded source, when the name leads to the user's file", failed, "")

	s.Settings(`{"tools": {"workflowsEnabled": true}}`)
	s.Model.On("go", scripted.Use("workflow", `{"script": "return 3"}`), scripted.Say("{tool}"))
	want("an inline script",
		regexp.MustCompile(`wf_[0-9a-f]+`).FindString(s.Run("chat", "-p", "go", "--approval-mode", "yolo").Want(0).Stdout), "")
}

func TestAnExtensionFromInstallToRemoval(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	write := func(result string) {
		s.Write("src/workflows/a.js",
			"export const meta = { name: 'count', description: 'Counts stock', whenToUse: 'For stock' };\nreturn "+result)
	}
	s.Write("src/qwen-extension.json", `{"name": "depot", "version": "1.0.0"}`)
	write("1")

	s.Run("extensions", "install", "src").Want(1, "depot:count: Counts stock", "pass --consent")
	s.Run("extensions").Want(0, "No extension")
	terminal := s.StartOnTerminal("extensions", "install", "src")
	terminal.Await(`\[y/N\]`)
	terminal.Type("y\r")
	terminal.Wait().Want(0, "depot is installed")
	s.Run("list").Want(0, `depot:count +extension`, "When to use: For stock")

	write("2")
	s.Run("extensions", "update", "depot").Want(1, `depot:count \[changed since consent\]`)
	s.Run("run", "depot:count", "--json").Want(0).WantResult("1")
	s.Run("extensions", "update", "depot", "--consent", "--json").Want(0, `"version": "1.0.0"`)
	s.Run("run", "depot:count", "--json").Want(0).WantResult("2")

	s.Run("extensions", "disable", "depot", "--scope", "workspace").Want(0)
	s.Run("run", "depot:count").Want(1, "no workflow named")
	s.Run("__complete", "extensions", "enable", "").Want(0, "^depot")
	s.Run("extensions", "uninstall", "depot").Want(0)
	s.Run("extensions", "list", "--json").Want(0, `"extensions": \[\]`)
}
