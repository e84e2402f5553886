package chatui

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type frame struct{}

// chat is the screen: it hands Bubble Tea's messages to its parts, and draws them.
// Only Bubble Tea's goroutine touches it while the program runs.
type chat struct {
	session  *session
	inbox    *inbox
	composer *composer
	keyboard keyboard
	exit     *exit
	log      *transcript

	colors  colorprofile.Profile
	height  int
	printer progress.Printer
	view    tea.View
	ticking bool
}

func newChat(ctx context.Context, options Options) *chat {
	log := &transcript{width: 80, runs: map[string]*progress.View{}}
	s := &session{
		id: options.SessionID, client: sessionv1.NewSessionServiceClient(options.Conn), outbox: &outbox{ctx: ctx, log: log},
		state: &sessionv1.SessionState{}, tasks: map[string]*sessionv1.Task{},
	}
	c := &chat{
		session: s, log: log, inbox: &inbox{log: log}, composer: &composer{session: s},
		exit: &exit{session: s, log: log, onServer: options.OnServer}, colors: colorprofile.Detect(os.Stdout, os.Environ()), height: 24,
	}
	picker := &sessionPicker{session: s, composer: c.composer, exit: c.exit, log: log}
	slash := &commands{session: s, composer: c.composer, exit: c.exit, log: log, picker: picker}
	c.composer.complete = slash.complete
	c.keyboard = keyboard{session: s, inbox: c.inbox, composer: c.composer, commands: slash, exit: c.exit, log: log}
	return c
}

func (c *chat) Init() tea.Cmd {
	c.session.loadCommands(c.composer.retryMenu)
	return c.next()
}

func (c *chat) View() tea.View { return c.view }

func (c *chat) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case sessionevent.AgentText, sessionevent.AgentThought:
		c.log.apply(msg.(sessionevent.Payload))
		if c.ticking && len(c.log.rows) == 0 {
			return c, nil // text comes faster than it is worth drawing
		}
	case sessionevent.Payload:
		c.log.apply(msg)
		c.session.apply(msg)
		c.inbox.apply(msg)
		if _, ended := msg.(sessionevent.TurnEnded); ended {
			c.session.loadCommands(c.composer.retryMenu)
		}
	case runEvents:
		if c.log.advanceRun(msg); c.ticking {
			return c, nil
		}
	case runEnded:
		c.log.endRun(msg.id)
	case callEnded:
		c.session.outbox.ended(msg)
	case frame:
		c.ticking = false
	case progress.Printed:
		c.printer.Done()
	case tea.WindowSizeMsg:
		c.resize(msg.Width, msg.Height)
	case tea.PasteMsg:
		c.keyboard.typingInto().paste(msg.Content)
	case tea.KeyPressMsg:
		if msg.String() == "ctrl+z" {
			return c, tea.Suspend
		}
		c.keyboard.press(msg)
	case ended:
		c.exit.force(msg.cause)
	default:
		return c, nil
	}
	return c, c.next()
}

func (c *chat) resize(width, height int) {
	if width > 0 && height > 0 { // a serial line has no size
		c.log.width, c.height = max(width, minWidth), height
	}
}

// next draws, and starts what is due: printing, a call, the next frame, or the end.
func (c *chat) next() tea.Cmd {
	if c.exit.leaving {
		c.log.endMessage()
	}
	c.view = c.draw(time.Now())
	if len(c.log.rows) > 0 {
		c.printer.Add(c.takeRows())
	}
	if c.exit.leaving && c.printer.Idle() {
		return tea.Quit
	}
	due := []tea.Cmd{c.printer.Flush(c.log.width), c.session.outbox.next()}
	if !c.ticking && (c.session.busy() || len(c.inbox.requests)+len(c.session.tasks)+len(c.log.runs) > 0) {
		c.ticking = true
		due = append(due, tea.Tick(progress.FrameEvery/2, func(time.Time) tea.Msg { return frame{} }))
	}
	return tea.Batch(due...)
}

// draw gives the person's part the rows that it needs, and the work above it what is left.
func (c *chat) draw(now time.Time) tea.View {
	if c.exit.leaving {
		return tea.NewView("")
	}
	width, height := c.log.width, max(c.height-progress.Margin, 1)
	var controls []string
	var cursor *tea.Position
	if r := c.inbox.asking(); r != nil {
		r.asker = cmp.Or(c.session.tasks[r.TaskId].GetLabel(), r.asker)
		controls, cursor = c.inbox.rows(r, width, height-1, now)
	} else {
		controls, cursor = c.composer.rows(width, height)
	}
	rows := append(workView{c.session, c.inbox, c.log}.rows(height-len(controls)-1, now), "")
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

// takeRows leaves out the colours if NO_COLOR or the terminal says so, which Bubble Tea does only for its view.
func (c *chat) takeRows() string {
	var text strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &text, Profile: c.colors}).WriteString(strings.Join(c.log.rows, "\n")) // a builder cannot fail
	c.log.rows = nil
	return text.String()
}
