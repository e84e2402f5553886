package triggercmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

func listCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the triggers, with the next time and the last result",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := connect(cmd.Context(), app)
			if err != nil {
				return err
			}
			list, err := c.ListTriggers(cmd.Context(), &triggersv1.ListTriggersRequest{Workspace: c.workspace})
			if err != nil {
				return err
			}
			return app.Print(list, func(w io.Writer) { describeAll(w, list.GetTriggers()) })
		},
	}
}

func describeAll(w io.Writer, all []*triggersv1.Trigger) {
	if len(all) == 0 {
		fmt.Fprintln(w, "There are no triggers. `skein triggers add --help` shows how to make one.")
		return
	}
	table := cli.NewTable(w)
	fmt.Fprintln(table, "NAME\tWORKFLOW\tWHEN\tNEXT\tLAST")
	for _, t := range all {
		last := "-"
		if firings := t.GetFirings(); len(firings) > 0 {
			last = strings.TrimSpace(result(firings[0]) + " " + firings[0].GetRunId())
		}
		spec := t.GetSpec()
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cli.Line(spec.GetName()), cli.Line(spec.GetWorkflow()), when(spec), next(t), last)
	}
	table.Flush()
	for _, t := range all {
		describeBlock(w, t)
	}
}

func showCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show a trigger and its last firings"}
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error {
		found, err := c.GetTrigger(ctx, &triggersv1.GetTriggerRequest{Workspace: c.workspace, Name: name})
		if err != nil {
			return err
		}
		return app.Print(found, func(w io.Writer) {
			c.describeState(w, found.GetTrigger())
			describeSpec(w, found.GetTrigger())
			describeFirings(w, found.GetTrigger().GetFirings())
		})
	})
}

func (c *client) describeState(w io.Writer, t *triggersv1.Trigger) {
	name, workflow := cli.Line(t.GetSpec().GetName()), cli.Line(t.GetSpec().GetWorkflow())
	switch {
	case t.GetPaused():
		fmt.Fprintf(w, "%s is paused.\n", name)
	case t.GetWebhookPath() != "":
		address := strings.TrimSuffix(c.app.ServerToShow(), "/") + t.GetWebhookPath()
		fmt.Fprintf(w, "%s runs %s for deliveries to %s\n", name, workflow, address)
	default:
		fmt.Fprintf(w, "%s next runs %s at %s.\n", name, workflow, localTime(t.GetNextTime()))
	}
	describeBlock(w, t)
}

func describeBlock(w io.Writer, t *triggersv1.Trigger) {
	name := cli.Line(t.GetSpec().GetName())
	if t.GetBlocked() != "" {
		fmt.Fprintf(w, "\n%s waits: %s.\n", name, strings.TrimSuffix(cli.Line(t.GetBlocked()), "."))
	}
	if t.GetConfirmDigest() != "" {
		fmt.Fprintf(w, "Review it with `skein triggers confirm %s`.\n", name)
	}
}

func describeSpec(w io.Writer, t *triggersv1.Trigger) {
	spec, policy := t.GetSpec(), t.GetSpec().GetPolicy()
	fmt.Fprintln(w)
	table := cli.NewTable(w)
	row := func(label string, isSet bool, value any) {
		if isSet {
			fmt.Fprintf(table, "%s\t%s\n", label, cli.Line(plaintext.ClipRunes(fmt.Sprint(value), 200)))
		}
	}
	row("When", true, when(spec))
	row("Script", true, fmt.Sprintf("%.12s, confirmed by %s", t.GetDigest(), t.GetConfirmedBy()))
	row("Owner", t.GetOwner() != nil, t.GetOwner().GetName())
	row("Ref", spec.GetGitRef() != "", spec.GetGitRef())
	row("Args", spec.GetArgsJson() != "", spec.GetArgsJson())
	row("Mode", policy.GetApprovalMode() != "", policy.GetApprovalMode())
	row("Model", policy.GetModel() != "", policy.GetModel())
	row("Allow", len(policy.GetAllow()) > 0, strings.Join(policy.GetAllow(), ", "))
	row("Max cost", policy.GetCaps().GetMaxCost() > 0, policy.GetCaps().GetMaxCost())
	row("Max tokens", policy.GetCaps().GetMaxTotalTokens() > 0, policy.GetCaps().GetMaxTotalTokens())
	row("Budget", policy.GetBudget() > 0, policy.GetBudget())
	row("Reuse", policy.GetReuse(), "yes")
	row("Attended", policy.GetAttended(), "yes")
	table.Flush()
}

func describeFirings(w io.Writer, firings []*triggersv1.Firing) {
	if len(firings) == 0 {
		return
	}
	table := cli.NewTable(w)
	fmt.Fprintln(table, "\nFIRED\tBY\tRESULT\tRUN OR REASON")
	for _, f := range firings {
		detail := cli.Line(cmp.Or(f.GetRunId(), f.GetReason()))
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", localTime(f.GetTime()), plaintext.EnumWord(f.GetCause()), result(f), detail)
	}
	table.Flush()
}

func when(spec *triggersv1.Spec) string {
	if s := spec.GetSchedule(); s != nil {
		return cli.Line(s.GetCron() + " " + cmp.Or(s.GetTimeZone(), "UTC"))
	}
	return "webhook"
}

func next(t *triggersv1.Trigger) string {
	switch {
	case t.GetPaused():
		return "paused"
	case t.GetBlocked() != "":
		return "waits"
	case t.GetNextTime() == nil:
		return "-"
	}
	return localTime(t.GetNextTime())
}

func result(f *triggersv1.Firing) string {
	switch run := f.GetRun(); {
	case f.GetState() == triggersv1.FiringState_FIRING_STATE_FAILED:
		return "not started"
	case f.GetRunId() == "":
		return plaintext.EnumWord(f.GetState())
	case run == nil:
		return "removed"
	case len(run.GetRequests()) > 0:
		return "needs an answer"
	case run.GetFailureCount() > 0:
		return plaintext.EnumWord(run.GetStatus()) + " with failures"
	default:
		return plaintext.EnumWord(run.GetStatus())
	}
}

func localTime(t *timestamppb.Timestamp) string {
	return t.AsTime().Local().Format("2006-01-02 15:04 MST")
}
