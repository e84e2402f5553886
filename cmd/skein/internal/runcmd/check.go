package runcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/script"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

type verdict struct {
	Script   string              `json:"script"`
	OK       bool                `json:"ok"`
	Errors   []*scriptv1.Problem `json:"errors"`
	Warnings []*scriptv1.Problem `json:"warnings"`
}

func checkCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check <file or name>...",
		Short: "Check scripts without running them",
		Long: `Check scripts without running them: syntax, meta, unknown options, and use of
the clock or of randomness. Unknown agent types and unmapped model aliases are
warnings. Exits with 0 when every script is fit to run.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeScripts(app, -1),
		RunE: connected(app, func(ctx context.Context, c *client, scripts []string) error {
			var exit error
			verdicts := make([]verdict, len(scripts))
			for i, script := range scripts {
				if verdicts[i] = c.check(ctx, script); !verdicts[i].OK {
					exit = cli.ExitFailed
				}
			}
			return cmp.Or(c.app.Print(verdicts, func(w io.Writer) { describeVerdicts(w, verdicts) }), exit)
		}),
	}
}

// check counts a script that cannot be read as unfit, so that the others are still checked.
func (c *client) check(ctx context.Context, word string) verdict {
	var checked *runnerv1.CheckScriptResponse
	script, err := c.script(word)
	if err == nil {
		checked, err = c.CheckScript(ctx, &runnerv1.CheckScriptRequest{Workspace: c.workspace, Script: script})
	}
	v := verdict{
		Script:   word,
		Errors:   append([]*scriptv1.Problem{}, checked.GetErrors()...),
		Warnings: append([]*scriptv1.Problem{}, checked.GetWarnings()...),
	}
	if err != nil {
		v.Errors = append(v.Errors, &scriptv1.Problem{File: word, Message: status.Convert(err).Message()})
	}
	v.OK = len(v.Errors) == 0
	return v
}

func describeVerdicts(w io.Writer, verdicts []verdict) {
	for _, v := range verdicts {
		for _, problem := range v.Errors {
			fmt.Fprintf(w, "error: %s\n%s", cli.Text(script.Describe(problem)), report.Caret(problem))
		}
		for _, problem := range v.Warnings {
			fmt.Fprintf(w, "warning: %s\n%s", cli.Text(script.Describe(problem)), report.Caret(problem))
		}
		if v.OK {
			fmt.Fprintf(w, "ok: %s\n", cli.Line(v.Script))
		}
	}
}
