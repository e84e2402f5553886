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

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	maxPromptBytes = 4 << 20
	stopTimeout    = 10 * time.Second
)

// readPrompt leaves stdin alone when the flag has the prompt: a caller may hold it open and never write.
func readPrompt(flag string, given bool) (string, error) {
	text := flag
	if !given || flag == "-" {
		read, err := io.ReadAll(io.LimitReader(os.Stdin, maxPromptBytes+1))
		if err != nil {
			return "", fmt.Errorf("read the prompt: %w", err)
		}
		text = strings.ReplaceAll(plaintext.Decode(read), "\r\n", "\n")
		if len(read) > maxPromptBytes {
			return "", cli.Usagef("the prompt is over %d MiB; put the material in a file, and name it", maxPromptBytes>>20)
		}
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", cli.Usagef("the prompt is empty")
	case plaintext.Check(text) != nil:
		return "", cli.Usagef("the prompt is not UTF-8 text")
	}
	return text, nil
}

func headless(cmd *cobra.Command, app *cli.App, c *choices, prompt string) error {
	ctx := cmd.Context()
	conn, workspace, err := app.Open(ctx, stack.Session)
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
	blocks := []*sessionv1.ContentBlock{sessionevent.TextBlock(prompt)}
	sent, err := sessions.Prompt(ctx, &sessionv1.PromptRequest{SessionId: id, Prompt: blocks})
	if err != nil {
		return err
	}
	t.promptID = sent.PromptId
	err = sessionevent.Watch(watching, sessions, &sessionv1.WatchEventsRequest{SessionId: id, After: sent.LastEventId}, t.add)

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
