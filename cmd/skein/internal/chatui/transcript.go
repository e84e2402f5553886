package chatui

import (
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/cmd/skein/internal/markdown"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	promptRows  = 12
	treeRows    = 12
	thoughtTail = 400
	maxFolded   = 50
)

// transcript turns events into rows, the same way whether they are live or stored.
type transcript struct {
	width int
	// rows are final, and wait to be printed.
	rows []string
	// folded holds, in full, the latest blocks that were printed short.
	folded [][]string

	message   markdown.Stream
	messageID string
	// speaking is set once the message's first row is final.
	speaking bool
	thought  string
	// waiting is why the model has not answered yet.
	waiting string
	calls   []*call
	runs    map[string]*progress.View
	// shownAttempts keeps a run's last tree from being printed twice.
	shownAttempts       map[string]int32
	todos, printedTodos []*sessionv1.PlanEntry
}

func (t *transcript) inner() int { return t.width - len(indent) }

func (t *transcript) block(rows []string) { t.rows = append(append(t.rows, ""), rows...) }

func (t *transcript) note(text string) { t.block(hang(indent, wrap(text, t.inner(), progress.Faint))) }
func (t *transcript) warn(text string) { t.block(hang(caution("! "), wrap(text, t.inner(), caution))) }
func (t *transcript) fail(text string) { t.block(hang(bad("✗ "), wrap(text, t.inner(), bad))) }

// foldedBlock prints the short form, and keeps the full one for Ctrl-O.
func (t *transcript) foldedBlock(short, full []string) {
	if t.block(short); !slices.Equal(short, full) {
		t.folded = append(t.folded[max(len(t.folded)-maxFolded+1, 0):], full)
	}
}

func (t *transcript) unfold() bool {
	last := len(t.folded) - 1
	if last >= 0 {
		t.block(t.folded[last])
		t.folded = t.folded[:last]
	}
	return last >= 0
}

func (t *transcript) apply(payload sessionevent.Payload) {
	switch payload.(type) {
	case sessionevent.AgentText, sessionevent.AgentThought, sessionevent.CallStarted, sessionevent.TurnEnded:
		t.waiting = ""
	}
	switch p := payload.(type) {
	case sessionevent.ModelWaiting:
		t.waiting = p.Reason
	case sessionevent.UserMessage:
		t.endMessage()
		rows := wrap(p.Text, t.inner(), progress.Bold)
		t.foldedBlock(hang(accent("❯ "), fold(rows, promptRows)), hang(accent("❯ "), rows))
	case sessionevent.AgentText:
		if p.MessageID != t.messageID {
			t.endMessage()
		}
		t.messageID, t.thought = p.MessageID, ""
		t.say(t.message.Write(p.Text, t.inner()))
	case sessionevent.AgentThought:
		t.thought += p.Text
		t.thought = strings.ToValidUTF8(t.thought[max(len(t.thought)-thoughtTail, 0):], "")
	case sessionevent.MessageDiscarded:
		if t.message = (markdown.Stream{}); t.speaking {
			t.note("The answer broke off, and starts again.")
		}
		t.endMessage()
	case sessionevent.TaskNotification:
		t.block(hang(accent("↳ "), fold(wrap(p.Summary, t.inner(), plain), resultRows)))
	case sessionevent.CallStarted:
		t.endMessage()
		t.calls = append(t.calls, &call{begun: p.Call})
	case sessionevent.CallUpdated:
		t.updateCall(p.Call)
	case sessionevent.Plan:
		t.todos = p.Entries
		t.printTodos(func(a, b *sessionv1.PlanEntry) bool { return a.Content == b.Content })
	case sessionevent.RequestOpened:
		t.requestOpened(p.Request)
	case sessionevent.Warning:
		t.endMessage()
		t.warn(p.Text)
	case sessionevent.TurnEnded:
		t.endTurn(p)
	}
}

func (t *transcript) requestOpened(request *sessionv1.Interaction) {
	if c := t.call(request.Action.GetToolCallId()); c != nil && request.TaskId == "" {
		c.title = request.Action.Title
	}
	if request.Kind == sessionevent.RequestPlan {
		t.block(hang(accent("● "), planRows(request.Action, t.inner())))
	}
}

func (t *transcript) endTurn(ended sessionevent.TurnEnded) {
	t.endMessage()
	t.calls = nil
	t.printTodos(func(a, b *sessionv1.PlanEntry) bool { return a.Content == b.Content && a.Status == b.Status })
	if ended.Failure != nil {
		t.fail(ended.Failure.Message)
	} else if ended.Cancelled {
		t.note("Interrupted.")
	}
}

func (t *transcript) say(rows []string) {
	t.rows = append(t.rows, t.spoken(rows)...)
	t.speaking = t.speaking || len(rows) > 0
}

func (t *transcript) spoken(rows []string) []string {
	if t.speaking || len(rows) == 0 {
		return hang(indent, rows)
	}
	return append([]string{""}, hang("● ", rows)...)
}

func (t *transcript) endMessage() {
	t.say(t.message.Close(t.inner()))
	t.speaking, t.thought = false, ""
}

// printTodos prints the list if it differs from the last one printed. In between, the live view shows its progress.
func (t *transcript) printTodos(same func(a, b *sessionv1.PlanEntry) bool) {
	if len(t.todos) > 0 && !slices.EqualFunc(t.todos, t.printedTodos, same) {
		t.printedTodos = t.todos
		t.block(hang(accent("● "), append([]string{progress.Bold("Todos")}, todoRows(t.todos, t.inner())...)))
	}
}

func todoRows(todos []*sessionv1.PlanEntry, width int) (rows []string) {
	for _, todo := range todos {
		mark, paint := "☐ ", plain
		switch todo.Status {
		case "in_progress":
			mark, paint = accent("▸ "), progress.Bold
		case "completed":
			mark, paint = good("✓ "), progress.Faint
		}
		rows = append(rows, hang(mark, wrap(todo.Content, width-len(indent), paint))...)
	}
	return rows
}

func (t *transcript) advanceRun(news runEvents) {
	if t.runs[news.id] == nil {
		t.runs[news.id] = &progress.View{}
	}
	t.runs[news.id].Apply(news.events)
	c := t.callOf(news.id)
	for _, event := range news.events {
		if line := event.GetLog(); line.GetWarning() {
			t.warn(line.Text)
		} else if line != nil && c != nil {
			c.logs = append(c.logs, line)
		}
	}
}

// endRun leaves a run's last tree to the call that waits for it, or else prints it.
func (t *transcript) endRun(id string) {
	view := t.runs[id]
	delete(t.runs, id)
	if view == nil || view.Run.IsLive() || t.shownAttempts[id] == view.Run.Attempt {
		return
	}
	if t.shownAttempts == nil {
		t.shownAttempts = map[string]int32{}
	}
	t.shownAttempts[id] = view.Run.Attempt
	tree := strings.Split(view.Tree(t.inner(), treeRows, time.Now()), "\n")
	if c := t.callOf(id); c != nil {
		c.tree = tree
		return
	}
	t.block(hang(accent("● "), append(tree, progress.Faint("/workflows "+report.Clip(id, t.inner())))))
}
