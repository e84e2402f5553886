package runcmd

import (
	"context"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/rpc"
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
	return rpc.WatchRun(ctx, c, id, func(events []*runnerv1.RunEvent) {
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
	screen := &screen{quiet: quiet, width: 80, height: 24, answer: func(answer *runnerv1.AnswerRequestRequest) error {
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
		watched <- rpc.WatchRun(ctx, c, id, func(events []*runnerv1.RunEvent) { program.Send(events) })
		program.Send(watchEnded{})
	}()
	// The run outlives a terminal that fails, so only the watch decides how this ends.
	_, _ = program.Run()
	return <-watched
}
