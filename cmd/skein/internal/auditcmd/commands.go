// Package auditcmd holds the command that reads the audit record.
package auditcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/audit"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type flags struct {
	request       auditv1.ListAuditRequest
	since, before string
	all           bool
	limit         int
}

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	f := &flags{}
	cmd := &cobra.Command{
		Use:               "audit",
		Short:             "List who started, stopped, removed and approved what, the newest first",
		Example:           "  skein audit --since 7d --action approval",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			page, err := f.list(cmd.Context(), app)
			if err != nil {
				return err
			}
			err = app.Print(page, func(w io.Writer) { describe(w, page.GetEntries(), f.all) })
			if token := page.GetNextPageToken(); token != "" {
				fmt.Fprintf(os.Stderr, "There are older entries; --page %s goes on, and --limit 0 lists them all.\n", cli.Line(token))
			}
			return err
		},
	}
	set := cmd.Flags()
	set.BoolVar(&f.all, "all", false, "list the entries of every project")
	set.StringVar(&f.request.Run, "run", "", "only those of the run with this `id`")
	set.StringVar(&f.request.Session, "session", "", "only those of the session with this `id`, and of its runs")
	set.StringVar(&f.request.Actor, "actor", "", "only those of this `actor`, such as cli:ci")
	set.StringVar(&f.request.Action, "action", "", "only this `action`, such as run.start, or all of run, approval, session or trigger")
	set.StringVar(&f.since, "since", "", "only those from this `time` on: an age such as 12h or 30d, a date, or RFC 3339")
	set.StringVar(&f.before, "before", "", "only those before this `time`")
	set.IntVarP(&f.limit, "limit", "n", 50, "list at most `N` entries; 0 lists all")
	set.StringVar(&f.request.PageToken, "page", "", "go on from the `token` that the last listing gave")
	return []*cobra.Command{cmd}
}

func (f *flags) list(ctx context.Context, app *cli.App) (all *auditv1.ListAuditResponse, err error) {
	request := &f.request
	if f.limit < 0 {
		return nil, cli.Usagef("--limit takes a positive number, or 0 for no limit")
	}
	if request.Since, err = parseMoment("--since", f.since); err != nil {
		return nil, err
	}
	if request.Before, err = parseMoment("--before", f.before); err != nil {
		return nil, err
	}
	if !f.all {
		if request.Workspace, err = app.Workspace(); err != nil {
			return nil, err
		}
	}
	conn, err := app.Connect(ctx, stack.Session)
	if err != nil {
		return nil, err
	}
	all = &auditv1.ListAuditResponse{}
	for {
		if request.PageSize = audit.MaxPageSize; f.limit > 0 {
			request.PageSize = int32(min(f.limit-len(all.Entries), audit.MaxPageSize))
		}
		page, err := sessionv1.NewSessionServiceClient(conn).ListAudit(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Entries, all.NextPageToken = append(all.Entries, page.GetEntries()...), page.GetNextPageToken()
		if request.PageToken = all.NextPageToken; request.PageToken == "" || len(all.Entries) == f.limit {
			return all, nil
		}
	}
}

func parseMoment(flag, text string) (*timestamppb.Timestamp, error) {
	if text == "" {
		return nil, nil
	}
	if age, ok := cli.ParseAge(text); ok {
		return timestamppb.New(time.Now().Add(-age)), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return timestamppb.New(moment), nil
		}
	}
	return nil, cli.Usagef("%s takes an age such as 12h or 30d, a date such as 2027-01-31, or an RFC 3339 time, not %q", flag, text)
}

func describe(w io.Writer, entries []*auditv1.Entry, withWorkspace bool) {
	if len(entries) == 0 {
		fmt.Fprintln(w, "No entries.")
		return
	}
	table := cli.NewTable(w)
	defer table.Flush()
	row := func(project string, cells ...string) {
		if withWorkspace {
			cells = append(cells, project)
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(cli.Line(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("PROJECT", "TIME", "ACTOR", "FROM", "ACTION", "IN", "ANSWER", "MODE", "DIGEST", "SUBJECT")
	for _, e := range entries {
		row(e.GetWorkspace(), e.GetTime().AsTime().Local().Format(time.DateTime), e.GetActor(), e.GetAddress(), e.GetAction(),
			cmp.Or(e.GetRunId(), e.GetSessionId()), report.Clip(e.GetAnswer(), 20), e.GetApprovalMode(),
			e.GetDigest()[:min(len(e.GetDigest()), 16)], report.Clip(e.GetSubject(), 100))
	}
}
