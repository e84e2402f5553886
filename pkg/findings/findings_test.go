package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/pkg/findings"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	low  = runnerv1.Severity_SEVERITY_LOW
	high = runnerv1.Severity_SEVERITY_HIGH
)

func completed() *runnerv1.Run {
	return &runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_COMPLETED, Workspace: "/srv/app"}
}

func TestTheNamesOfFields(t *testing.T) {
	for entry, want := range map[string]*runnerv1.Finding{
		`{"file":"a.go","line":3,"severity":"high","title":"T","detail":"D","fix":"F","status":"confirmed"}`: {
			File: "a.go", Line: 3, Severity: high, SeverityText: "high", Title: "T", Detail: "D", Fix: "F", Status: "confirmed",
		},
		`{"file_path":"./a.go","Line_Number":"L3","level":"ERROR","message":"T","description":"D","ruleId":"r"}`: {
			File: "a.go", Line: 3, Severity: high, SeverityText: "ERROR", Title: "T", Detail: "D", Category: "r",
		},
		`{"location":"/srv/app/x/a.go:3-5","priority":"[P3]","summary":"T","message":"D"}`: {
			File: "x/a.go", Line: 3, EndLine: 5, Severity: low, SeverityText: "[P3]", Title: "T", Detail: "D",
		},
		`{"location":{"path":"a.go","startLine":3,"endLine":4},"description":"T\nmore"}`: {
			File: "a.go", Line: 3, EndLine: 4, Title: "T", Detail: "T\nmore",
		},
		`{"path":"a.go:3:14","issue":"T","evidence":["x","y"]}`:    {File: "a.go", Line: 3, Title: "T", Detail: "x\ny"},
		`{"file":"/srv/application/a.go","lines":[3,4],"why":"T"}`: {File: "/srv/application/a.go", Line: 3, EndLine: 4, Title: "T"},
		`{"file":null,"line":-1,"severity":7,"title":"T"}`:         {SeverityText: "7", Title: "T"},
		`{"line":99999999999,"severity":"not high","title":"T"}`:   {SeverityText: "not high", Title: "T"},
		`{"other":1}`: {Title: `{"other":1}`},
		`"just text"`: {Title: "just text"},
	} {
		got := findings.Read(completed(), `{"findings":[`+entry+`]}`, "").GetFindings()
		if diff := cmp.Diff([]*runnerv1.Finding{want}, got, protocmp.Transform()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", entry, diff)
		}
	}
}

func TestPaths(t *testing.T) {
	const result = `{"findings":3,"a":{"b":["x"]},"each":[{"l":["y"]},{"l":[["z"]]}],"some":[{"l":["y"]},{}],"#":["w"]}`
	for path, want := range map[string][]string{
		"a.b": {"x"}, ".a.b": {"x"}, "$.a.b[]": {"x"}, "a.*": {"x"}, "each[1].l": {"z"},
		"each[].l": {"y", "z"}, "each.*.l": {"y", "z"}, "#": {"w"},
		"": nil, ".": nil, "a": nil, "some.*.l": nil, "each.#.l": nil, "a.b.c": nil,
	} {
		list := findings.Read(completed(), result, path)
		var titles []string
		for _, finding := range list.GetFindings() {
			titles = append(titles, finding.GetTitle())
		}
		if missing := list.GetMissing() != ""; !slices.Equal(titles, want) || missing != (want == nil) {
			t.Errorf("at %q: %v, want %q", path, list, want)
		}
	}
}

func TestOtherListsAreOffered(t *testing.T) {
	for result, want := range map[string][]string{
		`{"files":["a"],"confirmed":[{"severity":"low"}],"by":[{"issues":[{"level":"p1"}]}]}`: {"confirmed", "by.*.issues"},
		`[{"severity":"low"}]`: {"."},
		`"fine"`:               nil,
		``:                     nil,
	} {
		if got := findings.Read(completed(), result, "").GetOtherPaths(); !slices.Equal(got, want) {
			t.Errorf("%s: other paths = %q, want %q", result, got, want)
		}
	}
}

func TestBesideTheList(t *testing.T) {
	got := findings.Beside(`{"skipped":["a"],"report":{"issues":[],"note":"half"}}`, "report.issues")
	if want := []findings.Member{{Name: "skipped", Text: `["a"]`}, {Name: "report.note", Text: "half"}}; !slices.Equal(got, want) {
		t.Errorf("members = %q, want %q", got, want)
	}
}

func TestOnlyAWholeListReadsAsClean(t *testing.T) {
	partial := completed()
	partial.FailureCount = 2
	for _, c := range []struct {
		run          *runnerv1.Run
		result, want string
	}{
		{completed(), `{"findings":[]}`, "No findings"},
		{completed(), `{"findings":[null]}`, "Incomplete: the list has 1 null, so findings may be missing"},
		{completed(), `{}`, `No list of findings: the result has no list at "findings"`},
		{partial, `{"findings":[]}`, "Incomplete: the run had 2 failures, so findings may be missing"},
		{partial, `{"findings":[{"sev":"nit"},{"sev":"p1"},{},{"sev":"low"}]}`,
			"4 findings: 1 of unknown severity, 1 high, 2 low. Incomplete: the run had 2 failures, so there may be more"},
		{&runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_PAUSED}, ``,
			"No list of findings: the run has no result: its status is paused"},
	} {
		if got := findings.Summary(findings.Read(c.run, c.result, "")); got != c.want {
			t.Errorf("%s: %q, want %q", c.result, got, c.want)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	entry := `{"file":"pkg/a.go","line":12,"severity":"high","title":"A wrong bound","detail":"` + strings.Repeat("word ", 60) + `"},`
	for _, count := range []int{1_000, 10_000} {
		result := `{"findings":[` + strings.TrimSuffix(strings.Repeat(entry, count), ",") + `]}`
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				findings.Read(completed(), result, "")
			}
		})
	}
}
