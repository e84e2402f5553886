package chatcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	maxPromptBytes = 4 << 20
	stopTimeout    = 10 * time.Second
	reconnectFor   = time.Minute
	reconnectEvery = 500 * time.Millisecond
)

// readPrompt leaves stdin alone when the flag has the prompt: a caller may hold it open and never write.
func readPrompt(flag string, given bool) (string, error) {
	text := flag
	if !given && term.IsTerminal(int(os.Stdin.Fd())) {
		return "", cli.Usagef("give a prompt with -p, or on stdin")
	}
	if !given || flag == "-" {
		read, err := io.ReadAll(io.LimitReader(os.Stdin, maxPromptBytes+1))
		if err != nil {
			return "", fmt.Errorf("read the prompt: %w", err)
		}
		text = strings.ReplaceAll(strings.TrimPrefix(string(read), "\uFEFF"), "\r\n", "\n")
		if len(read) > maxPromptBytes {
			return "", cli.Usagef("the prompt is over %d MiB; put the material in a file, and name it", maxPromptBytes>>20)
		}
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", cli.Usagef("the prompt is empty")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", cli.Usagef("the prompt is not UTF-8 text")
	}
	return text, nil
}

func headless(cmd *cobra.Command, app *cli.App, c *choices, prompt string) error {
	ctx := cmd.Context()
	workspace, err := app.Workspace()
	if err != nil {
		return err
	}
	conn, err := app.Connect(ctx, stack.Session)
	if err != nil {
		return err
	}
	id, state, err := c.open(ctx, conn, workspace, "non_interactive")
	if err != nil {
		return err
	}
	t := newTally(id, cmd.ErrOrStderr())
	if !app.JSON {
		t.answers = cmd.OutOrStdout()
	}
	for _, warning := range state.Warnings {
		t.warn(warning)
	}

	sessions := sessionv1.NewSessionServiceClient(conn)
	watching, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	sent, err := sessions.Prompt(ctx, &sessionv1.PromptRequest{SessionId: id, Prompt: []*sessionv1.ContentBlock{{Type: "text", Text: prompt}}})
	if err != nil {
		return err
	}
	t.promptID = sent.PromptId
	err = watch(watching, sessions, &sessionv1.WatchEventsRequest{SessionId: id, After: sent.LastEventId}, t.add)

	interrupted := watching.Err() != nil
	release()
	ending, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if interrupted {
		t.Status = "cancelled"
		_, err = sessions.CancelTurn(ending, &sessionv1.CancelTurnRequest{SessionId: id})
	}
	if err == nil {
		err = t.addTasks(ending, sessions, runnerv1.NewRunnerServiceClient(conn))
	}
	if err != nil {
		return err
	}
	if app.JSON {
		if err := cli.PrintJSON(cmd.OutOrStdout(), t.outcome); err != nil {
			return err
		}
	}
	return t.exit()
}

// watch hands over a session's events until apply is done with them. It goes on from the last one when the connection to a server drops.
func watch(ctx context.Context, sessions sessionv1.SessionServiceClient, request *sessionv1.WatchEventsRequest, apply func(*sessionv1.Event) (done bool)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for heard := time.Now(); ; {
		stream, err := sessions.WatchEvents(ctx, request)
		for connected := false; err == nil; connected = true {
			var batch *sessionv1.WatchEventsResponse
			if batch, err = stream.Recv(); connected {
				heard = time.Now()
			}
			for _, event := range batch.GetEvents() {
				if request.After = max(request.After, event.Id); apply(event) {
					return nil
				}
			}
		}
		if status.Code(err) != codes.Unavailable || time.Since(heard) > reconnectFor {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
	}
}
