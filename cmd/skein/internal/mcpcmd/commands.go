// Package mcpcmd serves workflows to other coding agents, as tools of the Model Context Protocol.
package mcpcmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// maxRequestBytes has room for the largest script and args together, escaped.
const maxRequestBytes = 64 << 20

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	policy := &runnerv1.Policy{}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve workflows as MCP tools on stdin and stdout",
		Long: `Serve this project's workflows as MCP tools on stdin and stdout. Callers are
models: tools.workflowsEnabled must be on, the lock and the permission rules
apply, and approvals are asked through elicitation or refused.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if app.Server() != "" {
				return cli.Usagef("skein mcp applies this machine's settings, so it takes no --server or SKEIN_SERVER")
			}
			if err := cli.CheckPolicy(policy); err != nil {
				return err
			}
			ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer release()
			if err := serve(ctx, app, policy); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	cli.AddPolicyFlags(cmd, policy)
	cli.AddReuseFlag(cmd, policy)
	cli.AddExecutorFlag(cmd, policy)
	return []*cobra.Command{cmd}
}

func serve(ctx context.Context, app *cli.App, policy *runnerv1.Policy) error {
	conn, workspace, err := app.Open(ctx, stack.Runner)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &toolbox{
		config: configv1.NewConfigServiceClient(conn), runner: runnerv1.NewRunnerServiceClient(conn),
		workspace: workspace, policy: policy, lifetime: ctx,
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "skein", Version: app.Version}, &mcp.ServerOptions{
		// From this version on a server may ask only between retries of one call, of which clients allow
		// about ten. A run asks at any time and any number of times, so clients fall back to an earlier one.
		SupportedProtocolVersions: slices.DeleteFunc(slices.Clone(mcp.SupportedProtocolVersions()), func(version string) bool {
			return version >= "2026-07-28"
		}),
	})
	if err := t.register(ctx, server); err != nil {
		return err
	}
	return server.Run(ctx, &mcp.StdioTransport{MaxLineLength: maxRequestBytes})
}
