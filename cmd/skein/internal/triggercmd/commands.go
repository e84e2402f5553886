// Package triggercmd is `skein triggers`.
package triggercmd

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/runcmd"
	"github.com/skein/skein/cmd/skein/internal/stack"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	list := listCommand(app)
	triggers := &cobra.Command{
		Use:   "triggers",
		Short: "Start workflows on a schedule or from a webhook",
		Long:  "Start saved workflows on a schedule or from a webhook. Triggers fire while `skein serve` serves their project.",
		Args:  cobra.NoArgs,
		RunE:  list.RunE,
	}
	triggers.AddCommand(
		addCommand(app), list, showCommand(app), runCommand(app),
		pauseCommand(app), resumeCommand(app), confirmCommand(app), removeCommand(app),
	)
	return []*cobra.Command{triggers}
}

// client is a command's way to the service.
type client struct {
	triggersv1.TriggerServiceClient
	conn      grpc.ClientConnInterface
	app       *cli.App
	workspace string
}

func connect(ctx context.Context, app *cli.App) (*client, error) {
	conn, workspace, err := app.Open(ctx, stack.Triggers)
	return &client{triggersv1.NewTriggerServiceClient(conn), conn, app, workspace}, err
}

// aboutOne completes a command whose one argument is a trigger's name.
func aboutOne(app *cli.App, cmd *cobra.Command, body func(ctx context.Context, c *client, name string) error) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd.Context(), app)
		if err != nil {
			return err
		}
		return body(cmd.Context(), c, args[0])
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if c, err := connect(cmd.Context(), app); err == nil && len(args) == 0 {
			list, _ := c.ListTriggers(cmd.Context(), &triggersv1.ListTriggersRequest{Workspace: c.workspace}) // then none is offered
			for _, t := range list.GetTriggers() {
				names = append(names, t.GetSpec().GetName())
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func runCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "run NAME", Short: "Fire a trigger now, and follow its run"}
	readArgs, follower := runcmd.AddArgsFlags(cmd), runcmd.NewFollower(app, cmd)
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error {
		args, err := readArgs()
		if err != nil {
			return err
		}
		if err := follower.Check(); err != nil {
			return err
		}
		fired, err := c.RunTrigger(ctx, &triggersv1.RunTriggerRequest{Workspace: c.workspace, Name: name, ArgsJson: args})
		if err != nil {
			return err
		}
		return follower.Follow(cmd, c.conn, fired.GetFiring().GetRun())
	})
}

func pauseCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "pause NAME", Short: "Keep a trigger from firing; its runs go on"}
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error { return c.pause(ctx, name, false) })
}

func resumeCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "resume NAME", Short: "Let a paused trigger fire again, from now on"}
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error { return c.pause(ctx, name, true) })
}

func (c *client) pause(ctx context.Context, name string, resume bool) error {
	done, err := c.PauseTrigger(ctx, &triggersv1.PauseTriggerRequest{Workspace: c.workspace, Name: name, Resume: resume})
	if err != nil {
		return err
	}
	return c.app.Print(done, func(w io.Writer) { c.describeState(w, done.GetTrigger()) })
}

func removeCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "rm NAME", Short: "Remove a trigger; its runs stay"}
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error {
		done, err := c.DeleteTrigger(ctx, &triggersv1.DeleteTriggerRequest{Workspace: c.workspace, Name: name})
		if err != nil {
			return err
		}
		return app.Print(done, func(w io.Writer) { fmt.Fprintf(w, "Removed the trigger %s.\n", cli.Line(name)) })
	})
}
