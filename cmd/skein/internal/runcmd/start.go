package runcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const exitCodes = `

Exit codes: 0 completed, 1 failed, 2 usage, 3 completed with failed or unawaited calls or
refused tool calls, 4 paused, 5 has a finding that --fail-on covers, 130 interrupted
or cancelled.`

const (
	keepUsage    = "use finished results as they are: recheck none, and run no held command again"
	recheckUsage = "when files were changed outside the run: ask the model again only where an agent would see something else"
)

func runCommand(app *cli.App) *cobra.Command {
	a, args := &attempt{app: app}, &argsFlags{}
	cmd := &cobra.Command{
		Use:   "run <file or name>",
		Short: "Run a workflow",
		Long:  "Run a workflow script, or a saved workflow by name. The result goes to stdout,\nand progress to stderr." + exitCodes,
		Example: `  skein run review --args '{"base":"main"}'
  skein run ./audit.js --allow 'Bash(go vet *)' --max-cost 5
  skein run ./audit.js --reuse
  skein run ./audit.js --dry-run`,
		ValidArgsFunction: completeScripts(app, 1),
	}
	args.add(cmd)
	var fresh []string
	var replay string
	cmd.Flags().StringArrayVar(&fresh, "fresh", nil, "with --reuse: ask the model anew for the agents with this `label`; repeatable")
	cmd.Flags().StringVar(&replay, "replay", "",
		"answer from the replies of this `run` (an id or an export) alone, and fail at any other request")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "execute the script on made-up answers, and run only read-only commands")
	return a.command(cmd, func(ctx context.Context, c *client, target string) (*runnerv1.Run, error) {
		if replay != "" && (len(fresh) > 0 || a.policy.GetReuse()) {
			return nil, cli.Usagef("--replay asks no model, so it takes no --reuse or --fresh")
		}
		if replay != "" && a.dryRun {
			return nil, cli.Usagef("give --replay or --dry-run, not both")
		}
		argsJSON, err := args.read()
		if err != nil {
			return nil, err
		}
		request := &runnerv1.StartRunRequest{Workspace: c.workspace, Policy: &a.policy, Origin: a.origin(), LiteralArgs: args.literal()}
		request.Fresh = fresh
		if argsJSON != nil {
			request.ArgsJson = *argsJSON
		}
		if request.Script, err = c.script(target); err != nil {
			return nil, err
		}
		if a.dryRun {
			return nil, c.dryRun(ctx, &runnerv1.DryRunRequest{Kind: &runnerv1.DryRunRequest_Start{Start: request}})
		}
		if request.Replay, err = c.recordedRun(ctx, replay); err != nil {
			return nil, err
		}
		started, err := c.StartRun(ctx, request)
		return started.GetRun(), err
	})
}

func resumeCommand(app *cli.App) *cobra.Command {
	a, args, request := &attempt{app: app}, &argsFlags{}, &runnerv1.ResumeRunRequest{}
	cmd := &cobra.Command{
		Use:   "resume <id>",
		Short: "Go on with a run, reusing its finished work",
		Long: `Go on with any run that is not live, a completed one too. The script is read
again, and only calls that are new, failed, interrupted or stale run. What agents
read is read again, and an agent is asked only if it would see something else.` + exitCodes,
		ValidArgsFunction: completeRuns(app, 1, ended),
	}
	args.add(cmd)
	cmd.Flags().BoolVar(&request.Recheck, "recheck", false, recheckUsage)
	cmd.Flags().BoolVar(&request.Keep, "keep", false, keepUsage)
	cmd.Flags().StringArrayVar(&request.Fresh, "fresh", nil, "run the calls with this `label` or number again; repeatable")
	cmd.Flags().BoolVar(&request.FreshAll, "fresh-all", false, "run every call again")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "say what would be reused and what would run")
	return a.command(cmd, func(ctx context.Context, c *client, id string) (_ *runnerv1.Run, err error) {
		if request.GetKeep() && request.GetFreshAll() {
			return nil, cli.Usagef("give --keep or --fresh-all, not both")
		}
		request.Id, request.Policy, request.Reread, request.LiteralArgs = id, &a.policy, true, args.literal()
		request.MovedTo = c.movedTo()
		if request.ArgsJson, err = args.read(); err != nil {
			return nil, err
		}
		if err := a.keepOtherCap(ctx, c, id); err != nil {
			return nil, err
		}
		if a.dryRun {
			return nil, c.dryRun(ctx, &runnerv1.DryRunRequest{Kind: &runnerv1.DryRunRequest_Resume{Resume: request}})
		}
		resumed, err := c.ResumeRun(ctx, request)
		if err != nil {
			return c.settleChanges(ctx, request, err)
		}
		return resumed.GetRun(), nil
	})
}

