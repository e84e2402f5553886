package conversation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

// The options' ids.
const (
	proceedOnce     = "proceed_once"
	proceedSession  = "proceed_session"
	proceedRun      = "proceed_run"
	proceedAlways   = "proceed_always"
	restorePrevious = "restore_previous"
	refuse          = sessionevent.RefuseOption
)

// request waits for a person, whoever asks: a tool, a plan, or a run.
type request struct {
	*sessionv1.Interaction
	promptID string
	// apply gives an answer its effect. After an error the request stays open, unless it is stale or gone.
	apply func(context.Context, *sessionv1.AnswerPermissionRequest) error
	// describe gives the audit entry for an answer. It is nil for a run's request.
	describe func(answer string) *auditv1.Entry

	// settling lets one answer or withdrawal through at a time.
	settling sync.Mutex
	done     chan struct{}
	// outcome and failure may be read once done is closed.
	outcome *sessionv1.Outcome
	failure error
}

func option(id, name string) *sessionv1.PermissionOption {
	kind := "allow_once"
	switch id {
	case proceedSession, proceedRun, proceedAlways:
		kind = "allow_always"
	case refuse:
		kind = "reject_once"
	}
	return &sessionv1.PermissionOption{OptionId: id, Name: name, Kind: kind}
}

// callOptions offers a rule for the given span, and for good, if there is one to offer.
func callOptions(rule, spanID, span string) []*sessionv1.PermissionOption {
	options := []*sessionv1.PermissionOption{option(proceedOnce, "Allow once")}
	if rule != "" {
		options = append(options, option(spanID, "Allow "+rule+" for this "+span), option(proceedAlways, "Always allow "+rule))
	}
	return append(options, option(refuse, "Refuse"))
}

func askedCall(id string, action *agentv1.Action) *sessionv1.ToolCall {
	return &sessionv1.ToolCall{
		ToolCallId: id, Status: "pending", Title: plaintext.Valid(action.Summary), Kind: toolKind(action.Tool),
		Content: toolContent(action.Detail), Meta: &sessionv1.Meta{ToolName: action.Tool},
	}
}

func (s *Session) post(r *request) {
	r.RequestId, r.done = uuid.NewString(), make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	s.save(inTurn(r.promptID, event("permission_request", &sessionv1.EventData{
		RequestId: r.RequestId, Kind: r.Kind, ToolCall: r.Action, Options: r.Options, Deadline: r.Deadline,
		TaskId: r.TaskId, AcceptsText: r.AcceptsText, PlanExecutionMode: r.PlanExecutionMode,
	})))
}

// ask posts a request and waits for its answer.
func (s *Session) ask(ctx context.Context, r *request) (*sessionv1.Outcome, error) {
	telemetry.SessionAsks(+1)
	defer telemetry.SessionAsks(-1)
	s.post(r)
	select {
	case <-r.done:
		return r.outcome, r.failure
	case <-ctx.Done():
		s.withdraw(r, notAnswered(context.Cause(ctx)))
		return nil, ctx.Err()
	}
}

// Answer settles a request.
func (s *Session) Answer(ctx context.Context, answer *sessionv1.AnswerPermissionRequest) error {
	gone := fault.RequestNotFound.Errorf("no request %q waits for an answer", answer.RequestId)
	s.mu.Lock()
	i := slices.IndexFunc(s.requests, func(r *request) bool { return r.RequestId == answer.RequestId })
	if i < 0 {
		s.mu.Unlock()
		return gone
	}
	r := s.requests[i]
	s.mu.Unlock()

	r.settling.Lock()
	defer r.settling.Unlock()
	if r.outcome != nil {
		return gone
	}
	if err := r.check(answer.Outcome); err != nil {
		return err
	}
	err := r.apply(ctx, answer)
	switch {
	case err == nil:
		s.resolve(r, answer.Outcome, "", s.auditAnswer(ctx, r, answer.Outcome)...)
	case errors.Is(err, fault.StaleApproval), errors.Is(err, fault.RequestNotFound):
		r.failure = err
		s.resolve(r, withdrawn(), err.Error())
	}
	return err
}

func (r *request) check(outcome *sessionv1.Outcome) error {
	if outcome.GetOutcome() == "cancelled" {
		return nil
	}
	if outcome.GetOutcome() != "selected" {
		return fault.Invalid("the outcome must be selected or cancelled")
	}
	var ids []string
	for _, option := range r.Options {
		ids = append(ids, option.OptionId)
	}
	if !slices.Contains(ids, outcome.OptionId) {
		return fault.InvalidOption.Errorf("%q is not an option; choose one of %s", outcome.OptionId, strings.Join(ids, ", "))
	}
	return nil
}

func withdrawn() *sessionv1.Outcome { return &sessionv1.Outcome{Outcome: "cancelled"} }

// withdraw records why a request ended unanswered. It does nothing to one that was answered.
func (s *Session) withdraw(r *request, why string) {
	r.settling.Lock()
	defer r.settling.Unlock()
	if r.outcome == nil {
		s.resolve(r, withdrawn(), why)
	}
}

func (s *Session) resolve(r *request, outcome *sessionv1.Outcome, why string, who ...*auditv1.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.outcome = outcome
	s.requests = slices.DeleteFunc(s.requests, func(other *request) bool { return other == r })
	resolved := inTurn(r.promptID, event("permission_resolved", &sessionv1.EventData{RequestId: r.RequestId, Outcome: outcome, Message: why}))
	s.saveWith(store.Batch{Events: []*sessionv1.Event{resolved}, Audit: who})
	close(r.done)
}
