package configcmd

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func trustCommand(app *cli.App) *cobra.Command {
	var yes, revoke, status bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this folder's files loosen your settings",
		Long: `Until a folder is trusted its files can only tighten: its deny and ask rules and its lock apply, while its
approval mode, allow rules, endpoints, keys, hooks, plugins, MCP servers, caps and .env wait. This shows what they
would change, and records your answer. Trust also covers later changes to those files.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, _ []string) error {
			if revoke {
				return c.revoke(ctx)
			}
			return c.trust(ctx, yes, status)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "trust it without asking")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "stop trusting it")
	cmd.Flags().BoolVar(&status, "status", false, "only show whether it is trusted, and what depends on that")
	cmd.MarkFlagsMutuallyExclusive("yes", "revoke", "status")
	return cmd
}

// revoke reads none of the folder's files, so it works while they are broken.
func (c *client) revoke(ctx context.Context) error {
	if _, err := c.SetTrust(ctx, &configv1.SetTrustRequest{Workspace: c.workspace}); err != nil {
		return err
	}
	return c.print(map[string]any{"workspace": c.workspace, "trusted": false}, func(w io.Writer) {
		row(w, "", c.workspace+" is not trusted. Runs that are under way keep the settings that they started with.")
	})
}

func (c *client) trust(ctx context.Context, yes, onlyShow bool) error {
	got, err := c.GetTrust(ctx, &configv1.GetTrustRequest{Workspace: c.workspace})
	if err != nil {
		return err
	}
	trust := got.Trust
	asks := !trust.Trusted && !onlyShow
	if asks {
		if err := table(os.Stderr, func(w io.Writer) { c.describeChanges(w, trust) }); err != nil {
			return err
		}
		if !yes {
			if err := confirm("Trust this folder, and whatever its files say later?", "--yes"); err != nil {
				return err
			}
		}
		if _, err := c.SetTrust(ctx, &configv1.SetTrustRequest{Workspace: c.workspace, Trusted: true}); err != nil {
			return err
		}
		trust.Trusted, trust.DecidedBy = true, trust.Workspace
	}
	value := map[string]any{
		"workspace": trust.Workspace, "trusted": trust.Trusted, "decidedBy": trust.DecidedBy,
		"changes": each(trust.Changes, func(d *configv1.Dropped) droppedJSON {
			return droppedJSON{Key: d.Key, Value: []byte(d.ValueJson), Source: d.Source}
		}),
	}
	return c.print(value, func(w io.Writer) {
		switch {
		case !trust.Trusted:
			row(w, "", trust.Workspace+" is not trusted.")
		case trust.DecidedBy != trust.Workspace:
			row(w, "", fmt.Sprintf("%s is trusted, as part of %s.", trust.Workspace, trust.DecidedBy))
		default:
			row(w, "", trust.Workspace+" is trusted. `skein trust --revoke` undoes that.")
		}
		if !asks {
			c.describeChanges(w, trust)
		}
	})
}

// describeChanges clips nothing: what is left out could be what matters.
func (c *client) describeChanges(w io.Writer, trust *configv1.Trust) {
	if len(trust.Changes) == 0 {
		fmt.Fprintln(w, "Nothing in its files depends on trust at present.")
		return
	}
	row(w, "", "With trust, these apply in "+trust.Workspace+":")
	source := ""
	for _, change := range trust.Changes {
		if change.Source != source {
			source = change.Source
			row(w, "  ", c.shown(source))
		}
		row(w, "    ", assignment(change))
	}
}
