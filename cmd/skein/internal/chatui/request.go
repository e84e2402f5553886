package chatui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/markdown"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// armAfter keeps a key that was meant for something else from answering a request unread.
const armAfter = 400 * time.Millisecond

const shortDigest = len(",sha256:") + 8

// request is an approval or a checkpoint that waits for the person.
type request struct {
	*sessionv1.Interaction
	// asker names the agent or the run, if it is not the conversation that asks.
	asker string
	// shown is when it came to the front, or when the person last typed past it.
	shown                    time.Time
	armed, answered, writing bool
	selected                 int
	words                    editor

	drawn      []string
	drawnWidth int
}

// queue says where a request stands among the open ones.
type queue struct {
	position, open int
	// soonest is the earliest deadline of the others; 0 if they have none.
	soonest float64
}

func timeLeft(deadline float64, now time.Time) time.Duration {
	return max(time.UnixMilli(int64(deadline)).Sub(now), 0).Round(time.Second)
}

// press returns the answer once there is one. The last option is always the refusal.
func (r *request) press(key tea.KeyPressMsg, width int) *sessionv1.Outcome {
	last := len(r.Options) - 1
	choose := func(i int, text string) *sessionv1.Outcome {
		return sessionevent.Selected(r.Options[i].OptionId, text)
	}
	switch name := key.String(); {
	case name == "esc" && r.writing && !r.AcceptsText:
		r.writing = false
	case name == "esc":
		return choose(last, "")
	case r.writing && name != "enter":
		r.words.press(key, width)
	case r.writing && (r.words.continueLine() || r.words.empty()):
	case r.AcceptsText:
		return choose(0, r.words.take())
	case r.writing:
		return choose(last, r.words.take())
	case name == "enter":
		return choose(r.selected, "")
	case name == "tab":
		r.writing = r.takesWords()
	case name == "up":
		r.selected = (r.selected + last) % len(r.Options)
	case name == "down":
		r.selected = (r.selected + 1) % len(r.Options)
	default:
		// With ten options or more, a digit may be the start of a number, so it only selects.
		if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(r.Options) {
			if r.selected = n - 1; len(r.Options) < 10 {
				return choose(r.selected, "")
			}
		}
	}
	return nil
}

func (r *request) takesWords() bool {
	return r.Kind != sessionevent.RequestCheckpoint
}

func (r *request) heading(q queue, now time.Time) string {
	text := map[string]string{
		sessionevent.RequestWorkflow:   "Run this workflow?",
		sessionevent.RequestPlan:       "Carry out the plan above?",
		sessionevent.RequestCheckpoint: "Checkpoint",
	}[r.Kind]
	text = progress.Bold(cmp.Or(text, toolLabel(r.Action.Meta.GetToolName())+": allow this?"))
	if r.asker != "" {
		text += progress.Faint(" · " + report.Clip(r.asker, 30))
	}
	if r.Deadline > 0 {
		text += caution(fmt.Sprintf(" · refused in %s", timeLeft(r.Deadline, now)))
	}
	if q.open > 1 {
		text += progress.Faint(fmt.Sprintf(" · %d of %d (←→)", q.position, q.open))
	}
	if q.soonest > 0 && (r.Deadline == 0 || q.soonest < r.Deadline) {
		text += caution(fmt.Sprintf(" · another is refused in %s", timeLeft(q.soonest, now)))
	}
	return caution("? ") + text
}

// body is all that there is to read before answering. It is kept, as a script may be megabytes long.
func (r *request) body(width int) []string {
	if r.drawnWidth == width {
		return r.drawn
	}
	inner, title, detail := width-len(indent), r.Action.Title, sessionevent.Text(r.Action.Content)
	var rows []string
	switch {
	case r.Kind == sessionevent.RequestPlan:
		rows = planRows(r.Action, inner)
	case r.Action.Kind == string(sessionevent.ToolEdit):
		rows = append(wrap(title, inner, plain), diff(detail, inner)...)
	case detail == "", strings.HasSuffix(title, "] "+detail):
		rows = wrap(title, inner, plain)
	case r.Kind == sessionevent.RequestWorkflow, cli.Line(detail) == title:
		rows = wrap(detail, inner, plain)
	default:
		rows = wrap(title+"\n"+detail, inner, plain)
	}
	r.drawn, r.drawnWidth = markdown.Hang(caution("│ "), caution("│ "), rows), width
	return r.drawn
}

