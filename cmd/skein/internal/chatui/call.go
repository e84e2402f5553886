package chatui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/markdown"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// How many rows a result gets before it is folded.
const (
	resultRows = 4
	editRows   = 14
	// answerRows is for a workflow or a command that the person started, as no model will retell its result.
	answerRows = 200
)

// call is a tool call that has not ended.
type call struct {
	begun         sessionevent.Call
	title, taskID string
	running       bool
	logs          []*runnerv1.LogLine
	// tree is how its run ended.
	tree []string
}

func (t *transcript) call(id string) *call {
	return t.find(func(c *call) bool { return c.begun.ID == id })
}

func (t *transcript) callOf(taskID string) *call {
	return t.find(func(c *call) bool { return c.taskID == taskID })
}

func (t *transcript) find(matches func(*call) bool) *call {
	if i := slices.IndexFunc(t.calls, matches); i >= 0 {
		return t.calls[i]
	}
	return nil
}

func (t *transcript) updateCall(u sessionevent.Call) {
	c := t.call(u.ID)
	if c == nil {
		return // it began before the part of the transcript that is shown
	}
	c.title, c.taskID, c.running = cmp.Or(u.Title, c.title), cmp.Or(u.TaskID, c.taskID), u.Status == sessionevent.CallInProgress
	if !u.Ended() {
		return
	}
	t.calls = slices.DeleteFunc(t.calls, func(other *call) bool { return other == c })
	mark := good("● ")
	switch {
	case u.Refused:
		mark = caution("● ")
	case u.Status == sessionevent.CallFailed:
		mark = bad("● ")
	case c.tool() == "todo_write", c.tool() == "exit_plan_mode":
		return // the list and the plan are shown by themselves
	}
	short, full := c.result(u, t.inner()-len(indent))
	heading := []string{c.heading(t.inner())}
	if c.tree != nil {
		heading = slices.Concat([]string{ansi.Truncate(progress.Bold("Workflow ")+c.tree[0], t.inner(), "…")}, c.tree[1:])
	}
	under := func(rows []string) []string {
		return hang(mark, slices.Concat(heading, hang(progress.Faint("⎿ "), rows)))
	}
	t.foldedBlock(under(short), under(full))
}

func (c *call) tool() string { return c.begun.Tool }

// typed reports whether the person's command made the call.
func (c *call) typed() bool { return strings.HasPrefix(c.begun.ID, sessionevent.CommandCallPrefix) }

func (c *call) heading(width int) string {
	name, title := toolLabel(c.tool()), report.Clip(cmp.Or(c.title, c.begun.Argument("file_path")), width)
	if c.begun.Kind == sessionevent.ToolSwitchMode {
		title = ""
	} else if c.tool() == rules.ToolWorkflow {
		_, title, _ = strings.Cut(cli.Line(c.title), ": ") // what kind it is, and its folder, were on the card
		title = title[strings.LastIndexByte(title, '/')+1:]
	}
	return ansi.Truncate(progress.Bold(name)+" "+title, width, "…")
}

func toolLabel(tool string) string {
	return cmp.Or(map[string]string{
		"read_file": "Read", "write_file": "Write", "edit": "Edit", "glob": "Find", "grep_search": "Search", "run_shell_command": "Run",
		"web_fetch": "Fetch", "agent": "Agent", "skill": "Skill", rules.ToolWorkflow: "Workflow",
		"todo_write": "Todos", "enter_plan_mode": "Plan mode", "exit_plan_mode": "Plan",
	}[tool], cli.Line(tool))
}

func (c *call) result(end sessionevent.Call, width int) (short, full []string) {
	text := end.Result
	onlyLooks := c.begun.Kind == sessionevent.ToolRead || c.begun.Kind == sessionevent.ToolSearch
	changed, isDiff := end.Diff()
	switch {
	case c.taskID != "" && c.tool() == rules.ToolWorkflow:
		return c.runResult(text, width)
	case end.Status == sessionevent.CallFailed && !c.typed():
		full = wrap(text, width, plain)
	case isDiff:
		full = diff(changed.String(), width)
		if changed.Removed == 0 && c.tool() == rules.ToolWrite {
			break // a new file, of which the start is enough
		}
		return fold(full, editRows), full
	case c.typed():
		full = wrap(text, width, plain)
		return fold(full, answerRows), full
	case c.tool() == "enter_plan_mode":
		first, _, _ := strings.Cut(text, ". ") // the rest instructs the model
		return wrap(first, width, progress.Faint), wrap(text, width, progress.Faint)
	case onlyLooks && strings.Contains(strings.TrimSpace(text), "\n"):
		lines := plaintext.Count(strings.Count(strings.TrimSpace(text), "\n")+1, "line")
		return []string{progress.Faint(lines)}, wrap(text, width, progress.Faint)
	default:
		full = wrap(text, width, progress.Faint)
	}
	return fold(full, resultRows), full
}

// runResult folds away the trailer, which is for the model, unless it lists failures.
func (c *call) runResult(text string, width int) (short, full []string) {
	for _, line := range c.logs {
		full = append(full, wrap(progress.Log(line), width, progress.Faint)...)
	}
	full = append(full, wrap(text, width, plain)...)
	at := strings.LastIndex(text, launch.TrailerHeading)
	if at < 0 {
		return fold(wrap(text, width, progress.Faint), resultRows), full
	}
	value, trailer := strings.TrimSpace(text[:at]), text[at:]
	short = wrap(value, width, plain)
	if strings.HasPrefix(value, "#") {
		short = markdown.Render(value, width)
	}
	limit := resultRows
	if c.typed() {
		limit = answerRows
	}
	short = fold(short, limit)
	if _, failures, ok := strings.Cut(trailer, "\nfailures "); ok {
		failures, _, _ = strings.Cut(failures, "\nresume:")
		short = append(short, fold(wrap("failures "+failures, width, caution), editRows)...)
	}
	return append(short, progress.Faint("skein show "+cli.Line(c.taskID))), full
}