func retryCommand(app *cli.App) *cobra.Command {
	a, request := &attempt{app: app}, &runnerv1.RetryRunRequest{}
	cmd := &cobra.Command{
		Use:               "retry <id>",
		Short:             "Resume a run that failed, was cut off, or has failed agents",
		ValidArgsFunction: completeRuns(app, 1, func(run *runnerv1.Run) bool { return ended(run) && exitFor(run) != nil }),
	}
	cmd.Flags().BoolVar(&request.Recheck, "recheck", false, recheckUsage)
	cmd.Flags().BoolVar(&request.Keep, "keep", false, keepUsage)
	return a.command(cmd, func(ctx context.Context, c *client, id string) (*runnerv1.Run, error) {
		request.Id, request.Policy, request.MovedTo = id, &a.policy, c.movedTo()
		if err := a.keepOtherCap(ctx, c, id); err != nil {
			return nil, err
		}
		retried, err := c.RetryRun(ctx, request)
		if err != nil {
			return c.settleChanges(ctx, &runnerv1.ResumeRunRequest{Id: id, Policy: &a.policy, MovedTo: c.movedTo()}, err)
		}
		return retried.GetRun(), nil
	})
}

func rerunCommand(app *cli.App) *cobra.Command {
	a := &attempt{app: app}
	cmd := &cobra.Command{
		Use:               "rerun <id>",
		Short:             "Start a new run like an earlier one, from its file as it is now",
		ValidArgsFunction: completeRuns(app, 1, ended),
	}
	return a.command(cmd, func(ctx context.Context, c *client, id string) (*runnerv1.Run, error) {
		if err := a.keepOtherCap(ctx, c, id); err != nil {
			return nil, err
		}
		started, err := c.RerunRun(ctx, &runnerv1.RerunRunRequest{Id: id, Policy: &a.policy, Origin: a.origin(), MovedTo: c.movedTo()})
		return started.GetRun(), err
	})
}

func (a *attempt) origin() *runnerv1.Origin {
	return &runnerv1.Origin{Actor: cli.Actor("cli"), Background: a.detach}
}

// settleChanges takes the error of a refused resume. If files were changed outside the run, it asks
// what to do and resumes, or says how to choose when there is no one to ask.
func (c *client) settleChanges(ctx context.Context, request *runnerv1.ResumeRunRequest, refusal error) (*runnerv1.Run, error) {
	changes, ok := rpc.Detail[*runnerv1.OutsideChanges](refusal)
	if !ok {
		return nil, refusal
	}
	var message strings.Builder
	listChanges(&message, changes.GetFiles())
	if note := changes.GetNote(); note != "" {
		fmt.Fprintln(&message, cli.Line(note))
	}
	if !interactive() {
		again := []string{"resume", request.GetId()}
		if request.GetMovedTo() != "" {
			again = append(again, "--workspace", request.GetMovedTo())
		}
		return nil, fmt.Errorf("%sChoose with `%s` and one of:\n"+
			"  --recheck       ask the model again only where an agent would see something else\n"+
			"  --keep          use the results as they are\n"+
			"  --fresh LABEL   recheck, and run those calls again\n"+
			"  --fresh-all     run every call again",
			message.String(), commandLine(c.app, again...))
	}
	fmt.Fprint(os.Stderr, message.String(),
		"Finished results may be out of date. [r]echeck them, [k]eep them, run [a]ll again, or [q]uit? ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input quits
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "r", "recheck":
		request.Recheck = true
	case "k", "keep":
		request.Keep = true
	case "a", "all":
		request.FreshAll = true
	default:
		return nil, errors.New("not resumed; --fresh LABEL runs only some calls again")
	}
	resumed, err := c.ResumeRun(ctx, request)
	return resumed.GetRun(), err
}

func listChanges(w io.Writer, files []string) {
	fmt.Fprintf(w, "%s changed outside the run:\n", plaintext.Count(len(files), "file"))
	for _, file := range files[:min(len(files), summaryLimit)] {
		fmt.Fprintf(w, "  %s\n", cli.Line(file))
	}
	if rest := len(files) - summaryLimit; rest > 0 {
		fmt.Fprintf(w, "  and %d more\n", rest)
	}
}
