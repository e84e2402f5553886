package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// These keep a report within the megabyte that GitHub shows of a job's summary.
const (
	maxTextRunes     = 2000
	maxFindingsBytes = 600 << 10
	maxTableBytes    = 80 << 10
	maxResultRunes   = 10_000
)

// Markdown writes the report for a job's summary or a comment.
func (r *Report) Markdown(w io.Writer) error {
	var page document
	page.line("## %s", r.Headline())
	page.line("**%s**", r.Verdict())
	if cause := r.Cause(); cause != "" {
		page.line("Cause: %s", cause)
	}
	page.table("Findings", []string{"Severity", "Where", "Finding"}, findingRows(r.List), maxFindingsBytes)
	if r.List.GetMissing() != "" && r.ResultJSON != "" {
		page.WriteString("### Result\n\n" + markdownText(plaintext.ClipRunes(readable(r.ResultJSON), maxResultRunes)) + "\n\n")
	}

	// These often say what was left out, such as the files past a script's limit.
	var others [][]string
	if r.List.GetMissing() == "" {
		for _, member := range findings.Beside(r.ResultJSON, r.List.GetPath()) {
			others = append(others, cells(member.Name, member.Text))
		}
	}
	page.table("Also in the result", []string{"Name", "Value"}, others, maxTableBytes)

	var failures, warnings [][]string
	for _, failure := range r.Failures() {
		failures = append(failures, cells(failure.Label, failure.Kind, failure.Error))
	}
	page.table("Failures", []string{"Call", "Kind", "Error"}, failures, maxTableBytes)
	if rest := r.UnlistedFailures(); rest > 0 {
		page.line("And %s.", plaintext.Count(rest, "more failure"))
	}
	for _, warning := range r.Run.GetWarnings() {
		warnings = append(warnings, cells(warning))
	}
	page.table("Warnings", []string{"Warning"}, warnings, maxTableBytes)
	r.markdownChanges(&page)

	var spend [][]string
	for _, row := range r.Spend() {
		spend = append(spend, cells(row...))
	}
	page.table("Spend", spend[0], spend[1:], maxTableBytes)
	page.line("%s", strings.TrimSpace(r.Saving()+" "+r.Origin()))
	_, err := io.WriteString(w, strings.TrimSuffix(page.String(), "\n"))
	return err
}

func findingRows(list *findings.List) (rows [][]string) {
	for _, finding := range list.GetFindings() {
		rows = append(rows, append(cells(findings.SeverityWord(finding), findings.Place(finding)), describeFinding(finding)))
	}
	return rows
}

func describeFinding(finding *runnerv1.Finding) string {
	text := "**" + cell(finding.GetTitle()) + "**"
	if status := finding.GetStatus(); status != "" {
		text += " (" + cell(status) + ")"
	}
	if detail := finding.GetDetail(); detail != "" {
		text += "<br>" + cell(detail)
	}
	if fix := finding.GetFix(); fix != "" {
		text += "<br>*Fix:* " + cell(fix)
	}
	return text
}

func (r *Report) markdownChanges(page *document) {
	var rows [][]string
	for _, change := range r.Changes {
		for _, file := range change.GetFiles() {
			edit := fmt.Sprintf("%s, +%d -%d", plaintext.EnumWord(file.GetStatus()), file.GetAdditions(), file.GetDeletions())
			rows = append(rows, cells(change.GetLabel(), plaintext.EnumWord(change.GetState()), file.GetPath(), edit))
		}
	}
	page.table("Changes", []string{"Call", "State", "File", "Change"}, rows, maxTableBytes)
	writers := r.Writers()
	if len(rows) == 0 && (writers != "" || r.ChangesError != "") {
		page.line("### Changes")
	}
	if writers != "" {
		page.line("These calls may have changed files in place: %s", writers)
	}
	if r.ChangesError != "" {
		page.line("The changes in worktrees could not be read: %s", r.ChangesError)
	}
}

type document struct{ strings.Builder }

// line writes a paragraph. Its format is Markdown, and its values are text.
func (d *document) line(format string, values ...string) {
	var escaped []any
	for _, value := range values {
		escaped = append(escaped, cell(value))
	}
	fmt.Fprintf(d, format+"\n\n", escaped...)
}

// table writes a section of cells that are Markdown already, or nothing if there are no rows.
func (d *document) table(title string, head []string, rows [][]string, maxBytes int) {
	if len(rows) == 0 {
		return
	}
	start := d.Len()
	fmt.Fprintf(d, "### %s\n\n| %s |\n|%s\n", title, strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for i, row := range rows {
		if d.Len()-start > maxBytes {
			fmt.Fprintf(d, "\nAnd %s, which the HTML report has.\n", plaintext.Count(len(rows)-i, "more row"))
			break
		}
		d.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	d.WriteString("\n")
}

func cell(text string) string { return markdownText(plaintext.ClipRunes(text, maxTextRunes)) }

func cells(texts ...string) (row []string) {
	for _, text := range texts {
		row = append(row, cell(text))
	}
	return row
}

// readable gives a JSON string as its text, and any other value indented.
func readable(valueJSON string) string {
	var text string
	if strings.HasPrefix(valueJSON, `"`) && json.Unmarshal([]byte(valueJSON), &text) == nil {
		return text
	}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(valueJSON), "", "  ") != nil {
		return valueJSON
	}
	return indented.String()
}
