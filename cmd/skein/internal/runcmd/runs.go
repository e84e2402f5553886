package runcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func runsCommand(app *cli.App) *cobra.Command {
	var all bool
	var limit int
	request := &runnerv1.ListRunsRequest{}
	cmd := &cobra.Command{
		Use:               "runs",
		Short:             "List this project's runs, the newest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: connected(app, func(ctx context.Context, c *client, _ []string) error {
			if limit < 0 {
				return cli.Usagef("--limit takes a positive number, or 0 for no limit")
			}
			if !all {
				request.Workspace = c.workspace
			}
			if limit > 0 {
				request.PageSize = int32(min(limit, rpc.MaxPageSize-1)) + 1 // one more shows whether there are more
			}
			var runs []*runnerv1.Run
			described, more := []report.Run{}, false
			for run, err := range rpc.Runs(ctx, c, request) {
				if err != nil {
					return err
				}
				if more = limit > 0 && len(runs) == limit; more {
					break
				}
				runs, described = append(runs, run), append(described, report.NewRun(run, nil, nil))
			}
			err := c.app.Print(described, func(w io.Writer) { describeRuns(w, runs, all) })
			if more {
				fmt.Fprintln(os.Stderr, "There are older runs; --limit 0 lists them all.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every project")
	cmd.Flags().StringVar(&request.Name, "name", "", "list only the runs of this `workflow`")
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "list at most `N` runs; 0 lists all")
	return cmd
}

func describeRuns(w io.Writer, runs []*runnerv1.Run, withWorkspace bool) {
	if len(runs) == 0 {
		fmt.Fprintln(w, "No runs.")
		return
	}
	table := cli.NewTable(w)
	defer table.Flush()
	fmt.Fprint(table, "ID\tNAME\tSTATUS\tAGENTS\tTOKENS\tSTARTED")
	if withWorkspace {
		fmt.Fprint(table, "\tPROJECT")
	}
	for _, run := range runs {
		state, agents := plaintext.EnumWord(run.GetStatus()), run.GetAgents()
		switch {
		case len(run.GetRequests()) > 0:
			state += ", asks"
		case run.GetFailureCount() > 0:
			state += fmt.Sprintf(", %d failed", run.GetFailureCount())
		}
		fmt.Fprintf(table, "\n%s\t%s\t%s\t%d/%d\t%s\t%s", run.GetId(), report.Clip(run.GetName(), 30), state,
			agents.GetCompleted()+agents.GetCached(), agents.GetDispatched(), report.Short(model.TotalTokens(run.GetUsage())),
			ago(run.GetCreateTime().AsTime()))
		if withWorkspace {
			fmt.Fprint(table, "\t", cli.Line(run.GetWorkspace()))
		}
	}
	fmt.Fprintln(table)
}

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%dm ago", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh ago", int(age.Hours()))
	default:
		return t.Local().Format(time.DateOnly)
	}
}
