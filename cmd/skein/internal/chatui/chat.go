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
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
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
	c := newChat(ctx, options)
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		c.resize(width, height)
	}
	cursor, err := c.catchUp(ctx, options.Version)
	if err != nil {
		return Next{}, err
	}

	program := tea.NewProgram(c, tea.WithoutSignalHandler(), tea.WithFPS(30))
	context.AfterFunc(ctx, func() { program.Send(ended{cli.ExitInterrupted}) })
	go func() {
		runner := runnerv1.NewRunnerServiceClient(options.Conn)
		f := &follower{ctx: ctx, runner: runner, send: program.Send, watched: map[string]chan struct{}{}}
		if err := f.follow(c.session.client, options.SessionID, cursor); ctx.Err() == nil {
			program.Send(ended{err})
		}
	}()
	_, err = program.Run()
	return c.exit.next, cmp.Or(c.exit.failure, err, leave(ctx, c.session, options.Created))
}

// catchUp prints the heading and the end of the transcript, before there is a view to print around.
func (c *chat) catchUp(ctx context.Context, version string) (cursor uint32, err error) {
	page, err := c.session.client.GetTranscript(ctx, &sessionv1.GetTranscriptRequest{SessionId: c.session.id, Backward: true})
	if err != nil {
		return 0, err
	}
	now, err := c.session.client.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: c.session.id})
	if err != nil {
		return 0, err
	}
	if c.session.state, c.session.workspace = now.State, now.WorkspaceCwd; c.session.state.ParentSessionId != nil {
		return 0, errors.New("this is a subagent's transcript, which is read-only")
	}
	c.log.rows = []string{progress.Bold("Skein") + progress.Faint(" "+version+" · "+cli.Line(now.WorkspaceCwd))}
	if page.HasMore {
		c.log.note("Earlier messages are not shown.")
	}
	for _, event := range page.Events {
		payload := sessionevent.Decode(event)
		c.log.apply(payload)
		if prompt, ok := payload.(sessionevent.UserMessage); ok {
			c.composer.input.remember(prompt.Text)
		}
		cursor, c.session.used = event.Id, true
	}
	for _, warning := range c.session.state.Warnings {
		c.log.warn(warning)
	}
	if now.HasActivePrompt {
		c.session.busySince = time.Now()
	}
	for _, request := range now.PendingInteractions {
		c.inbox.post(request)
	}
	fmt.Println(c.takeRows())
	return cursor, nil
}

// leave stops the turn that no one watches now, and says how to come back.
func leave(ctx context.Context, s *session, created bool) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if created && !s.used {
		_, err = s.client.DeleteSession(ctx, &sessionv1.DeleteSessionRequest{SessionId: s.id})
		return err
	}
	if s.busy() {
		_, err = s.client.CancelTurn(ctx, &sessionv1.CancelTurnRequest{SessionId: s.id})
	}
	fmt.Printf("To go on: skein chat --resume %s\n", s.id)
	return err
}
