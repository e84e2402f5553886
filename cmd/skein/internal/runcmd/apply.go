package runcmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func applyCommand(app *cli.App) *cobra.Command {
	request, policy := &changesv1.ApplyChangesRequest{}, &runnerv1.Policy{}
	var oneByOne bool
	cmd := &cobra.Command{
		Use:   "apply <id> [call...]",
		Short: "Merge what isolated agents changed into the checkout",
		Long: `Merge the changes of some calls, or of all that finished, into the checkout: all
or nothing. Your uncommitted edits stay. What is applied is cleared away.

Exit codes: 0 applied, 1 a conflict, a failed test or an error, 2 usage,
3 unfinished changes were left out, 4 a resolution waits for your review.`,
		Example: `  skein apply wf_3f9a1c27b04e --test 'go test ./...' --commit
  skein apply wf_3f9a1c27b04e --interactive`,
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Test, "test", "", "apply only if this `command` passes on the combined result")
	flags.BoolVar(&request.Commit, "commit", false, "commit the changes, and none of your own edits")
	flags.StringVar(&request.Branch, "branch", "", "switch to a new branch with this `name`, and commit there")
	flags.StringVarP(&request.Message, "message", "m", "", "the commit's `message`")
	flags.BoolVar(&request.NoVerify, "no-verify", false, "commit without running git's hooks")
	flags.BoolVar(&request.Resolve, "resolve", false, "have an agent settle conflicts, as a change to review")
	flags.BoolVarP(&oneByOne, "interactive", "i", false, "show each change, and ask what to do with it")
	cli.AddPolicyFlags(cmd, policy)
	return changesCommand(app, cmd, func(ctx context.Context, c *changesClient, calls []string) (err error) {
		switch {
		case flags.Changed("test") && request.Test == "", flags.Changed("branch") && request.Branch == "":
			return cli.Usagef("--test and --branch cannot be empty")
		case (request.Message != "" || request.NoVerify) && !request.Commit && request.Branch == "":
			return cli.Usagef("--message and --no-verify need --commit or --branch")
		case oneByOne && (!interactive() || app.JSON):
			return cli.Usagef("--interactive needs a terminal, and no --json")
		}
		if err := cli.CheckPolicy(policy); err != nil {
			return err
		}
		if request.Calls = calls; oneByOne {
			if request.Calls, err = c.choose(ctx, calls); err != nil || len(request.Calls) == 0 {
				return err
			}
		}
		if request.Test != "" {
			fmt.Fprintf(os.Stderr, "Testing the combined changes: %s\n", cli.Line(request.Test))
		}
		outcome, err := c.apply(ctx, request)
		if err != nil {
			return err
		}
		if err := app.Print(report.NewApplication(outcome), func(w io.Writer) { c.describeOutcome(w, outcome) }); err != nil {
			return err
		}
		if outcome.GetResolution() != nil {
			return c.resolve(ctx, outcome.GetResolution(), policy)
		}
		return exitForOutcome(outcome)
	})
}

// choose goes through the changes, discards those that the user rejects, and gives the names of those to apply.
func (c *changesClient) choose(ctx context.Context, calls []string) (chosen []string, err error) {
	listed, err := c.get(ctx, calls, true)
	if err != nil {
		return nil, err
	}
	changes := slices.DeleteFunc(listed.GetChanges(), func(change *changesv1.Change) bool {
		return !report.IsOpen(change) || change.GetState() == worktree.Working || change.GetState() == worktree.Lost
	})
	var rejected []string
	input := bufio.NewReader(os.Stdin)
	for i, change := range changes {
		var text strings.Builder
		writeChange(&text, change, false)
		if err := printDiff(text.String()); err != nil {
			return nil, err
		}
		switch askAbout(input, fmt.Sprintf("(%d/%d) %s", i+1, len(changes), report.Clip(change.GetLabel(), 40))) {
		case "y":
			chosen = append(chosen, change.GetName())
		case "d":
			rejected = append(rejected, change.GetName())
		case "q":
			fmt.Fprintln(os.Stderr, "Nothing was applied or discarded.")
			return nil, cli.ExitInterrupted
		}
	}
	if len(rejected) > 0 {
		discarded, err := c.discard(ctx, rejected)
		if err != nil {
			return nil, err
		}
		fmt.Printf("Discarded %s.\n", summarizeChanges(discarded))
	}
	if len(chosen) == 0 {
		fmt.Println("Applied nothing.")
	}
	return chosen, nil
}

