package runcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func addFindingsFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "findings", "", "the `path` of the result's list of findings, such as report.issues (default: findings)")
}

// gate is --fail-on. Its zero value lets everything pass.
type gate struct{ threshold runnerv1.Severity }

func (g *gate) addFlag(cmd *cobra.Command) {
	cmd.Flags().Func("fail-on", "exit with 5 for a finding of this `severity` or worse: "+findings.Severities, func(word string) error {
		if g.threshold = findings.ParseSeverity(word); !g.isSet() || strings.EqualFold(word, "none") {
			return errors.New("give " + findings.Severities)
		}
		return nil
	})
	words := strings.Fields(strings.NewReplacer(",", "", " or", "").Replace(findings.Severities))
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (g *gate) isSet() bool { return g.threshold != runnerv1.Severity_SEVERITY_UNSPECIFIED }

// judge gives the exit of a command with --fail-on. It is nil only for a whole list with nothing severe enough in it.
func (g *gate) judge(run *runnerv1.Run, list *findings.List) error {
	if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		return exitFor(run)
	}
	count, err := findings.AtLeast(list, g.threshold)
	switch {
	case err != nil && list.GetMissing() != "":
		return fmt.Errorf("--fail-on: %w. Name the list with --findings PATH", err)
	case err != nil:
		return fmt.Errorf("--fail-on: %w", err)
	case count > 0:
		found, threshold := plaintext.Count(count, "finding"), plaintext.EnumWord(g.threshold)
		fmt.Fprintf(os.Stderr, "--fail-on: %s of severity %s or worse\n", found, threshold)
		return cli.ExitFindings
	case run.GetFailureCount() == 0 && len(list.GetGaps()) > 0:
		return fmt.Errorf("--fail-on: %s, so findings may be missing", list.GetGaps()[0])
	}
	return exitFor(run)
}

// judge gives the exit of an attempt that has ended.
func (a *attempt) judge(run *runnerv1.Run, result string) error {
	if !a.failOn.isSet() && a.policy.GetFindingsPath() == "" {
		return exitFor(run)
	}
	list := findings.Read(run, result, "")
	if a.failOn.isSet() {
		return a.failOn.judge(run, list)
	}
	if list.GetMissing() != "" && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		fmt.Fprintf(os.Stderr, "warning: --findings: %s\n", cli.Line(findings.Missing(list).Error()))
	}
	return exitFor(run)
}

// findingsTable is empty unless stdout is a terminal and the result has findings.
func findingsTable(app *cli.App, run *runnerv1.Run, resultJSON, path string) string {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return ""
	}
	list := findings.Read(run, resultJSON, path)
	if list.GetMissing() != "" {
		return ""
	}
	var table strings.Builder
	styled := &colorprofile.Writer{Forward: &table, Profile: colorprofile.Detect(os.Stdout, os.Environ())}
	describeFindings(styled, app, run, list, resultJSON, width)
	return table.String()
}

func describeFindings(w io.Writer, app *cli.App, run *runnerv1.Run, list *findings.List, resultJSON string, width int) {
	const usualWidth, widest, mostMembers, memberRunes = 80, 140, 12, 400
	if width = min(width, widest); width == 0 {
		width = usualWidth
	}
	rows, shortened := progress.FindingsTable(list, width)
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\n\n", strings.Join(rows, "\n"))
	}
	fmt.Fprintln(w, progress.Bold(cli.Line(findings.Summary(list))))

	members := findings.Beside(resultJSON, list.GetPath())
	for _, member := range members[:min(len(members), mostMembers)] {
		whole := member.Name + ": " + member.Text
		line := plaintext.ClipRunes(whole, memberRunes)
		shortened = shortened || line != whole
		fmt.Fprintln(w, cli.Line(line))
	}
	if shortened || len(members) > mostMembers {
		fmt.Fprintf(w, "This is shortened. For all of it: %s\n", commandLine(app, "report", run.GetId(), "-o", "report.html"))
	} else {
		fmt.Fprintln(w, progress.Faint("The whole result: "+commandLine(app, "show", run.GetId(), "--json")))
	}
}
