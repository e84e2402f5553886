package runcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// shownResultBytes keeps a long result from pushing the plan out of sight. --json has all of it.
const shownResultBytes = 2 << 10

func (c *client) dryRun(ctx context.Context, request *runnerv1.DryRunRequest) error {
	dry, err := c.DryRun(ctx, request)
	if err != nil {
		return err
	}
	run := dry.GetRun()
	described := report.NewRun(run, dry.GetCalls(), dry.GetLogs())
	described.Result, described.OutsideChanges = report.NewOutcome(run, dry.GetResultJson()).Result, dry.GetOutsideChanges()
	withEstimate := struct {
		report.Run
		Estimate *estimateJSON `json:"estimate"`
	}{described, newEstimateJSON(dry.GetEstimate())}
	err = c.app.Print(withEstimate, func(w io.Writer) {
		fmt.Fprintf(w, "Dry run of %s. No model was called, and nothing was changed.\n", cli.Line(run.GetName()))
		describePlan(w, dry)
		describeEstimate(w, dry)
		for _, line := range dry.GetLogs() {
			if line.GetSystem() || line.GetWarning() {
				fmt.Fprintln(w, progress.Log(line))
			}
		}
		if len(dry.GetOutsideChanges()) > 0 {
			listChanges(w, dry.GetOutsideChanges())
			fmt.Fprintln(w, "A resume would ask about that first. The above is what --recheck would do.")
		}
		if len(run.GetHeldCommands()) > 0 {
			fmt.Fprintln(w, "A resume would pause at these, unless it is given --fresh NUMBER to run one, or --keep to run none.")
		}
		if result := dry.GetResultJson(); result != "" {
			fmt.Fprintf(w, "\nThe result, on made-up answers:\n%s\n", cli.Text(plaintext.ClipBytes(report.Value(result), shownResultBytes)))
		}
		report.Troubles(w, run, summaryLimit)
	})
	if err != nil {
		return err
	}
	return exitFor(run)
}

// describePlan lists each phase with the first few calls that would run in it.
func describePlan(w io.Writer, dry *runnerv1.DryRunResponse) {
	// Held commands are listed apart, since they would neither run nor be reused.
	calls := slices.DeleteFunc(slices.Clone(dry.GetCalls()), func(call *runnerv1.Call) bool {
		isThisCall := func(held *runnerv1.HeldCommand) bool { return held.GetCall() == call.GetId() }
		return slices.ContainsFunc(dry.GetRun().GetHeldCommands(), isThisCall)
	})
	var titles []string
	for _, phase := range dry.GetRun().GetPhases() {
		titles = append(titles, phase.GetTitle())
	}
	byPhase := map[string][]*runnerv1.Call{}
	for _, call := range calls {
		title := call.GetPhase()
		if byPhase[title] == nil && !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
		byPhase[title] = append(byPhase[title], call)
	}
	for _, title := range titles {
		live, counts := wouldRun(byPhase[title])
		fmt.Fprintf(w, "\n%s: %s\n", cmp.Or(cli.Line(title), "Outside any phase"), counts)
		for _, call := range live[:min(len(live), summaryLimit)] {
			line := report.Label(call)
			if why := report.WhyLive(call); why != "" {
				line += " (" + why + ")"
			}
			fmt.Fprintf(w, "  %s\n", line)
		}
		if rest := len(live) - summaryLimit; rest > 0 {
			fmt.Fprintf(w, "  and %d more\n", rest)
		}
	}
	live, counts := wouldRun(calls)
	fmt.Fprintf(w, "\nIn all: %s.\nCounts that depend on an agent's answer are estimates.\n", counts)
	if len(live) > 0 && len(live) < len(calls) {
		fmt.Fprintln(w, "If a call changes files for the first time, the results that follow it will run again too.")
	}
}

// wouldRun picks the calls that would not be reused, and counts both sorts in words.
func wouldRun(calls []*runnerv1.Call) (live []*runnerv1.Call, counts string) {
	kinds := map[runnerv1.CallKind]int{}
	for _, call := range calls {
		if call.GetStatus() != runnerv1.CallStatus_CALL_STATUS_CACHED {
			live = append(live, call)
			kinds[call.GetKind()]++
		}
	}
	counts = plaintext.Count(kinds[runnerv1.CallKind_CALL_KIND_AGENT], "agent")
	if n := kinds[runnerv1.CallKind_CALL_KIND_EXEC]; n > 0 {
		counts += ", " + plaintext.Count(n, "command")
	}
	if n := kinds[runnerv1.CallKind_CALL_KIND_CHECKPOINT]; n > 0 {
		counts += ", " + plaintext.Count(n, "checkpoint")
	}
	if n := kinds[runnerv1.CallKind_CALL_KIND_WORKTREE]; n > 0 {
		counts += ", " + plaintext.Count(n, "worktree call")
	}
	counts += " would run"
	if reused := len(calls) - len(live); reused > 0 {
		counts += fmt.Sprintf("; %s would be reused", plaintext.Count(reused, "result"))
	}
	return live, counts
}
