// Package doctorcmd holds the command that checks a set-up and says what to fix.
package doctorcmd

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	var modelID string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the model, git and the store",
		Long: "Check the settings, the model's endpoint, a tool call, git and the store, and say what to fix.\n" +
			"It lists all that the project's files say, and whether each is in force.\n" +
			"It makes three small requests to the model, and exits with 1 if a check fails.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if app.Server() != "" {
				return cli.Usagef("doctor checks this machine: run it where the server is, without --server or SKEIN_SERVER")
			}
			var checks []check
			var found []finding
			for c := range examine(cmd.Context(), app, modelID, &found) {
				if err := cmd.Context().Err(); err != nil {
					return err
				}
				if checks = append(checks, c); !app.JSON {
					c.print(cmd.OutOrStdout())
				}
			}
			healthy := !slices.ContainsFunc(checks, func(c check) bool { return c.Status == failed })
			if app.JSON {
				if err := cli.PrintJSON(cmd.OutOrStdout(), map[string]any{"ok": healthy, "checks": checks, "project": found}); err != nil {
					return err
				}
			}
			if !healthy {
				return cli.ExitFailed
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&modelID, "model", "", "check this model or alias instead of the default one")
	return []*cobra.Command{cmd}
}

type check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

const (
	passed  = "ok"
	warned  = "warning"
	failed  = "failed"
	skipped = "skipped"
)

func (c check) print(w io.Writer) {
	const margin = "                    "
	fmt.Fprintf(w, "%-9s%-11s%s\n", c.Status, c.Name, cli.Indent(c.Detail, margin))
	if c.Fix != "" {
		fmt.Fprintf(w, "%s%s\n", margin, cli.Indent(c.Fix, margin))
	}
}
