package chatui

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type (
	frame struct{}
	// callEnded carries what to do, on the screen's goroutine, now that a call to the service has returned.
	callEnded struct{ then func() }
)

// chat is the screen. Only Bubble Tea's goroutine touches it while the program runs.
type chat struct {
	Options
	ctx      context.Context
	sessions sessionv1.SessionServiceClient
	colors   colorprofile.Profile
	height   int

	workspace string
	state     *sessionv1.SessionState
	// wantedMode is a change of mode that is on its way.
	wantedMode string
	commands   []*sessionv1.Command
	tasks      map[string]*sessionv1.Task
	tokens     int64
	// busySince is zero between turns.
	busySince time.Time
	// queued are the prompts whose turns have not begun.
	queued   []string
	requests []*request
	// turnedTo is the request that the person brought to the front, and lastDrawn the one that was there last.
	turnedTo, lastDrawn *request
	// others are the sessions that /resume offers.
	others []*sessionv1.SessionSummary

	log     transcript
	printer progress.Printer
	input   editor
	menu    menu
	// hint replaces the last row until the next key.
	hint string
	// warned is set once the person has been told what quitting would stop.
	warned bool
	view   tea.View

	// outbox holds calls to the service, which go one at a time so that they keep their order.
	outbox           []func() (then func())
	calling, ticking bool
	used, leaving    bool
	after            Next
	failure          error
}

func (c *chat) Init() tea.Cmd {
	c.loadCommands()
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
		c.apply(msg)
	case runEvents:
		if c.log.advanceRun(msg); c.ticking {
			return c, nil
		}
	case runEnded:
		c.log.endRun(msg.id)
	case callEnded:
		c.calling = false
		msg.then()
	case frame:
		c.ticking = false
	case progress.Printed:
		c.printer.Done()
	case tea.WindowSizeMsg:
		c.resize(msg.Width, msg.Height)
	case tea.PasteMsg:
		c.typingInto().paste(msg.Content)
	case tea.KeyPressMsg:
		if msg.String() == "ctrl+z" {
			return c, tea.Suspend
		}
		c.press(msg)
	case ended:
		if !c.leaving {
			c.leaving, c.failure = true, msg.cause
		}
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
	if c.leaving {
		c.log.endMessage()
	}
	c.view = c.draw(time.Now())
	if len(c.log.rows) > 0 {
		c.printer.Add(c.takeRows())
	}
	if c.leaving && c.printer.Idle() {
		return tea.Quit
	}
	commands := []tea.Cmd{c.printer.Flush(c.log.width)}
	if !c.calling && len(c.outbox) > 0 {
		call := c.outbox[0]
		c.calling, c.outbox = true, c.outbox[1:]
		commands = append(commands, func() tea.Msg { return callEnded{call()} })
	}
	if !c.ticking && (c.busy() || len(c.requests)+len(c.tasks)+len(c.log.runs) > 0) {
		c.ticking = true
		commands = append(commands, tea.Tick(progress.FrameEvery/2, func(time.Time) tea.Msg { return frame{} }))
	}
	return tea.Batch(commands...)
}

// ask queues a call to the service. Its error is shown, and then, if given, gets the reply: nil after an error.
func ask[Request, Reply, Option any](
	c *chat, method func(context.Context, Request, ...Option) (*Reply, error), request Request, then func(*Reply),
) {
	c.outbox = append(c.outbox, func() func() {
		reply, err := method(c.ctx, request)
		return func() {
			if err != nil {
				c.log.fail(status.Convert(err).Message())
			}
			if then != nil {
				then(reply)
			}
		}
	})
}

func (c *chat) busy() bool { return !c.busySince.IsZero() || len(c.queued) > 0 }

func (c *chat) apply(payload sessionevent.Payload) {
	c.log.apply(payload)
	switch p := payload.(type) {
	case sessionevent.TurnStarted:
		c.busySince, c.used = time.Now(), true
	case sessionevent.TurnEnded:
		c.busySince = time.Time{}
		c.tokens += model.TotalTokens(p.Usage)
		c.loadCommands()
	case sessionevent.UserMessage:
		c.unqueue(p.Text)
	case sessionevent.RequestOpened:
		c.post(p.Request)
	case sessionevent.RequestResolved:
		c.settle(p)
	case sessionevent.ModeChanged:
		c.state.ApprovalMode = p.Next
		if c.wantedMode == p.Next {
			c.wantedMode = ""
		}
	case sessionevent.ModelChanged:
		c.state.Model = p.Next
	case sessionevent.TaskChanged:
		if p.Task.Status == sessionevent.TaskRunning || p.Task.Status == sessionevent.TaskPausing {
			c.tasks[p.Task.Id] = p.Task
		} else {
			delete(c.tasks, p.Task.Id)
		}
	}
}

// send queues a prompt, or with a leading ! a shell command.
func (c *chat) send(text string) {
	// A change of mode that is on its way goes with the prompt too, so that the prompt fails if the change does.
	prompt := &sessionv1.PromptRequest{SessionId: c.SessionID, ApprovalMode: c.wantedMode}
	line, isShell := strings.CutPrefix(text, "!")
	prompt.Prompt, prompt.Shell = []*sessionv1.ContentBlock{sessionevent.TextBlock(line)}, isShell
	c.queued, c.used, c.warned = append(c.queued, text), true, false
	ask(c, c.sessions.Prompt, prompt, func(sent *sessionv1.PromptResponse) {
		if sent == nil && c.unqueue(text) {
			c.input.restore(text)
		}
	})
}

func (c *chat) unqueue(text string) bool {
	i := slices.Index(c.queued, text)
	if i >= 0 {
		c.queued = slices.Delete(c.queued, i, i+1)
	}
	return i >= 0
}

// interrupt stops the turn. The prompts behind it are dropped too, so they come back to be edited.
func (c *chat) interrupt() {
	for _, text := range slices.Backward(c.queued) {
		c.input.restore(text)
	}
	c.queued = nil
	ask(c, c.sessions.CancelTurn, &sessionv1.CancelTurnRequest{SessionId: c.SessionID}, nil)
}
