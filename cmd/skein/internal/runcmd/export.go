package runcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// standardStream names stdin or stdout in place of a file.
const standardStream = "-"

func exportCommand(app *cli.App) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "export <id>",
		Short: "Write a run, with its replies, to a file",
		Long: `Write a run that is not live to a file, for ` + "`skein import`" + ` or ` + "`skein run --replay`" + `.
The file holds the script, the args, the result and all that the agents read.`,
		Example:           "  skein export wf_1a2b3c4d5e6f --output audit.skein",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRuns(app, 1, ended),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			if output == "" {
				output = args[0] + ".skein"
			}
			return c.export(ctx, args[0], output)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write, or - for stdout (default: <id>.skein)")
	return cmd
}

func (c *client) export(ctx context.Context, id, path string) error {
	write := func(file io.Writer) error { return runnerv1.Export(ctx, c, id, file) }
	if path == standardStream {
		if cli.IsTerminal(os.Stdout) {
			return cli.Usagef("an export is not text: redirect it, or give --output a file")
		}
		return write(os.Stdout)
	}
	if err := writeOutput(path, write); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return c.app.Print(map[string]any{"runId": id, "file": path, "bytes": info.Size()}, func(w io.Writer) {
		fmt.Fprintf(w, "Wrote %s to %s.\n", id, cli.Line(path))
	})
}

func importCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "import <file>",
		Short: "Add an exported run to this project",
		Long: `Add the run in a file (- for stdin) to this project. It can then be shown and
resumed, and --reuse takes its replies. It brings no approval mode, rule or grant.

Its results and replies are believed, so import only a file that you trust.`,
		Example: "  skein import audit.skein\n  skein run audit --reuse",
		Args:    cobra.ExactArgs(1),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			imported, err := c.importFile(ctx, args[0], false)
			if err != nil {
				return err
			}
			return c.printImport(imported)
		}),
	}
}

func (c *client) importFile(ctx context.Context, path string, forReplay bool) (_ *runnerv1.ImportRunResponse, err error) {
	file := os.Stdin
	if path != standardStream {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	if info, err := file.Stat(); err == nil && info.Size() > runnerv1.MaxExportBytes {
		return nil, fmt.Errorf("%s: %w", path, runnerv1.ErrExportTooLarge)
	}
	imported, err := runnerv1.Import(ctx, c, &runnerv1.ImportRunRequest{Workspace: c.workspace, ForReplay: forReplay}, file)
	if err != nil {
		return nil, fmt.Errorf("%s was not imported: %s", path, status.Convert(err).Message())
	}
	return imported, nil
}

func (c *client) printImport(imported *runnerv1.ImportRunResponse) error {
	run := imported.GetRun()
	state := plaintext.EnumWord(run.GetStatus())
	described := map[string]any{
		"runId": run.GetId(), "name": run.GetName(), "status": state, "workspace": run.GetWorkspace(),
		"alreadyStored": imported.GetAlreadyStored(), "replies": imported.GetReplies(),
		"warnings": append([]string{}, imported.GetWarnings()...),
	}
	return c.app.Print(described, func(w io.Writer) {
		if imported.GetAlreadyStored() {
			fmt.Fprintf(w, "The store has %s already, in %s.\n", run.GetId(), cli.Line(run.GetWorkspace()))
			return
		}
		turns := plaintext.Count(int(imported.GetReplies()), "turn")
		fmt.Fprintf(w, "Imported %s (%s, %s), with %s for --reuse.\n", run.GetId(), cli.Line(run.GetName()), state, turns)
		for _, warning := range imported.GetWarnings() {
			fmt.Fprintln(w, cli.Line(warning))
		}
		if run.IsSuspended() {
			fmt.Fprintf(w, "To go on with it: %s\n", commandLine(c.app, "resume", run.GetId()))
		}
	})
}

// recordedRun gives the id of the run that --replay names. A file is stored first, as a copy that offers no reply for reuse.
func (c *client) recordedRun(ctx context.Context, word string) (id string, _ error) {
	if isID := strings.HasPrefix(word, "wf_") && !strings.ContainsAny(word, "./"); isID || word == "" {
		return word, nil
	}
	imported, err := c.importFile(ctx, word, true)
	return imported.GetRun().GetId(), err
}

// movedTo gives the folder that a run is to go on in: the one that --workspace names, or none to leave the run where it was.
// A server's runs stay in the workspaces that it serves.
func (c *client) movedTo() string {
	if c.app.NamesWorkspace() && c.app.Server() == "" {
		return c.workspace
	}
	return ""
}
