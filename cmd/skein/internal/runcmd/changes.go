package runcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const namingCalls = `

The id is a run's or a session's. Name a call by its number or its label.`

// changesClient reaches the changes of one run or one session.
type changesClient struct {
	*client
	id      string
	changes changesv1.Client
}

// changesCommand completes a command whose arguments are an id and some calls.
func changesCommand(app *cli.App, cmd *cobra.Command, body func(context.Context, *changesClient, []string) error) *cobra.Command {
	cmd.Long += namingCalls
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return completeRuns(app, 1, nil)(cmd, args, prefix)
		}
		return completeChanges(cmd.Context(), app, args[0], prefix), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connectChanges(cmd.Context(), app, args[0])
		if err != nil {
			return err
		}
		return body(cmd.Context(), c, args[1:])
	}
	return cmd
}

func connectChanges(ctx context.Context, app *cli.App, id string) (*changesClient, error) {
	depth := stack.Runner
	if changesv1.IsSessionID(id) {
		depth = stack.Session
	}
	conn, workspace, err := app.Open(ctx, depth)
	if err != nil {
		return nil, err
	}
	c := &changesClient{client: &client{runnerv1.NewRunnerServiceClient(conn), app, workspace}, id: id}
	c.changes = c.RunnerServiceClient
	if depth == stack.Session {
		c.changes = sessionv1.NewSessionServiceClient(conn)
	}
	return c, nil
}

func completeChanges(ctx context.Context, app *cli.App, id, prefix string) (offers []cobra.Completion) {
	c, err := connectChanges(ctx, app, id)
	if err != nil {
		return nil
	}
	listed, _ := c.get(ctx, nil, false) // an error offers nothing
	for _, change := range listed.GetChanges() {
		if report.IsOpen(change) && strings.HasPrefix(change.GetLabel(), prefix) {
			offers = append(offers, cobra.CompletionWithDesc(cli.Line(change.GetLabel()), plaintext.Count(len(change.GetFiles()), "file")))
		}
	}
	return offers
}

func (c *changesClient) get(ctx context.Context, calls []string, patches bool) (*changesv1.GetChangesResponse, error) {
	return c.changes.GetChanges(ctx, changesv1.Addressed(&changesv1.GetChangesRequest{Calls: calls, Patches: patches}, c.id))
}

// apply lets Ctrl-C cancel the call, so that a test is stopped and its worktree removed.
func (c *changesClient) apply(ctx context.Context, r *changesv1.ApplyChangesRequest) (*changesv1.ApplyOutcome, error) {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	answer, err := c.changes.ApplyChanges(ctx, changesv1.Addressed(r, c.id))
	if err != nil && ctx.Err() != nil {
		fmt.Fprintf(os.Stderr, "Interrupted. All was applied, or nothing: `%s` says which.\n", commandLine(c.app, "diff", c.id, "--stat"))
		return nil, cli.ExitInterrupted
	}
	return answer.GetOutcome(), withFlags(err)
}

func (c *changesClient) discard(ctx context.Context, calls []string) ([]*changesv1.Change, error) {
	answer, err := c.changes.DiscardChanges(ctx, changesv1.Addressed(&changesv1.DiscardChangesRequest{Calls: calls}, c.id))
	return answer.GetDiscarded(), err
}

func discardCommand(app *cli.App) *cobra.Command {
	return changesCommand(app, &cobra.Command{
		Use:   "discard <id> [call...]",
		Short: "Drop what isolated agents changed",
		Long:  "Drop the changes of some calls, or of all, with their worktrees and branches.\nA resume does not bring them back.",
	}, func(ctx context.Context, c *changesClient, calls []string) error {
		discarded, err := c.discard(ctx, calls)
		if err != nil {
			return err
		}
		return app.Print(map[string]any{"discarded": report.NewChanges(discarded)}, func(w io.Writer) {
			fmt.Fprintf(w, "Discarded %s.\n", summarizeChanges(discarded))
		})
	})
}

func describeSetAside(w io.Writer, folder string) {
	if folder != "" {
		fmt.Fprintf(w, "Files that git ignores, and that were not applied, are set aside in %s.\n", cli.Line(folder))
	}
}

// summarizeChanges gives words such as "2 changes to 5 files".
func summarizeChanges(changes []*changesv1.Change) string {
	if len(changes) == 0 {
		return "nothing"
	}
	paths := map[string]bool{}
	for _, change := range changes {
		for _, file := range change.GetFiles() {
			paths[file.GetPath()] = true
		}
	}
	return plaintext.Count(len(changes), "change") + " to " + plaintext.Count(len(paths), "file")
}

// adviseChanges says how to get at the changes that a run has left.
func adviseChanges(w io.Writer, app *cli.App, run *runnerv1.Run) {
	if kept := run.GetKeptWorktrees(); kept > 0 && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		fmt.Fprintf(w, "Changes wait in %s. To read them: %s\n", plaintext.Count(kept, "worktree"), commandLine(app, "diff", run.GetId()))
		merge := commandLine(app, "apply", run.GetId())
		if run.GetCheckout() != nil {
			merge = commandLine(app, "diff", run.GetId()) + " | git apply"
		}
		fmt.Fprintf(w, "To merge them into the checkout: %s\n", merge)
	}
}
