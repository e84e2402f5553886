package findings

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// The names that scripts give each field, in lower case and without `_` or `-`. The first that has a value counts.
var (
	fileNames     = []string{"file", "path", "filepath", "filename", "location", "loc", "where"}
	lineNames     = []string{"line", "linenumber", "lineno", "startline", "linestart", "lines", "linerange"}
	endLineNames  = []string{"endline", "lineend"}
	severityNames = []string{"severity", "sev", "level", "priority", "risk"}
	titleNames    = []string{"title", "summary", "message", "issue", "problem", "claim", "finding", "name"}
	detailNames   = []string{
		"detail", "details", "description", "desc", "explanation", "body", "message", "problem", "issue",
		"rationale", "reason", "why", "failurescenario", "scenario", "impact", "evidence",
	}
	fixNames      = []string{"fix", "suggestedfix", "suggestion", "recommendation", "remediation"}
	categoryNames = []string{"category", "rule", "ruleid", "kind", "type"}
	statusNames   = []string{"status"}
)

// maxTitleRunes is the length of a title that is cut from the detail.
const maxTitleRunes = 160

// fields are the members of one entry, by their names as the lists above spell them.
type fields map[string]gjson.Result

func readFields(entry gjson.Result) fields {
	all := fields{}
	if !entry.IsObject() {
		return all
	}
	for key, value := range entry.ForEach {
		name := strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(key.String()), "_", ""), "-", "")
		if _, taken := all[name]; !taken {
			all[name] = value
		}
	}
	return all
}

// text gives the first of the named values that is not empty, and is none of those taken already.
func (f fields) text(names []string, taken ...string) string {
	for _, name := range names {
		if text := asText(f[name]); text != "" && !slices.Contains(taken, text) {
			return text
		}
	}
	return ""
}

func asText(value gjson.Result) string {
	if !value.IsArray() {
		return strings.TrimSpace(plaintext.Valid(value.String()))
	}
	var lines []string
	for _, item := range value.Array() {
		lines = append(lines, item.String())
	}
	return strings.TrimSpace(plaintext.Valid(strings.Join(lines, "\n")))
}

func readFinding(entry gjson.Result, run *runnerv1.Run) *runnerv1.Finding {
	f := readFields(entry)
	finding := &runnerv1.Finding{
		SeverityText: f.text(severityNames), Title: f.text(titleNames),
		Fix: f.text(fixNames), Category: f.text(categoryNames), Status: f.text(statusNames),
	}
	finding.Severity = ParseSeverity(finding.SeverityText)
	finding.Detail = f.text(detailNames, finding.Title)
	if finding.Title == "" {
		// With no words under a known name, the entry itself is shown, so that no finding is blank.
		whole := cmp.Or(finding.Detail, asText(entry), "(empty)")
		firstLine, _, _ := strings.Cut(whole, "\n")
		finding.Title, finding.Detail = plaintext.ClipRunes(strings.TrimSpace(firstLine), maxTitleRunes), whole
		if finding.Title == whole {
			finding.Detail = ""
		}
	}
	readPlace(finding, f)
	finding.File = relative(finding.File, run)
	return finding
}

// trailingLines matches the end of "a.go:12", "a.go:12:5", "a.go:12-14" and "a.go#L12-L14".
var trailingLines = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?::|#L)(\d+(?:[-–]L?\d+)?)(?::\d+)?$`) })

// lineRange matches the start of "12", "L12", "lines 12-14" and the two lines of [12, 14].
var lineRange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^\d-]*(\d+)(?:\s*[-–\n]\s*L?(\d+))?`) })

func readPlace(finding *runnerv1.Finding, f fields) {
	for _, name := range fileNames {
		if f[name].IsObject() { // such as location: { path, line }
			inner := readFields(f[name])
			delete(f, name)
			for innerName, value := range inner {
				if asText(f[innerName]) == "" && !value.IsObject() {
					f[innerName] = value
				}
			}
		}
	}
	file, lines := f.text(fileNames), f.text(lineNames)
	if match := trailingLines().FindStringSubmatch(file); match != nil {
		file, lines = strings.TrimSuffix(file, match[0]), cmp.Or(lines, match[1])
	}
	finding.File = file
	if match := lineRange().FindStringSubmatch(lines); match != nil {
		finding.Line = lineNumber(match[1])
		if end := lineNumber(cmp.Or(f.text(endLineNames), match[2])); finding.Line > 0 && end > finding.Line {
			finding.EndLine = end
		}
	}
}

func lineNumber(digits string) int32 {
	number, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0
	}
	return int32(number)
}

// relative undoes the absolute paths that models often give.
func relative(file string, run *runnerv1.Run) string {
	if file == "" || strings.Contains(file, "://") {
		return file
	}
	file = path.Clean(file)
	for _, root := range []string{run.Folder(), run.GetWorkspace()} {
		if inside, ok := fspath.Within(root, file); ok {
			return inside
		}
	}
	return file
}
