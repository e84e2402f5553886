package run_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestFailOn(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("broken", scripted.Fail(400))
	const medium = `{ findings: [{ level: 'Warning', message: 'T' }] }`
	for _, c := range []struct {
		script, flags string
		code          int
		says          string
	}{
		{`return ` + medium, "", 0, ""},
		{`return ` + medium, "--fail-on high", 0, ""},
		{`return ` + medium, "--fail-on MEDIUM", 5, "1 finding of severity medium or worse"},
		{`return ` + medium, "--fail-on low", 5, ""},
		{`return ` + medium, "--fail-on low --dry-run", 0, "does not judge"},
		{`return ` + medium, "--fail-on awful", 2, "critical, high"},
		{`return { findings: [] }`, "--fail-on info", 0, ""},
		{`return 'fine'`, "--fail-on high", 1, `no list at "findings"`},
		{`return { issues: [{ severity: 'high' }] }`, "--fail-on high", 1, "it has findings at: issues"},
		{`return { issues: [{ severity: 'high' }] }`, "--fail-on high --findings issues", 5, ""},
		{`return ` + medium, "--findings isues", 0, `warning: --findings: .*"isues"`},
		{`return { findings: [{ severity: 'spicy', title: 'T' }] }`, "--fail-on critical", 1, `unknown severity "spicy"`},
		{`return { findings: [{ title: 'T' }] }`, "--fail-on critical", 1, "has no severity"},
		{`return { findings: [null] }`, "--fail-on high", 1, "1 null"},
		{`return { findings: [await agent('broken')] }`, "--fail-on high", 3, ""},
		{`await agent('broken'); return ` + medium, "--fail-on low", 5, ""},
		{`await checkpoint('go on?')`, "--fail-on low", 4, ""},
	} {
		s.RunScript(c.script, strings.Fields(c.flags)...).Want(c.code, c.says)
	}
}

func TestARunRemembersWhereItsFindingsAre(t *testing.T) {
	s := site.Parallel(t)
	id := s.RunScript(`return { a: [{ severity: 'high', title: 'First' }], b: [] }`, "--findings", "a").Want(0).RunID()
	s.Run("resume", id, "--fail-on", "high").Want(5)
	s.Run("rerun", id, "--fail-on", "high").Want(5)
	s.Run("report", id, "--fail-on", "high").Want(5, `\*\*First\*\*`)
	s.Run("report", id, "--fail-on", "high", "--findings", "b").Want(0, `No findings`)
	s.Run("report", id, "--findings", "c").Want(1, `no list at "c"`)
	s.Run("report", id, "--format", "pdf").Want(2)
	s.Run("report", id, "--json").Want(0, `"severity": "high"`, `"gaps": \[\]`)
}

func TestFindingsAreATableOnlyOnATerminal(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `return { checked: 7, findings: [
		{ file: 'b.go', severity: 'low', title: 'Mild' },
		{ file: 'a.go', line: 3, severity: 'high', title: 'Grave \x1b[2J', detail: 'Why' }] }`)
	const table = `SEVERITY +WHERE +FINDING\s+high +a.go:3 +Grave .\[2J\s+Why\s+low +b.go +Mild\s+2 findings: 1 high, 1 low\s+checked: 7`
	id := s.StartOnTerminal("run", "main").Wait().Want(0, table).RunID()
	s.StartOnTerminal("show", id).Wait().Want(0, table)
	var piped struct{ Checked int }
	if s.Run("run", "main").Want(0).Decode(&piped); piped.Checked != 7 {
		t.Errorf("piped = %+v, want the result as it is", piped)
	}
}

type sarifResult struct {
	Rule, Level, Text, URI string
	Line                   int
}

