package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func pauseCommand(app *cli.App) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:               "pause <id>",
		Short:             "Pause a live run once its agents have finished their current turn",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRuns(app, 1, (*runnerv1.Run).IsLive),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			paused, err := c.PauseRun(ctx, &runnerv1.PauseRunRequest{Id: args[0]})
			run := paused.GetRun()
			if err == nil && wait {
				err = rpc.WatchRun(ctx, c, args[0], func(events []*runnerv1.RunEvent) {
					for _, event := range events {
						if event.GetRun() != nil {
							run = event.GetRun()
						}
					}
				})
			}
			if err != nil {
				return err
			}
			return c.printState(run)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return only when the run has stopped")
	return cmd
}

func cancelCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel <id> [call]",
		Short: "Stop a live or paused run now, or one of its agents",
		Long: `Stop a live or paused run now. With an agent's number or label, stop only that
agent: the script gets null for it, and goes on.`,
		Args: cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeRuns(app, 1, func(run *runnerv1.Run) bool {
			return run.IsLive() || run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED
		}),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			if len(args) == 2 {
				return c.cancelCall(ctx, args[0], args[1])
			}
			cancelled, err := c.CancelRun(ctx, &runnerv1.CancelRunRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return c.printState(cancelled.GetRun())
		}),
	}
}

// cancelCall stops the call with this number, or else the one open agent with this label.
func (c *client) cancelCall(ctx context.Context, id, which string) error {
	view, err := c.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: id})
	if err != nil {
		return err
	}
	var named, open []*runnerv1.Call
	for _, call := range view.GetCalls() {
		if strconv.Itoa(int(call.GetId())) == strings.TrimPrefix(which, "#") {
			named, open = []*runnerv1.Call{call}, nil
			break
		}
		if call.GetLabel() != which {
			continue
		}
		if named = append(named, call); call.GetEndTime() == nil {
			open = append(open, call)
		}
	}
	switch {
	case len(named) == 0:
		return fmt.Errorf("no call has the number or label %q; `%s` lists them", which, commandLine(c.app, "show", id))
	case len(open) > 1:
		return cli.Usagef("%d open calls have the label %q; give one's number, such as %d", len(open), which, open[0].GetId())
	case len(open) == 1:
		named = open
	}
	stopped, err := c.CancelCall(ctx, &runnerv1.CancelCallRequest{Id: view.GetRun().GetId(), Call: named[0].GetId()})
	if err != nil {
		return err
	}
	call := stopped.GetCall()
	return c.app.Print(report.NewCall(call), func(w io.Writer) {
		fmt.Fprintf(w, "#%d %s was stopped. The run goes on.\n", call.GetId(), report.Label(call))
	})
}

func answerCommand(app *cli.App) *cobra.Command {
	var requestID string
	var stayPaused bool
	cmd := &cobra.Command{
		Use:   "answer <id> [answer]",
		Short: "Answer a run's checkpoint or request for approval",
		Long: `Answer a checkpoint with text, or with one of its choices. Answer a request for
approval with once, run (for the rest of the run), always or deny. With no
answer, list what the run asks. With --server, the answer to a paused run's last
checkpoint resumes it. Otherwise it goes on with skein resume.`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeRuns(app, 1, func(run *runnerv1.Run) bool { return len(run.GetRequests()) > 0 }),
		RunE: connected(app, func(ctx context.Context, c *client, args []string) error {
			found, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: args[0]})
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return c.printState(found.GetRun())
			}
			answer, err := newAnswer(found.GetRun(), requestID, args[1])
			if err != nil {
				return err
			}
			answer.StayPaused = stayPaused
			answered, err := c.AnswerRequest(ctx, answer)
			if err != nil {
				return err
			}
			if warning := answered.GetWarning(); warning != "" {
				fmt.Fprintln(os.Stderr, "skein:", cli.Line(warning))
			}
			return c.printState(answered.GetRun())
		}),
	}
	cmd.Flags().StringVar(&requestID, "request", "", "the request's `id`, when the run has several")
	cmd.Flags().BoolVar(&stayPaused, "stay-paused", false, "do not have the server resume the run")
	return cmd
}

func newAnswer(run *runnerv1.Run, requestID, text string) (*runnerv1.AnswerRequestRequest, error) {
	open := slices.DeleteFunc(slices.Clone(run.GetRequests()), func(request *runnerv1.Request) bool {
		return requestID != "" && request.GetId() != requestID
	})
	switch {
	case len(open) == 0 && requestID != "":
		return nil, fmt.Errorf("%s is not waiting for an answer", requestID)
	case len(open) == 0:
		return nil, errors.New("the run is not waiting for an answer")
	case len(open) > 1:
		return nil, cli.Usagef("the run has %d requests; choose one with --request (`skein answer %s` lists them)", len(open), run.GetId())
	}
	request := open[0]
	answer := &runnerv1.AnswerRequestRequest{Id: run.GetId(), RequestId: request.GetId(), Actor: cli.Actor("cli")}
	if request.GetAction() != nil {
		answer.Approval = cli.ParseApproval(text)
		if answer.GetApproval() == runnerv1.Approval_APPROVAL_UNSPECIFIED {
			return nil, cli.Usagef("answer a request for approval with once, run, always or deny")
		}
		return answer, nil
	}
	var ok bool
	if answer.Answer, ok = matchChoice(request.GetChoices(), text); !ok {
		return nil, cli.Usagef("%q does not answer: %s", text, report.Question(request))
	}
	return answer, nil
}

// printState says where a run stands after a command has acted on it.
func (c *client) printState(run *runnerv1.Run) error {
	return c.app.Print(report.NewRun(run, nil, nil), func(w io.Writer) {
		fmt.Fprintf(w, "%s is %s.\n", run.GetId(), plaintext.EnumWord(run.GetStatus()))
		report.Troubles(w, &runnerv1.Run{Requests: run.GetRequests()}, 0)
		advise(w, c.app, run, nil)
	})
}
