package mcpcmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// authorize decides an action by the rules, and asks the user where they say so. what names it, as in "the workflow".
func (t *toolbox) authorize(ctx context.Context, user person, snapshot *configv1.Snapshot, what string, action *agentv1.Action) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	asking := &callApproval{toolbox: t, ctx: ctx, fail: fail, user: user}
	asking.broker = approval.NewBroker(asking, approval.Options{Config: t.config, Workspace: t.workspace, Attended: user.reachable})
	policy := rules.New(snapshot, t.policy.GetAllow()...)
	decision := policy.Decide(action)
	grant, err := asking.broker.Enforce(ctx, policy, decision, action, struct{}{})

	cannotAsk := what + " needs approval, and this client cannot ask for it (no elicitation)"
	switch refusal := grant.Refusal; {
	case err != nil:
		return context.Cause(ctx)
	case refusal == nil:
		return nil
	case decision.Verdict == rules.Deny:
		return fmt.Errorf("%s was refused: %s", what, refusal.Reason)
	case !refusal.Unanswered:
		return errors.New("the user did not approve " + what)
	case refusal.AllowRule != "":
		return fmt.Errorf("%s; the user can add %s to permissions.allow", cannotAsk, refusal.AllowRule)
	}
	return errors.New(cannotAsk)
}

// callApproval is the approval.Store of one tool call. It shows the request through elicitation.
// It keeps nothing itself: the settings are read anew for each call, and the runner has the audit record.
type callApproval struct {
	*toolbox
	ctx    context.Context
	fail   context.CancelCauseFunc
	user   person
	broker *approval.Broker[struct{}]
}

type callRequest = approval.Request[struct{}]

func (a *callApproval) Opened(r *callRequest) {
	go func() {
		if err := a.ask(r); err != nil {
			a.fail(err)
		}
	}()
}

// ask records the answer before it takes effect, so that nothing runs that the audit record lacks.
func (a *callApproval) ask(r *callRequest) error {
	answer := a.user.approve(a.ctx, r.Action.GetDetail(), r.AllowRule, false)
	report := &runnerv1.ReportApprovalRequest{Workspace: a.workspace, Action: r.Action, Approval: answer, AllowRule: r.AllowRule}
	if _, err := a.runner.ReportApproval(a.ctx, report); err != nil {
		return err
	}
	return a.broker.Answer(a.ctx, r.ID, approval.Answer{Scope: approval.ScopeOf(answer)})
}

func (*callApproval) Closed(*callRequest, approval.Outcome) {}
func (*callApproval) Granted(approval.Scope, []string)      {}
func (*callApproval) Audit(context.Context, *auditv1.Entry) {}