// sarif checks a run's report against the standard's schema, and gives its results and whether it claims success.
func sarif(t *testing.T, s *site.Site, id string) (results []sarifResult, successful bool) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(s.NodeProgram("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"))
	site.Must(t, err)
	text := s.Run("report", id, "--format", "sarif").Want(0).Stdout
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	site.Must(t, err)
	site.Must(t, schema.Validate(document))

	var log struct {
		Runs [1]struct {
			Invocations [1]struct{ ExecutionSuccessful bool }
			Results     []struct {
				RuleID, Level string
				Message       struct{ Text string }
				Locations     [1]struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	site.Must(t, json.Unmarshal([]byte(text), &log))
	for _, r := range log.Runs[0].Results {
		at := r.Locations[0].PhysicalLocation
		results = append(results, sarifResult{r.RuleID, r.Level, r.Message.Text, at.ArtifactLocation.URI, at.Region.StartLine})
	}
	return results, log.Runs[0].Invocations[0].ExecutionSuccessful
}

func TestSARIFPlacesFindingsInTheRepository(t *testing.T) {
	s := site.Parallel(t)
	s.Write("app/.keep", "")
	s.Commit()
	script := s.Write("audit.js", `return { findings: [
		{ file: args + '/app/a b#.go', line: 3, severity: 'critical', title: 'See [this](x) {0}', category: 'SQL injection' },
		{ file: '../top.go', line: 0, severity: 'medium', title: 'Ask @octocat', fix: 'Do' },
		{ file: '/etc/passwd', line: 1, severity: 'low', title: 'Outside' },
		{ severity: 'info', title: 'Nowhere' }] }`)
	results, successful := sarif(t, s, s.Run("run", script, "--workspace", "app", "--text", s.Project).Want(0).RunID())
	rule, _, _ := strings.Cut(results[0].Rule, "/")
	want := []sarifResult{
		{rule + "/sql-injection", "error", `See \[this\](x) {{0}}`, "app/a%20b%23.go", 3},
		{rule, "warning", "Ask @\u200boctocat\n\nFix: Do", "top.go", 0},
		{rule, "note", "Outside", ".", 0},
		{rule, "note", "Nowhere", ".", 0},
	}
	if diff := cmp.Diff(want, results); diff != "" || !successful {
		t.Errorf("successful = %v; results (-want +got):\n%s", successful, diff)
	}
}

func TestOnlyAWholeRunIsReportedAsClean(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("broken", scripted.Reply{Status: 400, Text: "no such luck"})
	for script, says := range map[string]string{
		`await agent('fine'); return { findings: [] }`:   "No findings",
		`await agent('broken'); return { findings: [] }`: "(?s)Incomplete.*no such luck",
		`await agent('broken'); return 'all good'`:       "(?s)Incomplete.*no such luck",
		`throw new Error('gave up')`:                     "(?s)Incomplete.*gave up",
		`await checkpoint('go on?')`:                     "(?s)paused.*Incomplete",
		`return 'all good'`:                              "(?s)No list of findings.*all good",
	} {
		id, clean := s.RunScript(script).RunID(), says == "No findings"
		for _, format := range []string{"markdown", "html"} {
			if page := s.Run("report", id, "--format", format).Want(0, says).Stdout; strings.Contains(page, "No findings") != clean {
				t.Errorf("%s as %s:\n%s", script, format, page)
			}
		}
		results, successful := sarif(t, s, id)
		flagged := slices.ContainsFunc(results, func(r sarifResult) bool { return r.Rule == "skein/incomplete" })
		if successful != clean || flagged == clean {
			t.Errorf("%s: successful = %v, with the results %v", script, successful, results)
		}
	}
}

func TestAReportHasChangesAndTranscriptsAsText(t *testing.T) {
	s := site.Parallel(t)
	s.Write("README.md", "hello\n")
	s.Commit()
	const markup = `<img src=//example.com/x> @octocat`
	write := scripted.Use("write_file", map[string]string{"file_path": "new.txt", "content": markup + "\n"})
	s.Model.On("edit", write, scripted.Say("said "+markup))
	id := s.RunScript(`phase(args); log(args);
		await agent('edit', { isolation: 'worktree', label: args });
		await parallel([() => { throw new Error(args) }]);
		return { findings: [{ file: args, severity: args, title: args, detail: args, fix: args, status: args }] }`,
		"--text", markup, "--approval-mode", "auto-edit").Want(3).RunID()

	markdown := s.Run("report", id).Want(0, `ready \| new.txt \| added, \+1 -0`, `Run, all attempts \| 1 \| 200 `).Stdout
	if strings.Contains(markdown, "<img") || strings.Contains(markdown, "@octocat") {
		t.Errorf("the Markdown has markup or a mention:\n%s", markdown)
	}
	s.Run("report", id, "-o", "report.html").Want(0)
	page := s.Read("report.html")
	for _, part := range []string{`<svg`, `href="#call-1"`, `id="call-1"`, `said &lt;img`, `class="added">&#43;&lt;img`, `</html>`} {
		if !strings.Contains(page, part) || strings.Contains(page, "<img") {
			t.Fatalf("the page lacks %s, or has an image:\n%s", part, page)
		}
	}
}
