package requests

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
)

// transcriptStore is the broker's approval.Store: it shows requests as events, and keeps grants in the session's record.
type transcriptStore struct {
	session      *state.Session
	environments *settings.Environments
}

func (s transcriptStore) Opened(r *request) {
	telemetry.SessionAsks(ownRequests(r))
	who := r.Owner
	r.ID = uuid.NewString()
	if who.shown == nil {
		who.shown = showAction(r)
	}
	who.shown.RequestId = r.ID
	s.session.Update(func(c *state.Change) {
		if who.shown.Kind == sessionevent.RequestWorkflow && !c.BannerShown {
			c.BannerShown = true
			if who.usageWarning {
				who.shown.Action.Content = sessionevent.Content(launch.UsageBanner + "\n\n" + r.Action.Detail)
			}
		}
		c.Activity.OpenRequests++
		c.EmitInTurn(who.promptID, sessionevent.RequestOpened{Request: who.shown})
	})
}

// ownRequests counts a request for the gauge of those that wait. The runner counts those that are relayed from it.
func ownRequests(r *request) int {
	if r.Kind == approval.Relayed {
		return 0
	}
	return 1
}

func showAction(r *request) *sessionv1.Interaction {
	shown := &sessionv1.Interaction{
		Kind: sessionevent.RequestTool, TaskId: r.Owner.taskID, Action: calls.Asked(r.Owner.call.Id, r.Action),
		Options: ActionOptions(r.AllowRule, sessionevent.OptionSession, "session"), NeedsAdmin: r.NeedsAdmin,
	}
	shown.Action.RawInput = calls.RawValue(r.Owner.call.ArgumentsJson)
	if r.Action.Kind == agentv1.ActionKind_ACTION_KIND_WORKFLOW {
		shown.Kind = sessionevent.RequestWorkflow
	}
	return shown
}

func (s transcriptStore) Closed(r *request, outcome approval.Outcome) {
	telemetry.SessionAsks(-ownRequests(r))
	resolved := sessionevent.RequestResolved{RequestID: r.ID, Outcome: sessionevent.Dismissed()}
	switch answer := outcome.Answer; {
	case outcome.Ending == approval.Covered:
		resolved.Outcome, resolved.Reason = sessionevent.Selected(answer.Option, ""), "Allowed by the answer to another request."
	case outcome.Ending == approval.Answered && answer.Option != "":
		resolved.Outcome = sessionevent.Selected(answer.Option, answer.Text)
	case outcome.Ending == approval.Answered:
		resolved.Outcome.Text = answer.Text
	case r.Kind == approval.Relayed, errors.Is(outcome.Cause, fault.StaleApproval):
		resolved.Reason = outcome.Cause.Error()
	default:
		resolved.Reason = NotAnswered(outcome.Cause)
	}
	s.session.Update(func(c *state.Change) {
		c.Activity.OpenRequests--
		c.EmitInTurn(r.Owner.promptID, resolved)
	})
}

// NotAnswered is the reason given for a request whose asker stopped waiting.
func NotAnswered(cause error) string { return "Not answered: " + cause.Error() + "." }

func (s transcriptStore) Granted(scope approval.Scope, allow []string) {
	if scope == approval.Always {
		s.environments.AllowFromSettings(allow...)
	} else {
		s.environments.AllowForSession(allow...)
	}
}

func (s transcriptStore) Audit(ctx context.Context, entry *auditv1.Entry) {
	s.session.Update(func(c *state.Change) { c.Audit(ctx, entry) })
}
