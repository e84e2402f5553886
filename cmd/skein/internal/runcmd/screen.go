package runcmd

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// finalHeight keeps the tree that stays on the screen short enough to leave room for the result.
const finalHeight = 14

type (
	frame       struct{}
	watchEnded  struct{}
	notAnswered struct{ cause error }
)

// screen is the live tree, with the log above it and the open requests under it.
type screen struct {
	quiet, asks bool
	answer      func(*runnerv1.AnswerRequestRequest) error

	view          progress.View
	printer       progress.Printer
	width, height int
	// open has a prompt for each open request, the oldest first, and prompt is the one in front.
	open   []*prompt
	prompt *prompt
	// answered is the request whose answer is on its way.
	answered        string
	stopping, ended bool
	drawn           string
}

func nextFrame() tea.Cmd {
	return tea.Tick(progress.FrameEvery, func(time.Time) tea.Msg { return frame{} })
}

func (s *screen) Init() tea.Cmd { return nextFrame() }

func (s *screen) View() tea.View { return tea.NewView(s.drawn) }

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case []*runnerv1.RunEvent:
		s.view.Apply(msg)
		for _, event := range msg {
			if line := event.GetLog(); line != nil && !s.quiet {
				s.printer.Add(progress.Log(line))
			}
		}
		return s, nil // drawing reads every call, so it waits for the next frame
	case frame:
		cmd = nextFrame()
	case progress.Printed:
		s.printer.Done()
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 { // a serial line has no size
			s.width, s.height = msg.Width, msg.Height
		}
	case watchEnded:
		s.ended = true
	case tea.PasteMsg:
		s.prompt.paste(msg.Content)
	case tea.KeyPressMsg:
		cmd = s.press(msg)
	case notAnswered:
		s.answered = ""
		s.printer.Add("The answer was not taken: " + cli.Line(status.Convert(msg.cause).Message()))
	default:
		return s, nil
	}
	s.draw(time.Now())
	if s.ended && s.printer.Idle() {
		return s, tea.Quit
	}
	return s, tea.Batch(cmd, s.printer.Flush(s.width))
}

func (s *screen) press(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "ctrl+c":
		if s.stopping {
			return tea.Quit // gives the terminal back, where a further Ctrl-C kills the process
		}
		s.stopping = true
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // a process may always signal itself
		return nil
	case "ctrl+z":
		return tea.Suspend
	case "left":
		s.turn(-1)
		return nil
	case "right":
		s.turn(1)
		return nil
	case "ctrl+o":
		if s.prompt != nil {
			s.printer.Add(s.prompt.body())
		}
		return nil
	}
	answer := s.prompt.press(key)
	if answer == nil {
		return nil
	}
	s.answered = answer.GetRequestId()
	return func() tea.Msg {
		if err := s.answer(answer); err != nil && status.Code(err) != codes.NotFound { // else it was answered elsewhere
			return notAnswered{err}
		}
		return nil
	}
}

func (s *screen) draw(now time.Time) {
	s.pickRequest(now)
	height, footer := s.height-progress.Margin, ""
	switch {
	case s.ended:
		height, footer = min(height, finalHeight), "\n"
	case s.stopping:
		footer = "\n" + progress.Faint("Stopping…")
	case s.prompt != nil:
		footer = "\n\n" + s.prompt.draw(s.width, height*2/3, s.open, now)
	}
	if s.quiet {
		s.drawn = strings.TrimLeft(footer, "\n")
		return
	}
	s.drawn = s.view.Tree(s.width, height-strings.Count(footer, "\n"), now) + footer
}

// pickRequest keeps the prompt on its request for as long as that is open, and then turns to the oldest.
func (s *screen) pickRequest(now time.Time) {
	known := map[string]*prompt{}
	for _, p := range s.open {
		known[p.request.GetId()] = p
	}
	s.open = nil
	for _, request := range s.view.Run.GetRequests() {
		if s.asks && !s.stopping && s.view.Run.IsLive() && request.GetId() != s.answered {
			s.open = append(s.open, cmp.Or(known[request.GetId()], &prompt{request: request}))
		}
	}
	switch {
	case len(s.open) == 0:
		s.prompt = nil
	case !slices.Contains(s.open, s.prompt):
		s.show(s.open[0], now)
	}
}

// turn brings the next request to the front, or with -1 the one before.
func (s *screen) turn(step int) {
	if len(s.open) > 1 {
		s.show(s.open[(slices.Index(s.open, s.prompt)+step+len(s.open))%len(s.open)], time.Now())
	}
}

func (s *screen) show(p *prompt, now time.Time) {
	s.prompt, p.shown, p.armed = p, now, false
}
