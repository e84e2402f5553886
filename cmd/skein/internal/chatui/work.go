package chatui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	liveTodos = 5
	liveLogs  = 2
)

// workView draws what is going on: the text that is coming in, the open calls, the agents and the runs.
type workView struct {
	session *session
	inbox   *inbox
	log     *transcript
}

// rows gives at most height rows.
func (w workView) rows(height int, now time.Time) []string {
	status := w.status(now)
	activity := w.activity(height-len(status), now)
	rows := slices.Concat(w.log.spoken(w.log.message.Preview(w.log.inner())), activity, status)
	return rows[max(len(rows)-max(height, 0), 0):]
}

func (w workView) status(now time.Time) []string {
	if !w.session.busy() || w.inbox.asking() != nil {
		return nil
	}
	doing, elapsed := "Working", now.Sub(cmp.Or(w.session.busySince, now))
	if w.log.waiting != "" {
		doing = caution("Waiting for the model")
	} else if w.log.thought != "" {
		doing = "Thinking"
	}
	clock := progress.Faint(fmt.Sprintf(" · %s · Esc to stop", elapsed.Truncate(time.Second)))
	rows := []string{"", progress.Spinner(now) + " " + doing + clock}
	if w.log.waiting != "" {
		rows = append(rows, hang(indent, fold(wrap(w.log.waiting, w.log.inner(), caution), resultRows))...)
	} else if w.log.thought != "" {
		thought := wrap(plaintext.OneLine(w.log.thought), w.log.inner(), progress.Faint)
		rows = append(rows, indent+thought[len(thought)-1])
	}
	if open := slices.IndexFunc(w.log.todos, func(todo *sessionv1.PlanEntry) bool { return todo.Status != "completed" }); open >= 0 {
		near := w.log.todos[max(min(open-1, len(w.log.todos)-liveTodos), 0):]
		for _, todo := range near[:min(liveTodos, len(near))] {
			rows = append(rows, indent+todoRows([]*sessionv1.PlanEntry{todo}, 2*w.log.width)[0])
		}
	}
	if !w.session.busySince.IsZero() {
		for _, text := range w.session.queued {
			rows = append(rows, progress.Faint("  queued: "+report.Clip(text, w.log.inner())))
		}
	}
	return rows
}

// activity draws the open calls and the agents, and shares the other rows among the runs.
func (w workView) activity(height int, now time.Time) (rows []string) {
	inner := w.log.inner()
	for _, call := range w.log.calls {
		switch task := w.session.tasks[call.taskID]; {
		case w.log.runs[call.taskID] != nil, !call.running, call.begun.Kind == sessionevent.ToolSwitchMode:
		case task.GetKind() == sessionevent.TaskAgent:
			rows = append(rows, agentRow(task, now))
		default:
			rows = append(rows, progress.Spinner(now)+" "+call.heading(inner))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.session.tasks)) {
		if task := w.session.tasks[id]; task.Kind == sessionevent.TaskAgent && w.log.callOf(id) == nil {
			rows = append(rows, agentRow(task, now))
		}
	}
	share := (height - len(rows) - 1) / max(len(w.log.runs), 1)
	for _, id := range slices.Sorted(maps.Keys(w.log.runs)) {
		var logs []string
		if call := w.log.callOf(id); call != nil && share > 3*liveLogs {
			for _, line := range call.logs[max(len(call.logs)-liveLogs, 0):] {
				logs = append(logs, progress.Faint(report.Clip(progress.Log(line), inner)))
			}
		}
		tree := strings.Split(w.log.runs[id].Tree(inner, min(max(share-len(logs), 1), 2*treeRows), now), "\n")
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
