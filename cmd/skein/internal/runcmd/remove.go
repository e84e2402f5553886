package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func removeCommand(app *cli.App) *cobra.Command {
	var olderThan string
	var all bool
	cmd := &cobra.Command{
		Use:               "rm [id...]",
		Short:             "Delete runs with their journals",
		Long:              "Delete runs with their journals. A worktree that holds an agent's changes stays.",
		Example:           "  skein rm --older-than 30d",
		ValidArgsFunction: completeRuns(app, -1, ended),
		RunE: connected(app, func(ctx context.Context, c *client, ids []string) (err error) {
			switch {
			case (len(ids) == 0) == (olderThan == ""):
				return cli.Usagef("give either run ids or --older-than")
			case olderThan != "":
				if ids, err = c.oldRuns(ctx, olderThan, all); err != nil {
					return err
				}
			}
			return c.remove(ctx, ids)
		}),
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "", "delete this project's runs that stopped more than this `age` ago, such as 12h or 30d")
	cmd.Flags().BoolVar(&all, "all", false, "with --older-than: in every project")
	return cmd
}

func (c *client) oldRuns(ctx context.Context, olderThan string, everywhere bool) (ids []string, _ error) {
	age, ok := cli.ParseAge(olderThan)
	if !ok {
		return nil, cli.Usagef("--older-than takes an age such as 90m, 12h or 30d, not %q", olderThan)
	}
	cutoff := time.Now().Add(-age)
	request := &runnerv1.ListRunsRequest{Before: timestamppb.New(cutoff)}
	if !everywhere {
		request.Workspace = c.workspace
	}
	for run, err := range c.runs(ctx, request) {
		if err != nil {
			return nil, err
		}
		// An old run that was resumed lately is still in use.
		if ended(run) && run.GetAttemptTime().AsTime().Before(cutoff) && run.GetEndTime().AsTime().Before(cutoff) {
			ids = append(ids, run.GetId())
		}
	}
	return ids, nil
}

// remove deletes what it can, and then reports the rest.
func (c *client) remove(ctx context.Context, ids []string) error {
	done := struct {
		Removed       []string          `json:"removed"`
		KeptWorktrees []report.Worktree `json:"keptWorktrees"`
		Warning       string            `json:"warning,omitempty"`
	}{Removed: []string{}, KeptWorktrees: []report.Worktree{}}
	var refusals []error
	for _, id := range ids {
		deleted, err := c.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: id})
		if err != nil {
			refusals = append(refusals, errors.New(status.Convert(err).Message()))
			continue
		}
		// Each removal also finishes what an earlier one could not, so only the last warning holds.
		done.Removed, done.Warning = append(done.Removed, id), deleted.GetWarning()
		for _, tree := range deleted.GetKeptWorktrees() {
			done.KeptWorktrees = append(done.KeptWorktrees, report.Worktree{Path: tree.GetPath(), Branch: tree.GetBranch()})
		}
	}
	return errors.Join(append(refusals, c.app.Print(done, func(w io.Writer) {
		fmt.Fprintf(w, "Removed %s.\n", report.Count(len(done.Removed), "run"))
		if done.Warning != "" {
			fmt.Fprintf(w, "Warning: %s.\n", cli.Line(done.Warning))
		}
		for _, tree := range done.KeptWorktrees {
			fmt.Fprintf(w, "Kept the worktree %s (branch %s), which holds changes.\n", cli.Line(tree.Path), cli.Line(tree.Branch))
		}
	}))...)
}
