package runcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func ended(run *runnerv1.Run) bool { return !run.IsLive() }

// completeRuns offers recent runs that suit the command, for its first n arguments (all if negative).
// A nil suits takes every run.
func completeRuns(app *cli.App, n int, suits func(*runnerv1.Run) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if n >= 0 && len(args) >= n {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c, err := connect(cmd.Context(), app)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		page, _ := c.ListRuns(cmd.Context(), &runnerv1.ListRunsRequest{Workspace: c.workspace}) // an error offers nothing
		for _, run := range page.GetRuns() {
			if strings.HasPrefix(run.GetId(), prefix) && (suits == nil || suits(run)) {
				state, age := plaintext.EnumWord(run.GetStatus()), ago(run.GetCreateTime().AsTime())
				about := report.Clip(run.GetName(), 40) + ", " + state + ", " + age
				offers = append(offers, cobra.CompletionWithDesc(run.GetId(), about))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeScripts offers saved workflows by name, and leaves files to the shell.
func completeScripts(app *cli.App, n int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if n >= 0 && len(args) >= n {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		conn, workspace, err := app.Open(cmd.Context(), stack.Config)
		if err != nil {
			return nil, cobra.ShellCompDirectiveDefault
		}
		config := configv1.NewConfigServiceClient(conn)
		catalog, _ := config.ListWorkflows(cmd.Context(), &configv1.ListWorkflowsRequest{Workspace: workspace})
		for _, workflow := range catalog.GetWorkflows() {
			if strings.HasPrefix(workflow.GetName(), prefix) {
				offers = append(offers, cobra.CompletionWithDesc(workflow.GetName(), report.Clip(workflow.GetMeta().GetDescription(), 70)))
			}
		}
		return offers, cobra.ShellCompDirectiveDefault
	}
}
