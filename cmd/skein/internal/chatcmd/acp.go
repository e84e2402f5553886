package chatcmd

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/acpagent"
	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func acpCommand(app *cli.App) *cobra.Command {
	var policy runnerv1.Policy
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve sessions to an editor, over the Agent Client Protocol",
		Long: `Serve sessions to an editor, over the Agent Client Protocol on stdin and stdout.

The editor starts this command, and names each session's folder. The flags set what new sessions start with.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cli.CheckPolicy(&policy); err != nil {
				return err
			}
			conn, err := app.Connect(cmd.Context(), stack.Session)
			if err != nil {
				return err
			}
			// An editor that quits closes stdout too, and the SIGPIPE of the next write must not skip the clean-up.
			ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer release()
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			options := acpagent.Options{Sessions: sessionv1.NewSessionServiceClient(conn), Policy: &policy, Version: app.Version}
			return acpagent.Serve(ctx, options, os.Stdin, os.Stdout)
		},
	}
	cli.AddPolicyFlags(cmd, &policy)
	return cmd
}
