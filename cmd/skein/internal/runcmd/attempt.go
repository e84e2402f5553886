package runcmd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/demo"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// attempt is what run, resume, retry and rerun share: the flags, and all that follows the first call.
type attempt struct {
	app    *cli.App
	flags  *pflag.FlagSet
	policy runnerv1.Policy
	caps   runnerv1.Caps
	failOn gate

	detach, quiet, dryRun, demo bool
}

// A starter begins an attempt. It returns no run if it only made a dry run.
type starter func(ctx context.Context, c *client, target string) (*runnerv1.Run, error)

// command completes cmd, whose one argument goes to start.
func (a *attempt) command(cmd *cobra.Command, start starter) *cobra.Command {
	a.flags = cmd.Flags()
	cli.AddPolicyFlags(cmd, &a.policy)
	cli.AddReuseFlag(cmd, &a.policy)
	cli.AddExecutorFlag(cmd, &a.policy)
	cli.AddCapFlags(cmd, &a.caps, &a.policy)
	addFindingsFlag(cmd, &a.policy.FindingsPath)
	a.failOn.addFlag(cmd)
	a.addOutputFlags()
	a.flags.BoolVar(&a.policy.Attended, "attended", false, "wait for answers to approvals and checkpoints (default: on a terminal)")
	a.flags.BoolVar(&a.demo, "demo", false, "if no model is set up, use the built-in scripted one")

	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.execute(cmd.Context(), args[0], start) }
	return cmd
}

func (a *attempt) addOutputFlags() {
	a.flags.BoolVar(&a.detach, "detach", false, "leave the run to the server and print its id; needs --server")
	a.flags.BoolVarP(&a.quiet, "quiet", "q", false, "show no progress")
}

func (a *attempt) validate() error {
	if err := cli.CheckPolicy(&a.policy); err != nil {
		return err
	}
	if a.caps.GetMaxTotalTokens() < 0 || a.caps.GetMaxCost() < 0 || math.IsNaN(a.caps.GetMaxCost()) || a.policy.GetBudget() < 0 {
		return cli.Usagef("--max-total-tokens, --max-cost and --budget take a positive number, or 0 for no limit")
	}
	if a.detach && a.app.Server() == "" {
		return cli.Usagef("--detach needs a server to own the run: start `skein serve`, and pass --server")
	}
	if a.detach && a.failOn.isSet() {
		return cli.Usagef("--detach does not wait for the findings: give --fail-on to `skein report` once the run has ended")
	}
	if a.dryRun && a.failOn.isSet() {
		fmt.Fprintln(os.Stderr, "A dry run's findings are made up, so --fail-on does not judge them.")
	}
	if a.demo && a.app.Server() != "" {
		return cli.Usagef("a server uses its own model, so --demo belongs on `skein serve`")
	}
	if a.flags.Changed("max-total-tokens") || a.flags.Changed("max-cost") {
		a.policy.Caps = &a.caps
	}
	if !a.flags.Changed("attended") {
		a.policy.Attended = !a.detach && interactive()
	}
	return nil
}

// keepOtherCap fills in the cap that no flag gave, so that raising one does not lift the other.
func (a *attempt) keepOtherCap(ctx context.Context, c *client, id string) error {
	if a.policy.GetCaps() == nil {
		return nil
	}
	last, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(0))})
	if !a.flags.Changed("max-cost") {
		a.caps.MaxCost = last.GetRun().GetCaps().GetMaxCost()
	}
	if !a.flags.Changed("max-total-tokens") {
		a.caps.MaxTotalTokens = last.GetRun().GetCaps().GetMaxTotalTokens()
	}
	return err
}

func (a *attempt) execute(ctx context.Context, target string, start starter) error {
	if err := a.validate(); err != nil {
		return a.notStarted(err)
	}
	if a.demo {
		used, err := demo.UseIfNoModel(ctx, a.app)
		if err != nil {
			return a.notStarted(err)
		}
		if a.demo = used; used {
			fmt.Fprintln(os.Stderr, strings.Join(progress.Wrap(demo.Notice, 80), "\n"))
		}
	}
	c, err := connect(ctx, a.app)
	if err != nil {
		return a.notStarted(err)
	}
	run, err := start(ctx, c, target)
	if err != nil || run == nil {
		return a.notStarted(err)
	}
	return a.watch(ctx, c, run)
}

// watch follows an attempt that has begun, and reports how it ended.
func (a *attempt) watch(ctx context.Context, c *client, run *runnerv1.Run) error {
	stop, release := signal.NotifyContext(ctx, a.stopSignals()...)
	defer release()
	context.AfterFunc(stop, release) // a second signal ends the process at once
	fmt.Fprintf(os.Stderr, "Run %s: %s\n", run.GetId(), cli.Line(run.GetName()))
	if a.detach {
		if a.app.JSON {
			return cli.PrintJSON(os.Stdout, report.NewOutcome(run, ""))
		}
		return cli.PrintData(run.GetId())
	}

	watching, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(stop, func() {
		// Any other error means that the run has just ended, which the watch will see.
		if _, err := c.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: run.GetId(), Interrupt: true}); status.Code(err) == codes.Unavailable {
			giveUp()
		}
	})()
	if err := c.follow(watching, run.GetId(), a.quiet); err != nil {
		return a.lost(run, err)
	}
	return a.conclude(ctx, c, run, stop.Err() != nil)
}

// stopSignals includes the loss of the terminal, unless nohup ignores it or a server can go on without one.
func (a *attempt) stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) || a.app.Server() != "" {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// notStarted reports an error from before the attempt began. Under --json that too is an outcome.
func (a *attempt) notStarted(err error) error {
	if _, reported := errors.AsType[cli.Exit](err); reported || err == nil {
		return err
	}
	err = withFlags(err)
	run := &runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_FAILED, Error: status.Convert(err).Message()}
	if problem, ok := rpc.Detail[*scriptv1.Problem](err); ok {
		run.Problem = problem
		report.Troubles(os.Stderr, run, 0)
		err = cli.ExitFailed
	}
	return a.printFailure(run, err)
}

// lost reports that the run's end is unknown.
func (a *attempt) lost(run *runnerv1.Run, cause error) error {
	run.Error = fmt.Sprintf("lost sight of the run: %s; see `%s`", status.Convert(cause).Message(), commandLine(a.app, "show", run.GetId()))
	if a.app.Server() == "" {
		run.Status = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED // it ends with this process
	}
	return a.printFailure(run, errors.New(run.GetError()))
}

func (a *attempt) printFailure(run *runnerv1.Run, err error) error {
	if a.app.JSON {
		_ = cli.PrintJSON(os.Stdout, report.NewOutcome(run, "")) // err is the one to tell
	}
	return err
}
