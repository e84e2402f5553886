// Package chatui is a session on a terminal. What is final goes into the terminal's own
// scrollback, and only what can still change is drawn again.
package chatui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"
	"google.golang.org/grpc"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	stopTimeout = 10 * time.Second
	minWidth    = 20
)

// Options say which session to show.
type Options struct {
	Conn      grpc.ClientConnInterface
	SessionID string
	Version   string
	// Created means that the session is new, and so is deleted if it is never used.
	Created bool
	// OnServer means that background work outlives this process.
	OnServer bool
}

// Next is what the person wants after a conversation.
type Next struct {
	// Again asks for another: the session with this id, or with none a new one.
	Again     bool
	SessionID string
}

// Run holds a conversation until the person leaves, or asks for another.
func Run(ctx context.Context, options Options) (Next, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c := &chat{
		Options: options, ctx: ctx, sessions: sessionv1.NewSessionServiceClient(options.Conn), height: 24,
		colors: colorprofile.Detect(os.Stdout, os.Environ()), tasks: map[string]*sessionv1.Task{},
	}
	c.log.width, c.log.runs = 80, map[string]*progress.View{}
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		c.resize(width, height)
	}
	cursor, err := c.catchUp()
	if err != nil {
		return Next{}, err
	}

	program := tea.NewProgram(c, tea.WithoutSignalHandler(), tea.WithFPS(30))
	context.AfterFunc(ctx, func() { program.Send(ended{cli.ExitInterrupted}) })
	go func() {
		runner := runnerv1.NewRunnerServiceClient(options.Conn)
		f := &follower{ctx: ctx, runner: runner, send: program.Send, watched: map[string]chan struct{}{}}
		if err := f.follow(c.sessions, options.SessionID, cursor); ctx.Err() == nil {
			program.Send(ended{err})
		}
	}()
	_, err = program.Run()
	return c.after, cmp.Or(c.failure, err, c.leave())
}

// catchUp prints the heading and the end of the transcript, before there is a view to print around.
func (c *chat) catchUp() (cursor uint32, err error) {
	page, err := c.sessions.GetTranscript(c.ctx, &sessionv1.GetTranscriptRequest{SessionId: c.SessionID, Backward: true})
	if err != nil {
		return 0, err
	}
	now, err := c.sessions.GetStatus(c.ctx, &sessionv1.GetStatusRequest{SessionId: c.SessionID})
	if err != nil {
		return 0, err
	}
	if c.state, c.workspace = now.State, now.WorkspaceCwd; c.state.ParentSessionId != nil {
		return 0, errors.New("this is a subagent's transcript, which is read-only")
	}
	c.log.rows = []string{progress.Bold("Skein") + progress.Faint(" "+c.Version+" · "+cli.Line(now.WorkspaceCwd))}
	if page.HasMore {
		c.log.note("Earlier messages are not shown.")
	}
	for _, event := range page.Events {
		payload := sessionevent.Decode(event)
		c.log.apply(payload)
		if prompt, ok := payload.(sessionevent.UserMessage); ok {
			c.input.remember(prompt.Text)
		}
		cursor, c.used = event.Id, true
	}
	for _, warning := range c.state.Warnings {
		c.log.warn(warning)
	}
	if now.HasActivePrompt {
		c.busySince = time.Now()
	}
	for _, request := range now.PendingInteractions {
		c.post(request)
	}
	fmt.Println(c.takeRows())
	return cursor, nil
}

// takeRows leaves out the colours if NO_COLOR or the terminal says so, which Bubble Tea does only for its view.
func (c *chat) takeRows() string {
	var text strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &text, Profile: c.colors}).WriteString(strings.Join(c.log.rows, "\n")) // a builder cannot fail
	c.log.rows = nil
	return text.String()
}

// leave stops the turn that no one watches now, and says how to come back.
func (c *chat) leave() (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), stopTimeout)
	defer cancel()
	if c.Created && !c.used {
		_, err = c.sessions.DeleteSession(ctx, &sessionv1.DeleteSessionRequest{SessionId: c.SessionID})
		return err
	}
	if c.busy() {
		_, err = c.sessions.CancelTurn(ctx, &sessionv1.CancelTurnRequest{SessionId: c.SessionID})
	}
	fmt.Printf("To go on: skein chat --resume %s\n", c.SessionID)
	return err
}
