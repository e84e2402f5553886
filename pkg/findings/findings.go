// Package findings reads the list of findings in a script's result, for every interface that shows or judges one.
package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// DefaultPath is where a result has its findings unless someone says otherwise.
const DefaultPath = "findings"

// List is a result's findings, or why it has none.
type List = runnerv1.GetFindingsResponse

// Read takes the list at path from a run's result. An empty path is the run's own choice, or else DefaultPath.
func Read(run *runnerv1.Run, resultJSON, path string) *List {
	list := &List{Path: cmp.Or(path, run.GetFindingsPath(), DefaultPath)}
	if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		list.Missing = fmt.Sprintf("the run has no result: its status is %s", plaintext.EnumWord(run.GetStatus()))
		return list
	}
	if failures := run.GetFailureCount(); failures > 0 {
		list.Gaps = append(list.Gaps, "the run had "+plaintext.Count(failures, "failure"))
	}

	result := gjson.Parse(resultJSON)
	lists, found := follow(result, splitPath(list.Path))
	if !found {
		list.Missing, list.OtherPaths = "the result has no list at "+plaintext.Quote(list.Path), listsIn(result)
		return list
	}
	empty := 0
	eachEntry(lists, func(entry gjson.Result) {
		if entry.Type == gjson.Null {
			empty++
			return
		}
		list.Findings = append(list.Findings, readFinding(entry, run))
	})
	if empty > 0 {
		list.Gaps = append(list.Gaps, "the list has "+plaintext.Count(empty, "null"))
	}
	slices.SortStableFunc(list.Findings, func(a, b *runnerv1.Finding) int { return cmp.Compare(urgency(b), urgency(a)) })
	return list
}

// eachEntry flattens lists of lists, which parallel() makes.
func eachEntry(values []gjson.Result, visit func(gjson.Result)) {
	for _, value := range values {
		if value.IsArray() {
			eachEntry(value.Array(), visit)
		} else {
			visit(value)
		}
	}
}

// urgency puts an unknown severity first, since it could be any.
func urgency(finding *runnerv1.Finding) runnerv1.Severity {
	return cmp.Or(finding.GetSeverity(), runnerv1.Severity_SEVERITY_CRITICAL+1)
}

// Place is a finding's file and lines, such as "db.go:12-14".
func Place(finding *runnerv1.Finding) string {
	switch line, end := finding.GetLine(), finding.GetEndLine(); {
	case line == 0:
		return finding.GetFile()
	case finding.GetFile() == "":
		return fmt.Sprint("line ", line)
	case end > line:
		return fmt.Sprintf("%s:%d-%d", finding.GetFile(), line, end)
	default:
		return fmt.Sprintf("%s:%d", finding.GetFile(), line)
	}
}

// Summary counts a list in words, such as "3 findings: 1 high, 2 low". It never calls a list with gaps clean.
func Summary(list *List) string {
	if list.GetMissing() != "" {
		return "No list of findings: " + list.GetMissing()
	}
	counts := map[runnerv1.Severity]int{}
	var order []runnerv1.Severity
	for _, finding := range list.GetFindings() {
		if counts[finding.GetSeverity()]++; counts[finding.GetSeverity()] == 1 {
			order = append(order, finding.GetSeverity())
		}
	}
	var parts []string
	for _, severity := range order {
		parts = append(parts, fmt.Sprint(counts[severity], " ", cmp.Or(plaintext.EnumWord(severity), "of unknown severity")))
	}
	counted := plaintext.Count(len(list.GetFindings()), "finding") + ": " + strings.Join(parts, ", ")
	switch gaps := strings.Join(list.GetGaps(), ", and "); {
	case gaps == "" && len(parts) == 0:
		return "No findings"
	case gaps == "":
		return counted
	case len(parts) == 0:
		return "Incomplete: " + gaps + ", so findings may be missing"
	default:
		return counted + ". Incomplete: " + gaps + ", so there may be more"
	}
}
