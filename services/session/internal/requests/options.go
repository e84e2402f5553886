package requests

import (
	"slices"
	"strings"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
)

// Option makes a button of a request.
func Option(id, name string) *sessionv1.PermissionOption {
	kinds := map[approval.Scope]string{
		approval.Deny: "reject_once", approval.Once: "allow_once", approval.Lasting: "allow_always", approval.Always: "allow_always",
	}
	return &sessionv1.PermissionOption{OptionId: id, Name: name, Kind: kinds[scopeOfOption(id)]}
}

// ActionOptions are the buttons for an action. If there is a rule to offer, lastingID offers it for the span: "session" or "run".
func ActionOptions(rule, lastingID, span string) []*sessionv1.PermissionOption {
	options := []*sessionv1.PermissionOption{Option(sessionevent.OptionOnce, "Allow once")}
	if rule != "" {
		options = append(options, Option(lastingID, "Allow "+rule+" for this "+span))
		options = append(options, Option(sessionevent.OptionAlways, "Always allow "+rule))
	}
	return append(options, Option(sessionevent.OptionRefuse, "Refuse"))
}

func scopeOfOption(id string) approval.Scope {
	switch id {
	case sessionevent.OptionSession, sessionevent.OptionRun:
		return approval.Lasting
	case sessionevent.OptionAlways:
		return approval.Always
	case sessionevent.OptionRefuse:
		return approval.Deny
	}
	return approval.Once
}

// ScopeOf is how far an outcome allows an action.
func ScopeOf(outcome *sessionv1.Outcome) approval.Scope {
	if sessionevent.Refuses(outcome) {
		return approval.Deny
	}
	return scopeOfOption(outcome.OptionId)
}

// readOutcome checks a client's outcome against the options that it was offered.
func readOutcome(outcome *sessionv1.Outcome, options []*sessionv1.PermissionOption) (approval.Answer, error) {
	answer := approval.Answer{Scope: ScopeOf(outcome), Text: outcome.GetText()}
	if outcome.GetOutcome() == sessionevent.OutcomeCancelled {
		return answer, nil
	}
	if outcome.GetOutcome() != sessionevent.OutcomeSelected {
		return answer, fault.Invalid("the outcome must be selected or cancelled")
	}
	var ids []string
	for _, option := range options {
		ids = append(ids, option.OptionId)
	}
	if !slices.Contains(ids, outcome.OptionId) {
		return answer, fault.InvalidOption.Errorf("%q is not an option; choose one of %s", outcome.OptionId, strings.Join(ids, ", "))
	}
	answer.Option = outcome.OptionId
	return answer, nil
}
