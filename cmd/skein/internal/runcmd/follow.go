package runcmd

import (
	"context"
	"os"
	"strings"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/launch"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func canDraw() bool { return cli.IsTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" }

// interactive reports whether a person can be asked.
func interactive() bool { return canDraw() && cli.IsTerminal(os.Stdin) }

// follow shows a run's progress on stderr until it is no longer live. Ctrl-C reaches the caller as SIGINT.
func (c *client) follow(ctx context.Context, id string, quiet bool) error {
	if canDraw() {
		return c.followOnTerminal(ctx, id, quiet)
	}
	var lines progress.Lines
	var out []byte
	return progress.Watch(ctx, c, id, func(events []*runnerv1.RunEvent) {
		if quiet {
			return
		}
		if out = lines.Append(out[:0], events); len(out) > 0 {
			_, _ = os.Stderr.Write(out) // progress that cannot be shown is no reason to stop a run
		}
	})
}

func (c *client) followOnTerminal(ctx context.Context, id string, quiet bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	screen := &screen{quiet: quiet, answer: func(answer *runnerv1.AnswerRequestRequest) error {
		answer.Id, answer.Actor = id, cli.Actor("cli")
		_, err := c.AnswerRequest(ctx, answer)
		return err
	}}
	options := []tea.ProgramOption{tea.WithOutput(os.Stderr), tea.WithoutSignalHandler(), tea.WithFPS(20)}
	if screen.asks = interactive(); !screen.asks {
		options = append(options, tea.WithInput(nil))
	}
	program := tea.NewProgram(screen, options...)

	watched := make(chan error, 1)
	go func() {
		watched <- progress.Watch(ctx, c, id, func(events []*runnerv1.RunEvent) {
			var logs []string
			for _, event := range events {
				if line := event.GetLog(); line != nil && !quiet {
					logs = append(logs, progress.Log(line))
				}
			}
			if len(logs) > 0 {
				program.Send(tea.Println(strings.Join(logs, "\n"))())
			}
			program.Send(events)
		})
		program.Send(watchEnded{})
	}()
	// The run outlives a terminal that fails, so only the watch decides how this ends.
	_, _ = program.Run()
	return <-watched
}

type (
	frame      struct{}
	watchEnded struct{}
)

// screen is the live tree, with the oldest open request under it.
type screen struct {
	quiet, asks bool
	answer      func(*runnerv1.AnswerRequestRequest) error

	view          progress.View
	width, height int
	prompt        *prompt
	answered      string
	stopping      bool
	ended         bool
	drawn         string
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
		return s, nil // drawing reads every call, so it waits for the next frame
	case frame:
		cmd = nextFrame()
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case watchEnded:
		s.ended, cmd = true, tea.Quit
	case tea.PasteMsg:
		s.prompt.paste(msg.Content)
	case tea.KeyPressMsg:
		cmd = s.press(msg)
	case notAnswered:
		s.answered, cmd = "", tea.Println("The answer was not taken: "+cli.Line(status.Convert(msg.cause).Message()))
	}
	s.draw(time.Now())
	return s, cmd
}

type notAnswered struct{ cause error }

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
	}
	answer, echo := s.prompt.press(key)
	if answer == nil {
		if echo == "" {
			return nil
		}
		return tea.Println(echo)
	}
	s.answered = answer.GetRequestId()
	return tea.Sequence(tea.Println(echo), func() tea.Msg {
		if err := s.answer(answer); err != nil && status.Code(err) != codes.NotFound { // else it was answered elsewhere
			return notAnswered{err}
		}
		return nil
	})
}

func (s *screen) draw(now time.Time) {
	width, height := s.width, s.height-2
	if s.width <= 0 || s.height <= 0 { // as on a serial line
		width, height = 80, 22
	}
	s.pickRequest(now)
	footer := ""
	switch {
	case s.ended:
		height = min(height, 16)
	case s.stopping:
		footer = "\n" + progress.Faint("Stopping…")
	case s.prompt != nil:
		footer = "\n\n" + s.prompt.draw(width, height*2/3, len(s.view.Run.GetRequests()), now)
	}
	if s.quiet {
		s.drawn = strings.TrimLeft(footer, "\n")
		return
	}
	s.drawn = s.view.Tree(width, height-strings.Count(footer, "\n"), now) + footer
	if s.ended {
		s.drawn += "\n"
	}
}

// pickRequest keeps the prompt on its request for as long as that is open.
func (s *screen) pickRequest(now time.Time) {
	var next *prompt
	for _, request := range s.view.Run.GetRequests() {
		switch {
		case !s.asks || s.stopping || !launch.Live(s.view.Run) || request.GetId() == s.answered:
		case s.prompt != nil && s.prompt.request.GetId() == request.GetId():
			return
		case next == nil:
			next = &prompt{request: request, shown: now}
		}
	}
	s.prompt = next
}
