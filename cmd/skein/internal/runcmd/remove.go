package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/expiry"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func removeCommand(app *cli.App) *cobra.Command {
	var olderThan string
	var all, dryRun, setAside bool
	var filter expiry.Filter
	cmd := &cobra.Command{
		Use:               "rm [id...]",
		Short:             "Delete runs with their journals",
		Long:              "Delete runs with their journals. A worktree that holds an agent's changes stays.",
		Example:           "  skein rm --older-than 30d --dry-run",
		ValidArgsFunction: completeRuns(app, -1, ended),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if (len(ids) == 0) == (olderThan == "") {
				return cli.Usagef("give either run ids or --older-than")
			}
			if olderThan != "" {
				age, ok := cli.ParseAge(olderThan)
				if !ok {
					return cli.Usagef("--older-than takes an age such as 90m, 12h or 30d, not %q", olderThan)
				}
				filter.Before = time.Now().Add(-age)
			}
			if setAside && olderThan != "" && !all {
				return cli.Usagef("files that were set aside are not kept by project: add --all, or give ids")
			}
			if setAside {
				return removeSetAside(app, ids, filter.Before, dryRun)
			}
			return connected(app, func(ctx context.Context, c *client, ids []string) (err error) {
				var spared []expiry.Spared
				if olderThan != "" {
					if !all {
						filter.Workspace = c.workspace
					}
					if ids, spared, err = expiry.OldRuns(ctx, c, filter); err != nil {
						return err
					}
				}
				if dryRun {
					return c.previewRemoval(ctx, ids, spared)
				}
				return c.remove(ctx, ids, spared)
			})(cmd, ids)
		},
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "",
		"delete this project's runs that stopped more than this `age` ago, such as 12h or 30d")
	cmd.Flags().BoolVar(&all, "all", false, "with --older-than: in every project")
	cmd.Flags().BoolVar(&filter.Paused, "paused", false, "with --older-than: paused runs too")
	cmd.Flags().BoolVar(&filter.Unapplied, "unapplied", false, "with --older-than: runs whose changes were not applied too")
	cmd.Flags().BoolVar(&setAside, "set-aside", false, "delete the files that were set aside from their worktrees, instead of the runs")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say which runs would be deleted")
	return cmd
}

func (c *client) previewRemoval(ctx context.Context, ids []string, spared []expiry.Spared) error {
	var lines []string
	for _, id := range ids {
		found, err := c.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: id})
		if err != nil {
			return err
		}
		lines = append(lines, "  "+id+"  "+cli.Line(found.GetRun().GetName())+"\n")
	}
	preview := map[string]any{"wouldRemove": append([]string{}, ids...), "spared": append([]expiry.Spared{}, spared...)}
	return c.app.Print(preview, func(w io.Writer) {
		fmt.Fprintf(w, "Would remove %s.\n%s", plaintext.Count(len(ids), "run"), strings.Join(lines, ""))
		describeSpared(w, spared)
	})
}

func describeSpared(w io.Writer, spared []expiry.Spared) {
	why := map[string]string{"paused": "is paused", "unapplied": "has changes that were not applied"}
	for _, run := range spared {
		fmt.Fprintf(w, "%s stays, as it %s; --%s removes it too.\n", run.ID, why[run.Reason], run.Reason)
	}
}

// remove deletes what it can, and then reports the rest.
func (c *client) remove(ctx context.Context, ids []string, spared []expiry.Spared) error {
	done := struct {
		Removed       []string          `json:"removed"`
		KeptWorktrees []report.Worktree `json:"keptWorktrees"`
		SetAside      []string          `json:"setAside,omitempty"`
		Spared        []expiry.Spared   `json:"spared,omitempty"`
		Warning       string            `json:"warning,omitempty"`
	}{Removed: []string{}, Spared: spared, KeptWorktrees: []report.Worktree{}}
	var refusals []error
	for _, id := range ids {
		deleted, err := c.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: id})
		if err != nil {
			refusals = append(refusals, errors.New(status.Convert(err).Message()))
			continue
		}
		// Each removal also finishes what an earlier one could not, so only the last warning holds.
		done.Removed, done.Warning = append(done.Removed, id), deleted.GetWarning()
		if folder := deleted.GetSetAside(); folder != "" {
			done.SetAside = append(done.SetAside, folder)
		}
		for _, tree := range deleted.GetKeptWorktrees() {
			done.KeptWorktrees = append(done.KeptWorktrees, report.Worktree{Path: tree.GetPath(), Branch: tree.GetBranch()})
		}
	}
	return errors.Join(append(refusals, c.app.Print(done, func(w io.Writer) {
		fmt.Fprintf(w, "Removed %s.\n", plaintext.Count(len(done.Removed), "run"))
		describeSpared(w, spared)
		if done.Warning != "" {
			fmt.Fprintf(w, "Warning: %s.\n", cli.Line(done.Warning))
		}
		for _, folder := range done.SetAside {
			describeSetAside(w, folder)
			fmt.Fprintf(w, "`skein rm --set-aside %s` deletes them.\n", cli.Line(filepath.Base(folder)))
		}
		for _, tree := range done.KeptWorktrees {
			if tree.Branch == "" {
				fmt.Fprintf(w, "Kept %s, which holds changes.\n", cli.Line(tree.Path))
				continue
			}
			fmt.Fprintf(w, "Kept the worktree %s (branch %s), which holds changes.\n", cli.Line(tree.Path), cli.Line(tree.Branch))
		}
	}))...)
}
