package demo

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/agent"
)

// The only fault that the demo can find is a long line. It reports those over suspectWidth, and upholds those over faultWidth.
const (
	suspectWidth = 120
	faultWidth   = 130
)

// work plays an agent of a workflow. It knows the examples' agents by the fields that they must answer with.
func work(request *scripted.Request) scripted.Reply {
	var schemaJSON json.RawMessage
	for _, tool := range request.Tools {
		if tool.Name == "structured_output" {
			schemaJSON = tool.Parameters
		}
	}
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(schemaJSON, &schema) // without a schema no field is asked for
	// Another script may use the same field for something else. Its answer is then sent back, and made up instead.
	fitting := results(request)["structured_output"] == nil
	asks := func(field string) bool { return fitting && schema.Properties[field] != nil }

	switch {
	case asks("findings"):
		return findLongLine(request)
	case asks("real"):
		return measureLine(request, "real")
	case asks("holds"):
		return measureLine(request, "holds")
	case asks("recipe"):
		return planNotes(request)
	case strings.Contains(request.Prompt, recipe) && schemaJSON == nil:
		return writeNote(request)
	case strings.Contains(request.Prompt, recipe) && request.Turn == 0:
		return scripted.Use("run_shell_command", object{"command": "git status --short"})
	case asks("problems") && request.Turn > 0:
		return scripted.Structured(object{"problems": []string{}})
	case request.Turn == 0:
		return scripted.Use("read_file", object{"file_path": "."})
	case schemaJSON == nil:
		return scripted.Say(Notice)
	}
	return madeUp(schemaJSON)
}

// madeUp answers any other script's schema with placeholders.
func madeUp(schemaJSON json.RawMessage) scripted.Reply {
	schema, err := agent.CompileSchema(string(schemaJSON))
	if err != nil {
		return scripted.Say(Notice)
	}
	return scripted.Structured(schema.Example())
}

// listedFile is the first entry of a prompt's list, if it has one.
func listedFile(prompt string) string {
	if match := regexp.MustCompile(`(?m)^- (.+)$`).FindStringSubmatch(prompt); match != nil {
		return match[1]
	}
	return ""
}

// line is a line of a file, as read_file numbers it.
type line struct {
	number int
	text   string
}

func (l line) width() int { return utf8.RuneCountInString(l.text) }

func numbered(result string) (lines []line) {
	for row := range strings.SplitSeq(result, "\n") {
		prefix, text, _ := strings.Cut(row, "\t")
		if number, err := strconv.Atoi(prefix); err == nil {
			lines = append(lines, line{number, text})
		}
	}
	return lines
}

// findLongLine reads the file that the prompt lists, and reports its longest line.
func findLongLine(request *scripted.Request) scripted.Reply {
	file, findings, widest := listedFile(request.Prompt), []object{}, suspectWidth
	if file != "" && request.Turn == 0 {
		return scripted.Use("read_file", object{"file_path": file})
	}
	for _, l := range numbered(request.LastTool) {
		if l.width() > widest {
			widest = l.width()
			findings = []object{{
				"file": file, "line": l.number, "severity": "low", "title": fmt.Sprintf("Demo finding: a line of %d characters", widest),
				"detail": "It is the longest line in the file. The demo model can find nothing else.", "fix": "Wrap the line.",
			}}
		}
	}
	return scripted.Structured(object{"findings": findings})
}

// measureLine reads the line that a finding names, and gives its verdict in field.
func measureLine(request *scripted.Request, field string) scripted.Reply {
	place := regexp.MustCompile(`about (.+?), line (\d+)`).FindStringSubmatch(request.Prompt)
	if place != nil && request.Turn == 0 {
		number, _ := strconv.Atoi(place[2])
		return scripted.Use("read_file", object{"file_path": place[1], "offset": max(number-1, 0), "limit": 1})
	}
	width := 0
	if lines := numbered(request.LastTool); len(lines) > 0 {
		width = lines[0].width()
	}
	reason := fmt.Sprintf("Demo verdict: the line has %d characters, and the demo upholds more than %d.", width, faultWidth)
	return scripted.Structured(object{field: width > faultWidth, "reason": reason})
}

const recipe = "Demo plan: the demo model cannot migrate code, so it only writes a note beside one file of each part."

// globbed takes the paths from glob's result, the shallowest first. Rows with a space are left out, as the tool's remarks have one.
func globbed(result string) (paths []string) {
	for row := range strings.SplitSeq(result, "\n") {
		if row != "" && !strings.Contains(row, " ") {
			paths = append(paths, row)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return paths
}

func planNotes(request *scripted.Request) scripted.Reply {
	if request.Turn == 0 {
		return scripted.Use("glob", object{"pattern": "**/*.{c,go,java,js,md,py,rb,rs,ts}"})
	}
	files, parts := globbed(request.LastTool), []object{}
	for _, file := range files[:min(len(files), 2)] {
		parts = append(parts, object{"name": file, "files": []string{file}})
	}
	return scripted.Structured(object{"recipe": recipe, "parts": parts, "leftOut": "Everything else."})
}

func writeNote(request *scripted.Request) scripted.Reply {
	if file := listedFile(request.Prompt); file != "" && request.Turn == 0 {
		return scripted.Use("write_file", object{"file_path": file + ".demo-note", "content": Notice + "\n"})
	}
	return scripted.Say("Demo report: " + request.LastTool)
}

// inspect finds a file by a pattern, reads it, and says what can be known without understanding it.
func inspect(request *scripted.Request, pattern string) scripted.Reply {
	got := results(request)
	if got["glob"] == nil {
		return scripted.Use("glob", object{"pattern": pattern})
	}
	files := globbed(got["glob"][0])
	if len(files) == 0 {
		return scripted.Say("No file matches " + pattern + ".")
	}
	if got["read_file"] == nil {
		return scripted.Use("read_file", object{"file_path": files[0]})
	}
	lines := numbered(request.LastTool)
	if len(lines) == 0 {
		return scripted.Say(files[0] + ": " + request.LastTool)
	}
	return scripted.Say(fmt.Sprintf("I read %d lines of %s. The first is %.80q.", len(lines), files[0], lines[0].text))
}
