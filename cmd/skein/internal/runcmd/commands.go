// Package runcmd holds the commands that start, control and show runs.
package runcmd

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/script"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{
		runCommand(app), resumeCommand(app), retryCommand(app), rerunCommand(app),
		runsCommand(app), showCommand(app), reportCommand(app), checkCommand(app),
		diffCommand(app), applyCommand(app), discardCommand(app),
		exportCommand(app), importCommand(app),
		pauseCommand(app), cancelCommand(app), answerCommand(app), removeCommand(app),
	}
}

// client is a command's way to the runner.
type client struct {
	runnerv1.RunnerServiceClient
	app       *cli.App
	workspace string
}

func connect(ctx context.Context, app *cli.App) (*client, error) {
	conn, workspace, err := app.Open(ctx, stack.Runner)
	if err != nil {
		return nil, err
	}
	return &client{runnerv1.NewRunnerServiceClient(conn), app, workspace}, nil
}

// connected adapts a command's body to cobra.
func connected(app *cli.App, body func(ctx context.Context, c *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd.Context(), app)
		if err != nil {
			return err
		}
		return body(cmd.Context(), c, args)
	}
}

// script reads a word from the command line as a file or as a name. Only an extension's name, as in
// `my.ext:audit`, can hold a dot, so the choice never depends on what files exist.
func (c *client) script(word string) (*runnerv1.Script, error) {
	if !strings.Contains(word, "/") && (strings.Contains(word, ":") || !strings.Contains(word, ".")) {
		return &runnerv1.Script{Name: word}, nil
	}
	path, err := filepath.Abs(word)
	if err != nil || c.app.Server() == "" {
		return &runnerv1.Script{Path: path}, err
	}
	// A server reads no file outside its workspaces, and may be on another machine.
	source, err := readText(path, script.MaxSize)
	return &runnerv1.Script{Path: path, Source: &source}, err
}
