package runcmd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/jsonstream"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// How many failures and allow rules a summary lists.
const summaryLimit = 10

// conclude prints the result, then the summary, where a long result cannot push it out of sight.
func (a *attempt) conclude(ctx context.Context, c *client, started *runnerv1.Run, signalled bool) error {
	ended, result, err := c.runWithResult(ctx, started.GetId())
	if err != nil {
		return a.lost(started, err)
	}
	run := ended.GetRun()
	switch {
	case a.app.JSON && len(result) == 0:
		err = cli.PrintJSON(os.Stdout, report.NewOutcome(run, ""))
	case a.app.JSON:
		err = cli.PrintFill(cli.WithGaps(report.NewOutcome(run, string(cli.Gap())), cli.RawJSON(jsonstream.Split(result))))
	case len(result) > 0:
		err = printResult(a.app, run, result)
	}

	var summary bytes.Buffer
	fmt.Fprintln(&summary, report.Headline(run, time.Now()))
	report.Troubles(&summary, run, summaryLimit)
	again := allowFlags(a.policy.GetAllow())
	if a.demo {
		again = append(again, "--demo")
	}
	advise(&summary, a.app, run, again)
	adviseChanges(&summary, a.app, run)
	if hint := report.ReuseHint(run); hint != "" {
		fmt.Fprintln(&summary, hint)
	}
	_, _ = summary.WriteTo(os.Stderr) // there is nowhere left to report to
	if err != nil {
		return fmt.Errorf("print the result: %w; `%s` has it", err, commandLine(a.app, "show", run.GetId()))
	}
	if signalled && run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		return cli.ExitInterrupted
	}
	return a.judge(run, result)
}

func exitFor(run *runnerv1.Run) error {
	switch run.GetStatus() {
	case runnerv1.RunStatus_RUN_STATUS_COMPLETED:
		if run.GetFailureCount() > 0 {
			return cli.ExitPartial
		}
		return nil
	case runnerv1.RunStatus_RUN_STATUS_PAUSED:
		return cli.ExitPaused
	case runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, runnerv1.RunStatus_RUN_STATUS_CANCELLED:
		return cli.ExitInterrupted
	default:
		return cli.ExitFailed
	}
}

// advise writes the commands that would take a run further. It repeats flags, because a new --allow replaces the last.
func advise(w io.Writer, app *cli.App, run *runnerv1.Run, flags []string) {
	id := run.GetId()
	for _, request := range run.GetRequests() {
		words, answer := []string{"answer", id}, "ANSWER"
		if len(run.GetRequests()) > 1 {
			words = append(words, "--request", request.GetId())
		}
		if request.GetAction() != nil {
			answer = "once|run|always|deny"
		}
		fmt.Fprintf(w, "To answer: %s %s\n", commandLine(app, words...), answer)
	}
	if run.IsLive() || exitFor(run) == nil {
		return
	}

	resume := func(rules []string) string {
		return commandLine(app, slices.Concat([]string{"resume", id}, flags, allowFlags(rules))...)
	}
	var wanted []string
	mendable := run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED
	for _, failure := range run.GetFailures() {
		mendable = mendable || failure.GetKind() == runnerv1.FailureKind_FAILURE_KIND_AGENT
		if rule := failure.GetAllowRule(); rule != "" && !slices.Contains(wanted, rule) {
			wanted = append(wanted, rule)
		}
	}
	switch held := run.GetHeldCommands(); {
	case len(held) > 0:
		again := ""
		for _, command := range held {
			again += fmt.Sprint(" --fresh ", command.GetCall())
		}
		fmt.Fprintf(w, "To run what is held again: %s%s\nTo go on without: %s --keep\n", resume(nil), again, resume(nil))
	case mendable && app.Server() == "" && !fspath.Exists(run.GetWorkspace()):
		fmt.Fprintf(w, "To go on in the project's new folder: %s --workspace FOLDER\n", resume(nil))
	case run.GetOutsideChanges() != nil:
		fmt.Fprintf(w, "To go on, asking again only where an agent would see something else: %s --recheck\n", resume(nil))
	case mendable:
		fmt.Fprintf(w, "To go on, reusing finished work: %s\n", resume(nil))
	}
	if len(wanted) > 0 {
		fmt.Fprintf(w, "To allow what was refused and go on: %s\n", resume(wanted[:min(len(wanted), summaryLimit)]))
	}
	if rest := len(wanted) - summaryLimit; rest > 0 {
		fmt.Fprintf(w, "That leaves out %s. --approval-mode auto-edit allows every edit, and yolo everything.\n",
			plaintext.Count(rest, "rule"))
	}
}

func allowFlags(rules []string) (flags []string) {
	for _, rule := range rules {
		flags = append(flags, "--allow", rule)
	}
	return flags
}

// commandLine is a command that can be pasted into a shell, although its words may come from a model.
func commandLine(app *cli.App, words ...string) string {
	if server := app.ServerToShow(); server != "" && os.Getenv("SKEIN_SERVER") != app.Server() {
		words = append(slices.Clone(words), "--server", server)
	}
	line := "skein"
	for _, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil { // a NUL, which no command line can hold
			quoted = "''"
		}
		line += " " + quoted
	}
	return line
}
