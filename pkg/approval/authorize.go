package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

var errExpired = errors.New("no one answered before the deadline")

// Authorize decides an action by the policy, and asks a person where the policy says so.
// It fails only when ctx ends or the broker is halted.
func (b *Broker[T]) Authorize(ctx context.Context, policy *rules.Policy, action *agentv1.Action, owner T) (agent.Grant, error) {
	return b.Enforce(ctx, policy, policy.Decide(action), action, owner)
}

// Enforce is Authorize for a caller that has the policy's decision already, or has made it stricter.
func (b *Broker[T]) Enforce(
	ctx context.Context, policy *rules.Policy, decision rules.Decision, action *agentv1.Action, owner T,
) (agent.Grant, error) {
	refuse := func(reason string, unanswered bool) (agent.Grant, error) {
		refusal := &agentv1.Refusal{Action: action, Reason: reason, AllowRule: decision.AllowRule, Unanswered: unanswered}
		return agent.Grant{Refusal: refusal}, nil
	}
	switch {
	case decision.Verdict == rules.Allow:
		return agent.Grant{Writes: decision.Writes}, nil
	case decision.Verdict == rules.Deny:
		return refuse(decision.Reason, false)
	case !b.options.Attended():
		b.auditSilence(action, audit.Unattended)
		return refuse(decision.Reason+", and there is no one to ask", true)
	}

	r := &Request[T]{Kind: Action, Owner: owner, Action: action, AllowRule: decision.AllowRule, NeedsAdmin: decision.NeedsAdmin}
	if decision.AllowRule != "" {
		r.policy = policy // no grant covers a request that no rule could allow
	}
	outcome, err := b.await(ctx, r)
	switch {
	case errors.Is(err, errExpired):
		b.auditSilence(action, audit.Deadline)
		return refuse(fmt.Sprintf("%s, and no one answered within %s", decision.Reason, b.options.Timeout), true)
	case err != nil:
		return agent.Grant{}, err
	case outcome.Ending == Withdrawn:
		return refuse(fmt.Sprintf("%s, and the request was withdrawn: %v", decision.Reason, outcome.Cause), true)
	case !outcome.Allowed():
		return refuse("the user declined it"+Words(outcome.Answer), false)
	}
	return agent.Grant{Writes: decision.Writes}, nil
}

// Words gives what a person said with a refusal, as the end of a sentence for the model, or "" if they said nothing.
func Words(answer Answer) string {
	if strings.TrimSpace(answer.Text) == "" {
		return ""
	}
	return ", and said " + plaintext.Quote(answer.Text)
}

// await shows an action's request once there is a place for it, and waits for its end. The deadline covers both waits.
func (b *Broker[T]) await(ctx context.Context, r *Request[T]) (Outcome, error) {
	var expiry <-chan time.Time
	if timeout := b.options.Timeout; timeout > 0 {
		r.Deadline, expiry = time.Now().Add(timeout), time.After(timeout)
	}
	if b.places != nil {
		select {
		case b.places <- struct{}{}:
			defer func() { <-b.places }()
		case <-expiry:
			return Outcome{}, errExpired
		case <-b.options.Halt:
			return Outcome{}, agent.ErrHalted
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		}
	}
	if !b.postUnlessAllowed(r) {
		return Outcome{Ending: Covered}, nil
	}

	select {
	case <-r.done:
	case <-expiry:
		if b.end(r, Outcome{Ending: Expired}) {
			return Outcome{}, errExpired
		}
	case <-b.options.Halt:
		if b.end(r, Outcome{Ending: Withdrawn, Cause: agent.ErrHalted}) {
			return Outcome{}, agent.ErrHalted
		}
	case <-ctx.Done():
		b.Withdraw(r, context.Cause(ctx))
		return Outcome{}, ctx.Err()
	}
	return r.outcome, nil
}

// postUnlessAllowed decides again, since a grant may have come after the first decision.
func (b *Broker[T]) postUnlessAllowed(r *Request[T]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.nowAllowed() {
		return false
	}
	b.add(r)
	return true
}

// auditSilence records an action that was refused for want of an answer. No caller is named, as no one acted.
func (b *Broker[T]) auditSilence(action *agentv1.Action, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.store.Audit(context.Background(), audit.Approval(action, why, ""))
	}
}
