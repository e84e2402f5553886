package chatui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	liveTodos = 5
	liveLogs  = 2
)

// draw gives the person's part the rows that it needs, and the work above it what is left.
func (c *chat) draw(now time.Time) tea.View {
	if c.leaving {
		return tea.NewView("")
	}
	width, height := c.log.width, max(c.height-progress.Margin, 1)
	var controls []string
	var cursor *tea.Position
	if r := c.asking(); r != nil {
		r.asker = cmp.Or(c.tasks[r.TaskId].GetLabel(), r.asker)
		if r != c.lastDrawn {
			r.shown = time.Time{} // one that comes to the front again is read anew
		}
		c.lastDrawn = r
		controls, cursor = r.rows(width, height-1, c.queueOf(r), now)
	} else {
		controls, cursor = c.composer(width, height)
	}
	rows := append(c.work(height-len(controls)-1, now), "")
	above := len(rows)
	rows = append(rows, controls...)
	cut := max(len(rows)-height, 0)
	for i, row := range rows {
		rows[i] = ansi.Truncate(row, width, "…")
	}
	view := tea.NewView(strings.Join(rows[cut:], "\n"))
	if cursor != nil {
		view.Cursor = tea.NewCursor(cursor.X, max(cursor.Y+above-cut, 0))
		view.Cursor.Shape = tea.CursorBar
	}
	return view
}

func (c *chat) composer(width, height int) ([]string, *tea.Position) {
	rows, cursor := c.input.rows(width, max(height/2, 1))
	if c.input.empty() && !c.used {
		rows[0] += progress.Faint("Ask anything, or type / for commands")
	}
	rule := progress.Faint(strings.Repeat("─", width-1))
	below := []string{c.footer(width)}
	if len(c.suggestions()) > 0 {
		below = c.menu.rows(width)
	}
	cursor.Y++
	return slices.Concat([]string{rule}, rows, []string{rule}, below), &cursor
}

func (c *chat) footer(width int) string {
	if c.hint != "" && (c.hint != stopping || c.busy()) {
		return indent + caution(c.hint)
	}
	paints := map[string]func(string) string{rules.ModeDefault: progress.Faint, rules.ModeAutoEdit: good, rules.ModeYolo: bad}
	paint := paints[c.state.ApprovalMode]
	if paint == nil {
		paint = accent
	}
	left := indent + paint(c.state.ApprovalMode+" mode") + progress.Faint(" (Shift-Tab) · /help")
	right := report.Clip(cmp.Or(c.state.Model, "no model"), 30)
	if c.tokens > 0 {
		right += " · " + report.Short(c.tokens) + " tokens"
	}
	return left + strings.Repeat(" ", max(width-1-ansi.StringWidth(left+right), 2)) + progress.Faint(right)
}

// work draws what is going on, in at most height rows.
func (c *chat) work(height int, now time.Time) []string {
	status := c.status(now)
	activity := c.activity(height-len(status), now)
	rows := slices.Concat(c.log.spoken(c.log.message.Preview(c.log.inner())), activity, status)
	return rows[max(len(rows)-max(height, 0), 0):]
}

func (c *chat) status(now time.Time) []string {
	if !c.busy() || c.asking() != nil {
		return nil
	}
	doing, elapsed := "Working", now.Sub(cmp.Or(c.busySince, now))
	if c.log.waiting != "" {
		doing = caution("Waiting for the model")
	} else if c.log.thought != "" {
		doing = "Thinking"
	}
	clock := progress.Faint(fmt.Sprintf(" · %s · Esc to stop", elapsed.Truncate(time.Second)))
	rows := []string{"", progress.Spinner(now) + " " + doing + clock}
	if c.log.waiting != "" {
		rows = append(rows, hang(indent, fold(wrap(c.log.waiting, c.log.inner(), caution), resultRows))...)
	} else if c.log.thought != "" {
		thought := wrap(plaintext.OneLine(c.log.thought), c.log.inner(), progress.Faint)
		rows = append(rows, indent+thought[len(thought)-1])
	}
	if open := slices.IndexFunc(c.log.todos, func(todo *sessionv1.PlanEntry) bool { return todo.Status != "completed" }); open >= 0 {
		near := c.log.todos[max(min(open-1, len(c.log.todos)-liveTodos), 0):]
		for _, todo := range near[:min(liveTodos, len(near))] {
			rows = append(rows, indent+todoRows([]*sessionv1.PlanEntry{todo}, 2*c.log.width)[0])
		}
	}
	if !c.busySince.IsZero() {
		for _, text := range c.queued {
			rows = append(rows, progress.Faint("  queued: "+report.Clip(text, c.log.inner())))
		}
	}
	return rows
}

// activity draws the open calls and the agents, and shares the other rows among the runs.
func (c *chat) activity(height int, now time.Time) (rows []string) {
	inner := c.log.inner()
	for _, call := range c.log.calls {
		switch task := c.tasks[call.taskID]; {
		case c.log.runs[call.taskID] != nil, !call.running, call.begun.Kind == sessionevent.ToolSwitchMode:
		case task.GetKind() == sessionevent.TaskAgent:
			rows = append(rows, agentRow(task, now))
		default:
			rows = append(rows, progress.Spinner(now)+" "+call.heading(inner))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.tasks)) {
		if task := c.tasks[id]; task.Kind == sessionevent.TaskAgent && c.log.callOf(id) == nil {
			rows = append(rows, agentRow(task, now))
		}
	}
	share := (height - len(rows) - 1) / max(len(c.log.runs), 1)
	for _, id := range slices.Sorted(maps.Keys(c.log.runs)) {
		var logs []string
		if call := c.log.callOf(id); call != nil && share > 3*liveLogs {
			for _, line := range call.logs[max(len(call.logs)-liveLogs, 0):] {
				logs = append(logs, progress.Faint(report.Clip(progress.Log(line), inner)))
			}
		}
		tree := strings.Split(c.log.runs[id].Tree(inner, min(max(share-len(logs), 1), 2*treeRows), now), "\n")
		rows = append(rows, hang(progress.Spinner(now)+" ", append(tree, logs...))...)
	}
	if len(rows) == 0 {
		return nil
	}
	return append([]string{""}, rows...)
}

func agentRow(task *sessionv1.Task, now time.Time) string {
	notes := " · " + now.Sub(time.UnixMilli(int64(task.StartTime))).Truncate(time.Second).String()
	if task.Waiting != nil {
		notes += " · " + report.Clip(task.GetWaiting(), 80)
	} else if recent := task.RecentActivities; len(recent) > 0 {
		last := recent[len(recent)-1]
		calls := plaintext.Count(task.Stats.GetToolUses(), "tool call")
		notes += fmt.Sprintf(" · %s · %s %s", calls, toolLabel(last.Name), report.Clip(last.Description, 80))
	}
	label := report.Clip(cmp.Or(task.Description, task.Label), 36)
	return progress.Spinner(now) + " " + progress.Bold("Agent") + " " + label + progress.Faint(notes)
}