// askAbout gives the first letter of the answer. The end of input quits.
func askAbout(input *bufio.Reader, subject string) string {
	for {
		fmt.Fprintf(os.Stderr, "%s: apply it? [y]es, [n]ot now, [d]iscard it, or [q]uit: ", subject)
		answer, err := input.ReadString('\n')
		if err != nil {
			return "q"
		}
		answer = strings.ToLower(strings.TrimSpace(answer))
		if slices.Contains([]string{"y", "yes", "n", "no", "d", "discard", "q", "quit"}, answer) {
			return answer[:1]
		}
	}
}

func (c *changesClient) describeOutcome(w io.Writer, outcome *changesv1.ApplyOutcome) {
	switch test := outcome.GetTest(); {
	case len(outcome.GetConflicts()) > 0:
		fmt.Fprintf(w, "Nothing was applied, because of conflicts in %s:\n", plaintext.Count(len(outcome.GetConflicts()), "file"))
		for _, line := range worktree.DescribeConflicts(outcome.GetConflicts()) {
			fmt.Fprintf(w, "  %s\n", cli.Line(line))
		}
		if outcome.GetResolution() == nil {
			fmt.Fprintf(w, "Name the calls to apply, or have an agent settle it: %s\n", commandLine(c.app, "apply", c.id, "--resolve"))
		}
		return
	case test.GetExitCode() != 0:
		fmt.Fprintf(w, "Nothing was applied, because the test exited with code %d:\n  %s\n", test.GetExitCode(),
			cli.Indent(test.GetOutput(), "  "))
		return
	case test != nil:
		fmt.Fprintln(w, "The test passed.")
	}
	fmt.Fprintf(w, "Applied %s", summarizeChanges(outcome.GetApplied()))
	if commit := outcome.GetCommit(); commit != "" {
		fmt.Fprintf(w, ", as the commit %.12s", commit)
	}
	fmt.Fprintln(w, ".")
	for _, folder := range outcome.GetSetAside() {
		describeSetAside(w, folder)
	}
	if skipped := outcome.GetSkipped(); len(skipped) > 0 {
		fmt.Fprintln(w, "Left as they are, until you name them to `skein apply` or `skein discard`:")
		for _, change := range skipped {
			fmt.Fprintf(w, "  %s\n", strings.TrimPrefix(changeTitle(change), "# "))
		}
	}
}

func exitForOutcome(outcome *changesv1.ApplyOutcome) error {
	missing := func(change *changesv1.Change) bool { return change.GetState() != worktree.Superseded }
	switch {
	case len(outcome.GetConflicts()) > 0, outcome.GetTest().GetExitCode() != 0:
		return cli.ExitFailed
	case slices.ContainsFunc(outcome.GetSkipped(), missing):
		return cli.ExitPartial
	}
	return nil
}

// resolve runs the workflow that settles a resolution's conflicts.
func (c *changesClient) resolve(ctx context.Context, resolution *changesv1.Resolution, policy *runnerv1.Policy) error {
	name := resolution.GetName()
	policy.Attended = interactive()
	started, err := c.StartRun(ctx, &runnerv1.StartRunRequest{
		Workspace: resolution.GetWorkspace(), Script: &runnerv1.Script{Source: &resolution.Script},
		Policy: policy, Origin: &runnerv1.Origin{Actor: cli.Actor("cli")},
	})
	if err != nil {
		_, _ = c.discard(ctx, []string{name}) // no one has worked in it, and err is the one to tell
		return err
	}
	id := started.GetRun().GetId()
	fmt.Fprintf(os.Stderr, "Run %s: %s\n", id, started.GetRun().GetName())
	stop, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	defer context.AfterFunc(stop, func() { _, _ = c.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: id, Interrupt: true}) })()
	if err := c.follow(ctx, id, false); err != nil {
		return err
	}
	ended, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	if err != nil {
		return err
	}
	listed, err := c.get(ctx, []string{name}, false)
	if err != nil {
		return err
	}
	changes := listed.GetChanges()
	report.Troubles(os.Stderr, ended.GetRun(), summaryLimit)
	completed := ended.GetRun().GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED
	if !completed || len(changes) == 0 || changes[0].GetState() != worktree.Ready {
		return fmt.Errorf("the conflicts are not settled; finish what `%s` shows in its worktree, or drop it with `%s`",
			commandLine(c.app, "diff", c.id, name), commandLine(c.app, "discard", c.id, name))
	}
	fmt.Fprintf(os.Stderr, "%s\nTo read the resolution: %s\nTo apply it: %s\n",
		cli.Text(report.Value(ended.GetResultJson())), commandLine(c.app, "diff", c.id, name), commandLine(c.app, "apply", c.id, name))
	return cli.ExitPaused
}
