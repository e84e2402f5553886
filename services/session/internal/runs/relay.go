package runs

import (
	"context"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/requests"
)

// choicePrefix and a choice's index make the id of a checkpoint's option.
const choicePrefix = "choice_"

// relay mirrors one run's requests in the session's inbox, and passes the answers back.
// Only the goroutine that follows the run uses its map.
type relay struct {
	Options
	runID, promptID string
	open            map[string]relayed
}

type relayed struct {
	deadline float64
	withdraw func(why string)
}

// update is given the requests that the run has open now.
func (r *relay) update(asked []*runnerv1.Request) {
	waiting := map[string]bool{}
	for _, request := range asked {
		waiting[request.Id] = true
		if _, shown := r.open[request.Id]; !shown && r.Inbox.Attended() {
			answer := func(ctx context.Context, given *sessionv1.AnswerPermissionRequest) error {
				return r.answer(ctx, request, given.Outcome)
			}
			r.open[request.Id] = relayed{millis(request.Deadline), r.Inbox.Relay(r.promptID, r.show(request), answer)}
		}
	}
	r.withdrawExcept(waiting, "It was answered elsewhere, or its agent has stopped.")
}

func (r *relay) withdrawExcept(waiting map[string]bool, why string) {
	for id, request := range r.open {
		if waiting[id] {
			continue
		}
		delete(r.open, id)
		if expired := request.deadline > 0 && sessionevent.Now() >= request.deadline; expired {
			request.withdraw("Refused: no answer came before the deadline.")
		} else {
			request.withdraw(why)
		}
	}
}

func (r *relay) show(asked *runnerv1.Request) *sessionv1.Interaction {
	show := showCheckpoint
	if asked.Action != nil {
		show = showApproval
	}
	shown := show(r.runID+"/"+asked.Id, asked)
	shown.TaskId, shown.Deadline = r.runID, millis(asked.Deadline)
	shown.Action.Meta.WorkflowApproval, shown.Action.Meta.TaskId = true, r.runID
	return shown
}

func showApproval(callID string, asked *runnerv1.Request) *sessionv1.Interaction {
	call, label := calls.Asked(callID, asked.Action), asked.Label
	if asked.Action.Workflow != nil {
		label, call.Content = "workflow()", sessionevent.Content(launch.Printable(asked.Action.Detail))
	}
	call.Title = "[" + label + "] " + call.Title
	options := requests.ActionOptions(asked.AllowRule, sessionevent.OptionRun, "run")
	return &sessionv1.Interaction{Kind: sessionevent.RequestRunTool, Action: call, Options: options, NeedsAdmin: asked.NeedsAdmin}
}

func showCheckpoint(callID string, asked *runnerv1.Request) *sessionv1.Interaction {
	shown := &sessionv1.Interaction{
		Kind: sessionevent.RequestCheckpoint, AcceptsText: len(asked.Choices) == 0,
		Action: calls.Asked(callID, &agentv1.Action{Tool: "checkpoint", Summary: asked.Question}),
	}
	for i, choice := range asked.Choices {
		shown.Options = append(shown.Options, requests.Option(choicePrefix+strconv.Itoa(i), choice))
	}
	if shown.AcceptsText {
		shown.Options = append(shown.Options, requests.Option(sessionevent.OptionAnswer, "Answer"))
	}
	shown.Options = append(shown.Options, requests.Option(sessionevent.OptionRefuse, "Pause the run"))
	return shown
}

func (r *relay) answer(ctx context.Context, asked *runnerv1.Request, outcome *sessionv1.Outcome) (err error) {
	answer := &runnerv1.AnswerRequestRequest{Id: r.runID, RequestId: asked.Id, Actor: actor(r.Session.ID), Answer: outcome.Text}
	if asked.Action != nil {
		answer.Approval = requests.ScopeOf(outcome).Proto()
	} else if index, isChoice := strings.CutPrefix(outcome.OptionId, choicePrefix); isChoice && !sessionevent.Refuses(outcome) {
		i, _ := strconv.Atoi(index) // the inbox has checked that it is one of the options
		answer.Answer = asked.Choices[i]
	}
	if asked.Action == nil && sessionevent.Refuses(outcome) {
		// Silence is no answer to a checkpoint, so the question stays for a resume.
		_, err = r.Runner.PauseRun(ctx, &runnerv1.PauseRunRequest{Id: r.runID})
	} else {
		_, err = r.Runner.AnswerRequest(ctx, answer)
	}
	if status.Code(err) == codes.NotFound {
		return fault.RequestNotFound.Errorf("the run no longer waits for this answer")
	}
	return err
}
