package runcmd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/jsonstream"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// showing is what the flags of show ask for.
type showing struct {
	transcripts, system bool
	attempt             int32
	findings            string
}

func showCommand(app *cli.App) *cobra.Command {
	var follow, source bool
	var what showing
	cmd := &cobra.Command{
		Use:   "show <id> [call]",
		Short: "Show a run, or an agent's transcript",
		Long: `Show a run's state, spend, calls, log and result. With a call's number or label,
show that call's transcript instead, and the answer that it replaced on a resume.`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeRuns(app, 1, nil),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			id := args[0]
			if source {
				return c.showSource(ctx, id)
			}
			if follow {
				// A watch waits for a server that is away. One that was never there should be reported at once.
				if _, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(0))}); err != nil {
					return err
				}
				watching, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
				defer release()
				if err := c.follow(watching, id, false); watching.Err() != nil {
					return cli.ExitInterrupted // the run goes on
				} else if err != nil {
					return err
				}
			}
			if len(args) == 2 {
				return c.showCalls(ctx, id, args[1], what)
			}
			return c.showRun(ctx, id, what)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "watch a live run until it stops; Ctrl-C stops only the watching")
	cmd.Flags().BoolVar(&what.transcripts, "transcripts", false, "add every call's transcript")
	cmd.Flags().BoolVar(&what.system, "system", false, "with a call: add its system message")
	cmd.Flags().Int32Var(&what.attempt, "attempt", 0, "show the calls and the log of attempt `N`, counted from 1 (default: the latest)")
	addFindingsFlag(cmd, &what.findings)
	cmd.Flags().BoolVar(&source, "source", false, "print the script that the latest attempt executed")
	return cmd
}

func (c *client) showSource(ctx context.Context, id string) error {
	script, err := c.GetRunSource(ctx, &runnerv1.GetRunSourceRequest{Id: id})
	switch {
	case err != nil:
		return err
	case c.app.JSON:
		return cli.PrintJSON(os.Stdout, script)
	default:
		return cli.PrintData(script.GetSource())
	}
}

func (c *client) showRun(ctx context.Context, id string, what showing) error {
	view, err := c.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: id, Attempt: what.attempt})
	if err != nil {
		return err
	}
	values, result, err := c.runWithResult(ctx, view.GetRun().GetId())
	if err != nil {
		return err
	}
	if view.GetRun().GetAttempt() != values.GetRun().GetAttempt() {
		result = "" // it is a later attempt's
	}
	read := &transcripts{}
	if what.transcripts {
		if read, err = c.transcripts(ctx, &runnerv1.ReadCallsRequest{Id: id, Attempt: what.attempt}); err != nil {
			return err
		}
	}
	if c.app.JSON {
		return cli.PrintFill(runAsJSON(view, values, result, read))
	}

	run, w := view.GetRun(), bufio.NewWriter(os.Stdout)
	describeRun(w, run, values.GetArgsJson())
	describeSpend(w, view)
	if len(view.GetLogs()) > 0 {
		fmt.Fprintln(w, "\nLog:")
	}
	for _, line := range view.GetLogs() {
		fmt.Fprintln(w, progress.Log(line))
	}
	if err := read.describe(w, false); err != nil {
		return errors.Join(w.Flush(), err)
	}
	if len(result) > 0 {
		fmt.Fprintln(w, "\nResult:")
		writeResult(w, c.app, run, result, what.findings, true)
		fmt.Fprintln(w)
	}
	if earlier := values.GetEarlierResultJson(); earlier != "" {
		fmt.Fprintf(w, "\nResult of attempt %d, which no later one has replaced:\n", values.GetEarlierAttempt())
		fmt.Fprintln(w, cli.Text(report.Value(earlier)))
	}
	fmt.Fprintf(w, "\n%s\n", report.Headline(run, time.Now()))
	report.Troubles(w, run, len(run.GetFailures()))
	advise(w, c.app, values.GetRun(), nil)
	return w.Flush()
}

func runAsJSON(view *runnerv1.GetRunViewResponse, values *runnerv1.GetRunResponse, result string, read *transcripts) cli.Fill {
	described := report.NewRun(view.GetRun(), view.GetCalls(), view.GetLogs())
	described.Args = json.RawMessage(values.GetArgsJson())
	described.EarlierAttempt, described.EarlierResult = values.GetEarlierAttempt(), json.RawMessage(values.GetEarlierResultJson())
	var fills []cli.Fill
	if len(result) > 0 {
		described.Result, fills = cli.Gap(), append(fills, cli.RawJSON(jsonstream.Split(result)))
	}
	if read.empty() {
		return cli.WithGaps(described, fills...)
	}
	return cli.WithGaps(struct {
		report.Run
		Calls json.RawMessage `json:"calls"`
	}{described, cli.Gap()}, append(fills, read.asJSON())...)
}

