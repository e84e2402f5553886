package configcmd

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

//go:embed starter.js
var starter string

// saveFlags say where a script goes.
type saveFlags struct{ user, force bool }

func (f *saveFlags) add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.user, "user", false, "save it for all your projects, in ~/.qwen/workflows")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace a workflow of that name")
	return cmd
}

func newCommand(app *cli.App) *cobra.Command {
	var flags saveFlags
	return flags.add(&cobra.Command{
		Use:               "new <name>",
		Short:             "Start a workflow from a working script",
		Long:              "Writes .qwen/workflows/<name>.js, and beside it skein.d.ts, with which editors complete the script API.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
			source := strings.ReplaceAll(starter, "{{name}}", args[0])
			return c.save(ctx, flags, &configv1.SaveWorkflowRequest{Name: args[0], Source: source, WithTypes: true})
		}),
	})
}

func saveCommand(app *cli.App) *cobra.Command {
	var flags saveFlags
	return flags.add(&cobra.Command{
		Use:               "save <run id> <name>",
		Short:             "Save a run's script as a named workflow",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completing(app, stack.Runner, offerRuns),
		RunE: connected(app, stack.Runner, func(ctx context.Context, c *client, args []string) error {
			recorded, err := runnerv1.NewRunnerServiceClient(c.conn).GetRunSource(ctx, &runnerv1.GetRunSourceRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return c.save(ctx, flags, &configv1.SaveWorkflowRequest{Name: args[1], Source: recorded.Source})
		}),
	})
}

func offerRuns(ctx context.Context, c *client, args []string) []cobra.Completion {
	if len(args) > 0 {
		return nil
	}
	page, _ := runnerv1.NewRunnerServiceClient(c.conn).ListRuns(ctx, &runnerv1.ListRunsRequest{Workspace: c.workspace})
	return each(page.GetRuns(), func(run *runnerv1.Run) cobra.Completion {
		return cobra.CompletionWithDesc(run.Id, report.Clip(run.Name, 40))
	})
}

func (c *client) save(ctx context.Context, flags saveFlags, request *configv1.SaveWorkflowRequest) error {
	request.Workspace, request.Replace, request.Tier = c.workspace, flags.force, configv1.Tier_TIER_PROJECT
	if flags.user {
		request.Tier = configv1.Tier_TIER_USER
	}
	saved, err := c.SaveWorkflow(ctx, request)
	if status.Code(err) == codes.AlreadyExists {
		return fmt.Errorf("%s; pass --force to save over it", status.Convert(err).Message())
	} else if err != nil {
		return err
	}
	workflow, target := saved.Workflow, request.Name
	if workflow.Tier == configv1.Tier_TIER_UNSPECIFIED {
		fmt.Fprintf(os.Stderr, "warning: this project has its own %s, which takes the name here\n", request.Name)
		target = workflow.Path
	}
	return c.print(newWorkflowJSON(workflow), func(w io.Writer) {
		row(w, "", "Saved "+c.shown(workflow.Path))
		row(w, "  ", "skein run "+target+" --dry-run", "tries it without a model")
		row(w, "  ", "skein run "+target, "runs it")
	})
}
