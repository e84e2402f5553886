package runcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// whyNotReady explains each state in which a change is applied only if it is named.
var whyNotReady = map[changesv1.ChangeState]string{
	worktree.Working:    "still in use",
	worktree.Unfinished: "unfinished",
	worktree.Superseded: "superseded by later work",
	worktree.Lost:       "its worktree was deleted; a resume runs it again",
}

func diffCommand(app *cli.App) *cobra.Command {
	var stat bool
	cmd := &cobra.Command{
		Use:     "diff <id> [call...]",
		Short:   "Show what isolated agents changed",
		Long:    "Show the changes that wait in worktrees, call by call.",
		Example: "  skein diff wf_3f9a1c27b04e --stat\n  skein diff wf_3f9a1c27b04e 'migrate parser'",
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "list the files, with counts of lines in place of patches")
	return changesCommand(app, cmd, func(ctx context.Context, c *changesClient, calls []string) error {
		listed, err := c.get(ctx, calls, !stat)
		changes := listed.GetChanges()
		if err == nil && len(changes) > 1 {
			err = c.fetchOmittedPatches(ctx, changes)
		}
		if err != nil {
			return err
		}
		if app.JSON {
			err = cli.PrintJSON(os.Stdout, report.Diff{Changes: report.NewChanges(changes), SetAside: listed.GetSetAside()})
		} else {
			err = printChanges(changes, stat)
			describeSetAside(os.Stderr, listed.GetSetAside())
		}
		if err == nil && slices.ContainsFunc(changes, lacksPatch) {
			fmt.Fprintln(os.Stderr, "Some patches are too large to show. `git diff` in the worktree has them.")
			return cli.ExitPartial
		}
		return err
	})
}

func lacksPatch(change *changesv1.Change) bool {
	return slices.ContainsFunc(change.GetFiles(), (*changesv1.FileChange).GetPatchOmitted)
}

// fetchOmittedPatches asks for each change alone whose patches did not fit into one answer with the others.
func (c *changesClient) fetchOmittedPatches(ctx context.Context, changes []*changesv1.Change) error {
	for i, change := range changes {
		if !lacksPatch(change) {
			continue
		}
		alone, err := c.get(ctx, []string{change.GetName()}, true)
		if err != nil {
			return err
		}
		copy(changes[i:i+1], alone.GetChanges())
	}
	return nil
}

func printChanges(changes []*changesv1.Change, stat bool) error {
	var text strings.Builder
	var open []*changesv1.Change
	closed := map[changesv1.ChangeState]int{}
	for _, change := range changes {
		if !report.IsOpen(change) {
			closed[change.GetState()]++
			continue
		}
		open = append(open, change)
		writeChange(&text, change, stat)
	}
	if stat && len(open) > 0 {
		fmt.Fprintf(&text, "%s.\n", summarizeChanges(open))
	}
	if len(open) == 0 {
		fmt.Fprintln(os.Stderr, "No changes wait in worktrees.")
	}
	for _, state := range []changesv1.ChangeState{worktree.Applied, worktree.Discarded} {
		if closed[state] > 0 {
			fmt.Fprintf(os.Stderr, "Already %s: %s.\n", plaintext.EnumWord(state), plaintext.Count(closed[state], "change"))
		}
	}
	return printDiff(text.String())
}

// changeTitle is one line, which starts with # so that `git apply` passes over it.
func changeTitle(change *changesv1.Change) string {
	title := "# " + cli.Line(change.GetLabel())
	if change.GetCall() != 0 {
		title = fmt.Sprintf("#%d %s", change.GetCall(), cli.Line(change.GetLabel()))
	} else if change.GetName() != change.GetLabel() {
		title += " (" + cli.Line(change.GetName()) + ")"
	}
	if why := whyNotReady[change.GetState()]; why != "" {
		title += ": " + why
	}
	return title
}

func writeChange(w io.Writer, change *changesv1.Change, stat bool) {
	fmt.Fprintln(w, changeTitle(change))
	table := cli.NewTable(w)
	for _, file := range change.GetFiles() {
		switch {
		case stat:
			fmt.Fprintf(table, "  %s\t%s\t%s\n", plaintext.EnumWord(file.GetStatus()), fileTitle(file), fileCounts(file))
		case file.GetPatchOmitted():
			fmt.Fprintf(w, "# %s: %s, too large to show\n", fileTitle(file), fileCounts(file))
		case file.GetIgnored():
			fmt.Fprintf(w, "# git ignores %s\n%s", fileTitle(file), file.GetPatch())
		default:
			fmt.Fprint(w, file.GetPatch())
		}
	}
	_ = table.Flush() // w is in memory
	fmt.Fprintln(w)
}

func fileTitle(file *changesv1.FileChange) string {
	if file.GetOldPath() != "" {
		return cli.Line(file.GetOldPath() + " → " + file.GetPath())
	}
	return cli.Line(file.GetPath())
}

func fileCounts(file *changesv1.FileChange) string {
	counts := fmt.Sprintf("+%d -%d", file.GetAdditions(), file.GetDeletions())
	if file.GetBinary() {
		counts = "binary"
	}
	if file.GetNewMode() != "" {
		counts += ", mode " + file.GetNewMode()
	}
	if file.GetIgnored() {
		counts += ", ignored by git"
	}
	return counts
}

// printDiff colours a diff for a terminal, and writes it unchanged to a pipe or a file.
func printDiff(diff string) error {
	if !cli.IsTerminal(os.Stdout) {
		_, err := os.Stdout.WriteString(diff)
		return err
	}
	var painted strings.Builder
	for line := range strings.Lines(cli.Text(diff)) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "#"):
			line = progress.Bold(progress.Paint(ansi.Yellow, line))
		case strings.HasPrefix(line, "diff --git "):
			line = progress.Bold(line)
		case strings.HasPrefix(line, "@@"):
			line = progress.Paint(ansi.Cyan, line)
		case strings.HasPrefix(line, "+"):
			line = progress.Paint(ansi.Green, line)
		case strings.HasPrefix(line, "-"):
			line = progress.Paint(ansi.Red, line)
		}
		painted.WriteString(line + "\n")
	}
	_, err := colorprofile.NewWriter(os.Stdout, os.Environ()).WriteString(painted.String())
	return err
}