func (c *client) showCalls(ctx context.Context, id, which string, what showing) error {
	read, err := c.findCalls(ctx, id, which, what.attempt)
	if err != nil {
		return err
	}
	if read.empty() {
		return fmt.Errorf("no call has the number or label %q; `%s` lists them", which, commandLine(c.app, "show", id))
	}
	if c.app.JSON {
		return cli.PrintFill(read.asJSON())
	}
	w := bufio.NewWriter(os.Stdout)
	return errors.Join(read.describe(w, what.system), w.Flush())
}

func describeRun(w io.Writer, run *runnerv1.Run, argsJSON string) {
	table := cli.NewTable(w)
	defer table.Flush()
	started := run.GetCreateTime().AsTime().Local().Format(time.DateTime)
	if actor := run.GetOrigin().GetActor(); actor != "" {
		started += " by " + actor
	}
	for _, row := range [][2]string{
		{"Run", run.GetId()},
		{"Workflow", run.GetName()},
		{"Status", fmt.Sprintf("%s (attempt %d)", plaintext.EnumWord(run.GetStatus()), run.GetAttempt())},
		{"Started", started},
		{"Project", run.GetWorkspace()},
		{"Checkout", strings.TrimSpace(run.GetCheckout().GetRef() + " " + run.GetCheckout().GetCommit())},
		{"Script", run.GetScriptPath()},
		{"Resume name", run.GetResumeName()},
		{"Args", report.Clip(argsJSON, 300)},
		{"Model", run.GetModel()},
		{"Replay of", run.GetReplay()},
		{"Approval mode", run.GetApprovalMode()},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], cli.Line(row[1]))
		}
	}
}

// describeSpend tabulates the calls, the phases and the run, and lists what more there is to say of a call.
func describeSpend(w io.Writer, view *runnerv1.GetRunViewResponse) {
	run, now := view.GetRun(), time.Now()
	table := cli.NewTable(w)
	row := func(name, state string, usage *agentv1.Usage, took string) {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\t%s\n", name, state,
			usage.GetInputTokens(), usage.GetCachedTokens(), usage.GetOutputTokens(), cmp.Or(report.Cost(usage), "-"), cmp.Or(took, "-"))
	}
	elapsed := func(start, end *timestamppb.Timestamp) string {
		if end == nil && !run.IsLive() { // its process died
			return ""
		}
		return report.Elapsed(start, end, now)
	}
	const columns = "\tINPUT\tCACHED\tOUTPUT\tCOST\tTIME\n"

	var notes strings.Builder
	if len(view.GetCalls()) > 0 {
		fmt.Fprint(table, "\nCALL\tSTATUS"+columns)
	}
	for _, call := range view.GetCalls() {
		name := fmt.Sprintf("#%d %s", call.GetId(), report.Clip(report.Label(call), 28))
		row(name, plaintext.EnumWord(call.GetStatus()), call.GetUsage(), elapsed(call.GetStartTime(), call.GetEndTime()))
		for _, note := range callNotes(call) {
			fmt.Fprintf(&notes, "  %s: %s\n", name, note)
		}
	}
	fmt.Fprint(table, "\nPHASE\tAGENTS"+columns)
	for _, phase := range run.GetPhases() {
		row(report.Clip(cmp.Or(phase.GetTitle(), "(no phase)"), 30), strconv.Itoa(int(phase.GetAgents().GetDispatched())),
			phase.GetUsage(), elapsed(phase.GetStartTime(), cmp.Or(phase.GetEndTime(), run.GetEndTime())))
	}
	row("Run, all attempts", strconv.Itoa(int(run.GetAgents().GetDispatched())), run.GetUsage(), "")
	table.Flush()
	if notes.Len() > 0 {
		fmt.Fprint(w, "\nNotes:\n", notes.String())
	}
}

func callNotes(call *runnerv1.Call) (notes []string) {
	if why := report.WhyLive(call); why != "" {
		notes = append(notes, "ran live ("+why+")")
	}
	if call.GetRechecked() {
		notes = append(notes, "rechecked: all that it read is unchanged")
	}
	if reuse := report.Reuse(call); reuse != "" {
		notes = append(notes, reuse)
	}
	if call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_RUNNING && call.GetActivity() != "" {
		notes = append(notes, report.Clip(call.GetActivity(), 200))
	}
	if call.GetError() != "" {
		notes = append(notes, report.Clip(call.GetError(), 400))
	}
	if call.GetRepaired() {
		notes = append(notes, "its structured answer was accepted after a correction")
	}
	if tree := call.GetWorktree(); tree != nil && !tree.GetGone() {
		notes = append(notes, cli.Line("worktree "+tree.GetPath()+", branch "+tree.GetBranch()))
	}
	return notes
}
