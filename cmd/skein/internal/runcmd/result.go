package runcmd

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/jsonstream"
)

// runWithResult reads a run, and its result as JSON. A large one comes in parts, since gRPC would hold several copies of it whole.
func (c *client) runWithResult(ctx context.Context, id string) (*runnerv1.GetRunResponse, string, error) {
	first, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(0))})
	if first.GetResultSize() == 0 {
		return first, first.GetResultJson(), err
	}
	var result strings.Builder
	result.Grow(int(first.GetResultSize()))
	result.Write(first.GetResultPart())
	for int64(result.Len()) < first.GetResultSize() {
		next, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(result.Len()))})
		if err != nil {
			return nil, "", err
		}
		if next.GetRun().GetAttempt() != first.GetRun().GetAttempt() || len(next.GetResultPart()) == 0 {
			return nil, "", fmt.Errorf("run %s was resumed while its result was being read", id)
		}
		result.Write(next.GetResultPart())
	}
	return first, result.String(), nil
}

// printResult writes a run's result to stdout. Only a terminal needs protecting from what it holds.
func printResult(app *cli.App, run *runnerv1.Run, result string) error {
	out := bufio.NewWriter(os.Stdout)
	if last := writeResult(out, app, run, result, "", cli.IsTerminal(os.Stdout)); !strings.HasSuffix(last, "\n") {
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// writeResult writes findings as a table if stdout is a terminal, a string as it is, and any other value as JSON.
// It returns the last piece that it wrote.
func writeResult(out *bufio.Writer, app *cli.App, run *runnerv1.Run, result, findingsPath string, printable bool) (last string) {
	pieces := jsonstream.Indent(jsonstream.Split(result), "")
	if table := findingsTable(app, run, result, findingsPath); table != "" {
		pieces, printable = jsonstream.Split(table), false
	} else if strings.HasPrefix(result, `"`) {
		pieces = jsonstream.Unquote(result)
	}
	for last = range pieces {
		if printable {
			last = cli.Text(last)
		}
		_, _ = out.WriteString(last) // Flush reports a failure
	}
	return last
}
