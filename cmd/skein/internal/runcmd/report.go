package runcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/fspath"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func reportCommand(app *cli.App) *cobra.Command {
	var output string
	var failOn gate
	request := &runnerv1.ReadReportRequest{}
	cmd := &cobra.Command{
		Use:   "report <id>",
		Short: "Write a run's findings, failures, changes and spend",
		Long: `Write a run's findings, failures, changes and spend as Markdown, as SARIF for code
scanning, or as one HTML file that also has the graph and the transcripts.
With --json and no format, print the findings alone.`,
		Example: `  skein report wf_1a2b3c4d5e6f >> "$GITHUB_STEP_SUMMARY"
  skein report wf_1a2b3c4d5e6f --format html --output review.html
  skein report wf_1a2b3c4d5e6f --format sarif --fail-on high > review.sarif`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRuns(app, 1, nil),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			request.Id, request.Format = args[0], strings.ToLower(request.GetFormat())
			if err := c.report(ctx, request, output); err != nil || !failOn.isSet() {
				return err
			}
			values, result, err := c.runWithResult(ctx, request.GetId())
			if err != nil {
				return err
			}
			return failOn.judge(values.GetRun(), findings.Read(values.GetRun(), result, request.GetFindings()))
		}),
	}
	formats := []string{"markdown", "html", "sarif"}
	cmd.Flags().StringVar(&request.Format, "format", "", "the `format`: markdown, html or sarif (default: markdown, or as --output ends)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.Flags().StringVarP(&output, "output", "o", standardStream, "the `file` to write, or - for stdout")
	addFindingsFlag(cmd, &request.Findings)
	failOn.addFlag(cmd)
	return cmd
}

func (c *client) report(ctx context.Context, request *runnerv1.ReadReportRequest, path string) error {
	if extension := strings.ToLower(filepath.Ext(path)); request.GetFormat() == "" && (extension == ".html" || extension == ".sarif") {
		request.Format = extension[1:]
	}
	if mediaType, _ := runnerv1.ReportFile(request.GetFormat()); mediaType == "" {
		return cli.Usagef("--format is markdown, html or sarif, not %q", request.GetFormat())
	}
	write := func(file io.Writer) error { return runnerv1.Report(ctx, c, request, file) }
	if c.app.JSON && request.GetFormat() == "" {
		write = func(file io.Writer) error { return c.findingsAsJSON(ctx, request, file) }
	}
	if path == standardStream {
		return write(os.Stdout)
	}
	return writeOutput(path, write)
}

// findingsAsJSON gives every key, where protobuf's JSON would leave out an empty list.
func (c *client) findingsAsJSON(ctx context.Context, request *runnerv1.ReadReportRequest, file io.Writer) error {
	list, err := c.GetFindings(ctx, &runnerv1.GetFindingsRequest{Id: request.GetId(), Path: request.GetFindings()})
	if err != nil {
		return err
	}
	if list.GetMissing() != "" {
		return findings.Missing(list)
	}
	all := []map[string]any{}
	for _, f := range list.GetFindings() {
		all = append(all, map[string]any{
			"file": f.GetFile(), "line": f.GetLine(), "endLine": f.GetEndLine(), "severity": findings.SeverityWord(f),
			"title": f.GetTitle(), "detail": f.GetDetail(), "fix": f.GetFix(), "category": f.GetCategory(), "status": f.GetStatus(),
		})
	}
	return cli.PrintJSON(file, map[string]any{"findings": all, "gaps": append([]string{}, list.GetGaps()...)})
}

// writeOutput replaces the file that --output names, whole or not at all. Only its owner may read it, as it can hold what agents read.
func writeOutput(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return cli.Usagef("--output: %s is not a regular file; give - for stdout", path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return files.ReplaceWith(fspath.Real(absolute), 0o600, write)
}
