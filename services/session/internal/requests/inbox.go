// Package requests shows a session's client all that waits for a person, and takes the answers.
// Tool calls, plans and the requests of the session's runs all go through one approval.Broker.
package requests

import (
	"cmp"
	"context"
	"errors"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
)

// Inbox is the open requests of one session.
type Inbox struct {
	session      *state.Session
	environments *settings.Environments
	broker       *approval.Broker[*asker]
}

// Apply gives an answer its effect. After an error the request stays open,
// unless the error is fault.StaleApproval or fault.RequestNotFound, which withdraw it.
type Apply func(context.Context, *sessionv1.AnswerPermissionRequest) error

// asker is what the inbox keeps with a request.
type asker struct {
	promptID string
	// call and taskID say which tool call asks, and in which subagent. For those, shown is made once the request opens.
	call   *agentv1.ToolCall
	taskID string
	// usageWarning puts launch.UsageBanner on a workflow's card, if it is the session's first.
	usageWarning bool
	shown        *sessionv1.Interaction
	apply        Apply
}

type request = approval.Request[*asker]

// NewInbox returns an inbox with nothing open. A session's own requests have no deadline, as a person is at the keyboard.
func NewInbox(session *state.Session, environments *settings.Environments, config configv1.ConfigServiceClient) *Inbox {
	in := &Inbox{session: session, environments: environments}
	in.broker = approval.NewBroker(transcriptStore{session, environments}, approval.Options{
		Span: "session", Config: config, Workspace: session.Workspace, Attended: in.Attended,
	})
	return in
}

// Attended reports whether there is a person to ask.
func (in *Inbox) Attended() bool { return in.session.Record().Mode != state.Headless }

// Pending gives the open requests, the oldest first.
func (in *Inbox) Pending() []*sessionv1.Interaction {
	var pending []*sessionv1.Interaction
	for _, r := range in.broker.Pending() {
		pending = append(pending, r.Owner.shown)
	}
	return pending
}

// Source says who makes a tool call: a prompt's turn, or with TaskID a subagent.
type Source struct{ PromptID, TaskID string }

// Authorize decides a tool call by the policy, and asks the person where it says so.
func (in *Inbox) Authorize(
	ctx context.Context, policy *rules.Policy, from Source, call *agentv1.ToolCall, action *agentv1.Action,
) (agent.Grant, error) {
	who := &asker{promptID: from.PromptID, taskID: from.TaskID, call: call}
	who.usageWarning = action.Kind == agentv1.ActionKind_ACTION_KIND_WORKFLOW && in.environments.WantsUsageWarning()
	return in.broker.Authorize(ctx, policy, action, who)
}

// AskPlan puts a plan to the person and waits for the answer. It fails with apply's error if that withdrew the request.
func (in *Inbox) AskPlan(ctx context.Context, promptID, text string, shown *sessionv1.Interaction, apply Apply) (approval.Answer, error) {
	r := &request{Kind: approval.Plan, Question: text, Owner: &asker{promptID: promptID, shown: shown, apply: apply}}
	outcome, err := in.broker.Ask(ctx, r)
	return outcome.Answer, cmp.Or(err, outcome.Cause)
}

// Relay shows a request of one of the session's runs. The function that it returns takes the request down, saying why.
func (in *Inbox) Relay(promptID string, shown *sessionv1.Interaction, apply Apply) (withdraw func(why string)) {
	r := &request{Kind: approval.Relayed, Owner: &asker{promptID: promptID, shown: shown, apply: apply}}
	in.broker.Post(r)
	return func(why string) { in.broker.Withdraw(r, errors.New(why)) }
}

// Answer settles a request, and with it every other that the answer covers.
func (in *Inbox) Answer(ctx context.Context, given *sessionv1.AnswerPermissionRequest) error {
	var answered *request
	err := in.broker.Resolve(ctx, given.RequestId, func(r *request) (approval.Answer, error) {
		answered = r
		answer, err := readOutcome(given.Outcome, r.Owner.shown.Options)
		if err == nil && r.Owner.apply != nil {
			err = r.Owner.apply(ctx, given)
		}
		return answer, err
	})
	switch {
	case errors.Is(err, approval.ErrNoRequest):
		return fault.RequestNotFound.Errorf("no request %q waits for an answer", given.RequestId)
	case errors.Is(err, approval.ErrNeedsAdmin):
		return fault.Forbidden.Errorf("%v", err)
	case errors.Is(err, fault.StaleApproval), errors.Is(err, fault.RequestNotFound):
		in.broker.Withdraw(answered, err)
	}
	return err
}
