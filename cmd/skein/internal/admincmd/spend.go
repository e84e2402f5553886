package admincmd

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
)

func spendCommand(app *cli.App) *cobra.Command {
	var by []string
	var since, until, person string
	var all bool
	cmd := &cobra.Command{
		Use:               "spend",
		Short:             "Sum what runs and sessions cost, by person, workflow, model or day",
		Example:           "  skein spend --by day,person --since 7d",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request := &spendv1.ListSpendRequest{Person: person, Since: dayOf(since), Until: dayOf(until)}
			for _, word := range by {
				dimension := spendv1.Dimension(spendv1.Dimension_value["DIMENSION_"+strings.ToUpper(strings.TrimSpace(word))])
				if dimension == spendv1.Dimension_DIMENSION_UNSPECIFIED {
					return cli.Usagef("--by takes day, person, workspace, workflow and model, not %q", word)
				}
				request.By = append(request.By, dimension)
			}
			conn, workspace, err := app.Open(cmd.Context(), stack.Runner)
			if err != nil {
				return err
			}
			if !all {
				request.Workspace = workspace
			}
			list, err := runnerv1.NewRunnerServiceClient(conn).ListSpend(cmd.Context(), request)
			if err != nil {
				return err
			}
			return app.Print(spendJSON(list), func(w io.Writer) { describeSpend(w, request.GetBy(), list) })
		},
	}
	set := cmd.Flags()
	set.StringSliceVar(&by, "by", []string{"person", "workflow"}, "group by these `columns`: day, person, workspace, workflow, model")
	set.StringVar(&since, "since", "30d", "from this `day` on, in UTC: a date, or an age such as 7d")
	set.StringVar(&until, "until", "", "up to and including this `day`")
	set.StringVar(&person, "person", "", "only the spend of the person with this `name`")
	set.BoolVar(&all, "all", false, "in every project")
	return cmd
}

// dayOf turns an age into a date. Anything else is left for the runner to check.
func dayOf(text string) string {
	if age, ok := cli.ParseAge(text); ok {
		return time.Now().UTC().Add(-age).Format(time.DateOnly)
	}
	return text
}

// spendRow has tokens as numbers, where protobuf's JSON would give strings.
type spendRow struct {
	Day          string  `json:"day,omitempty"`
	Person       string  `json:"person,omitempty"`
	Workspace    string  `json:"workspace,omitempty"`
	Workflow     string  `json:"workflow,omitempty"`
	Model        string  `json:"model,omitempty"`
	InputTokens  int64   `json:"inputTokens"`
	OutputTokens int64   `json:"outputTokens"`
	Cost         float64 `json:"cost"`
	ReusedTokens int64   `json:"reusedTokens"`
	ReusedCost   float64 `json:"reusedCost"`
}

func spendJSON(list *spendv1.ListSpendResponse) any {
	row := func(s *spendv1.Spend) spendRow {
		return spendRow{
			s.Day, s.Person, s.Workspace, s.Workflow, s.Model,
			s.InputTokens, s.OutputTokens, s.Cost, s.ReusedTokens, s.ReusedCost,
		}
	}
	rows := []spendRow{}
	for _, s := range list.GetRows() {
		rows = append(rows, row(s))
	}
	return map[string]any{"rows": rows, "total": row(list.GetTotal()), "truncated": list.GetTruncated()}
}

func describeSpend(w io.Writer, by []spendv1.Dimension, list *spendv1.ListSpendResponse) {
	if len(list.GetRows()) == 0 {
		fmt.Fprintln(w, "Nothing was spent in that time.")
		return
	}
	table := cli.NewTable(w)
	line := func(name func(spendv1.Dimension) string, amounts ...string) {
		var cells []string
		for _, dimension := range by {
			cells = append(cells, cli.Line(name(dimension)))
		}
		fmt.Fprintln(table, strings.Join(append(cells, amounts...), "\t"))
	}
	amounts := func(s *spendv1.Spend) []string {
		return []string{
			report.Short(s.GetInputTokens()), report.Short(s.GetOutputTokens()), fmt.Sprintf("%.2f", s.GetCost()),
			report.Short(s.GetReusedTokens()), fmt.Sprintf("%.2f", s.GetReusedCost()),
		}
	}
	line(func(d spendv1.Dimension) string { return strings.ToUpper(plaintext.EnumWord(d)) }, "INPUT", "OUTPUT", "COST", "REUSED", "SAVED")
	for _, s := range list.GetRows() {
		names := []string{"", s.GetDay(), s.GetPerson(), s.GetWorkspace(), s.GetWorkflow(), s.GetModel()}
		line(func(d spendv1.Dimension) string { return names[d] }, amounts(s)...)
	}
	line(func(d spendv1.Dimension) string {
		if slices.Index(by, d) == 0 {
			return "Total"
		}
		return ""
	}, amounts(list.GetTotal())...)
	table.Flush()
	if list.GetTruncated() {
		fmt.Fprintln(w, "More rows are left out, and count in the total. Group by fewer columns, or choose fewer days.")
	}
}