func planRows(call *sessionv1.ToolCall, width int) []string {
	rows := append([]string{progress.Bold("Plan")}, markdown.Render(sessionevent.Text(call.Content), width)...)
	for i, step := range call.Meta.GetQwenTodoApproval().GetEntries() {
		if i == 0 {
			rows = append(rows, "", progress.Bold("The steps that you approve"))
		}
		todo := step.Meta.GetQwenTodo()
		text := todo.GetId() + ": " + step.Content
		if len(todo.GetBlockedBy()) > 0 {
			text += " (after " + strings.Join(todo.BlockedBy, ", ") + ")"
		}
		rows = append(rows, hang("☐ ", wrap(text, width-len(indent), plain))...)
	}
	return rows
}

// rows draws the request in at most height rows. The cursor is nil unless words are being written.
func (r *request) rows(width, height int, q queue, now time.Time) (rows []string, cursor *tea.Position) {
	r.shown = cmp.Or(r.shown, now)
	r.armed = now.Sub(r.shown) >= armAfter
	keys := "↑↓ Enter or a number · Esc: " + strings.ToLower(r.Options[len(r.Options)-1].Name)
	controls := r.optionRows(width, max(height*2/3, 1))
	if r.takesWords() {
		keys += " · Tab: refuse and say why"
	}
	if r.writing {
		var at tea.Position
		controls, at = r.words.rows(width, max(height/3, 1))
		if cursor, keys = &at, "Say what to do instead · Enter: send · Esc: back"; r.AcceptsText {
			keys = "Enter: answer · Esc: pause the run"
		}
	}
	if !r.armed {
		keys = ""
	}
	rows = []string{r.heading(q, now)}
	if r.Kind != sessionevent.RequestPlan {
		rows = append(rows, fold(r.body(width), height-len(controls)-2)...)
	}
	if cursor != nil {
		cursor.Y += len(rows)
	}
	return slices.Concat(rows, controls, []string{progress.Faint(indent + keys)}), cursor
}

// optionName saves rows for the card: it gives a rule once, and only the start of its digest.
func (r *request) optionName(i int) string {
	name := cli.Line(r.Options[i].Name)
	if r.Options[i].Kind != "allow_always" || r.Kind == sessionevent.RequestPlan {
		return name
	}
	if rule, ok := strings.CutPrefix(name, "Always allow "); ok && i > 0 && strings.Contains(r.Options[i-1].Name, rule) {
		return "Always allow that, and save the rule in the settings"
	}
	if at := strings.LastIndex(name, ",sha256:"); at >= 0 && r.Kind == sessionevent.RequestWorkflow {
		if digest, rest, _ := strings.Cut(name[at:], ")"); len(digest) > shortDigest {
			return name[:at] + digest[:shortDigest] + "…)" + rest
		}
	}
	return name
}

func (r *request) optionRows(width, height int) (rows []string) {
	end := 0
	for i := range r.Options {
		mark, paint := indent, plain
		if !r.armed {
			paint = progress.Faint
		} else if i == r.selected {
			mark, paint = accent("› "), accent
		}
		number := strconv.Itoa(i+1) + ". "
		name := wrap(r.optionName(i), width-len(indent+number), paint)
		rows = append(rows, markdown.Hang(mark+paint(number), indent+strings.Repeat(" ", len(number)), name)...)
		if i == r.selected {
			end = len(rows)
		}
	}
	first := max(end-height, 0)
	return rows[first:min(first+height, len(rows))]
}
