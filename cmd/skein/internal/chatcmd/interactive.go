package chatcmd

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/chatui"
	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/demo"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/stack"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func interactive(ctx context.Context, app *cli.App, c *choices) error {
	if app.JSON || !cli.IsTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		return cli.Usagef("a conversation needs a terminal to draw on; for a pipe or --json, give a prompt with -p, or on stdin")
	}
	conn, workspace, err := app.Open(ctx, stack.Session)
	if err != nil {
		return err
	}
	for {
		id, _, err := c.open(ctx, conn, workspace, "interactive")
		if err != nil {
			return err
		}
		next, err := chatui.Run(ctx, chatui.Options{
			Conn: conn, SessionID: id, Version: app.Version, Created: c.resume == "" && !c.latest, OnServer: app.Server() != "",
		})
		if err != nil || !next.Again {
			return err
		}
		c.resume, c.latest = next.SessionID, false
	}
}

// useDemo lets the examples start unasked if no one is there to approve them.
func useDemo(cmd *cobra.Command, app *cli.App, policy *runnerv1.Policy, attended bool) error {
	if app.Server() != "" {
		return cli.Usagef("--demo does not work with a server; start that with `skein serve --demo`")
	}
	if used, err := demo.UseIfNoModel(cmd.Context(), app); !used {
		return err
	}
	home, err := app.Home()
	if err != nil {
		return err
	}
	userSettings, err := demo.WriteSettings(home)
	if err != nil {
		return err
	}
	app.Environ = append(app.Environ, userSettings)
	if !attended {
		allow, err := demo.ExampleRules()
		if err != nil {
			return err
		}
		policy.Allow = append(policy.Allow, allow...)
	}
	notice := progress.Wrap(demo.Notice+"\nTry /audit, or ask: "+demo.PlanPrompt+"\n", 80)
	fmt.Fprintln(cmd.ErrOrStderr(), strings.Join(notice, "\n"))
	return nil
}
