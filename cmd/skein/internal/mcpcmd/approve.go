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

// authorize decides a launch by the rules, and asks the user where they say so.
func (t *toolbox) authorize(ctx context.Context, user person, snapshot *configv1.Snapshot, action *agentv1.Action) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	asking := &launchApproval{toolbox: t, ctx: ctx, fail: fail, user: user}
	asking.broker = approval.NewBroker(asking, approval.Options{Config: t.config, Workspace: t.workspace, Attended: user.reachable})
	policy := rules.New(snapshot, t.policy.GetAllow()...)
	decision := policy.Decide(action)
	grant, err := asking.broker.Enforce(ctx, policy, decision, action, struct{}{})

	const cannotAsk = "the workflow needs approval, and this client cannot ask for it (no elicitation)"
	switch refusal := grant.Refusal; {
	case err != nil:
		return context.Cause(ctx)
	case refusal == nil:
		return nil
	case decision.Verdict == rules.Deny:
		return fmt.Errorf("the workflow was refused: %s", refusal.Reason)
	case !refusal.Unanswered:
		return errors.New("the user did not approve the workflow")
	case refusal.AllowRule != "":
		return fmt.Errorf("%s; the user can add %s to permissions.allow", cannotAsk, refusal.AllowRule)
	}
	return errors.New(cannotAsk)
}

// launchApproval is the approval.Store of one launch. It shows the request through elicitation.
// It keeps nothing itself: the settings are read anew for each launch, and the runner has the audit record.
type launchApproval struct {
	*toolbox
	ctx    context.Context
	fail   context.CancelCauseFunc
	user   person
	broker *approval.Broker[struct{}]
}

type launchRequest = approval.Request[struct{}]

func (a *launchApproval) Opened(r *launchRequest) {
	go func() {
		if err := a.ask(r); err != nil {
			a.fail(err)
		}
	}()
}

// ask records the answer before it takes effect, so that nothing runs that the audit record lacks.
func (a *launchApproval) ask(r *launchRequest) error {
	answer := a.user.approve(a.ctx, r.Action.GetDetail(), r.AllowRule, false)
	report := &runnerv1.ReportApprovalRequest{Workspace: a.workspace, Action: r.Action, Approval: answer, AllowRule: r.AllowRule}
	if _, err := a.runner.ReportApproval(a.ctx, report); err != nil {
		return err
	}
	return a.broker.Answer(a.ctx, r.ID, approval.Answer{Scope: approval.ScopeOf(answer)})
}

func (*launchApproval) Closed(*launchRequest, approval.Outcome) {}
func (*launchApproval) Granted(approval.Scope, []string)        {}
func (*launchApproval) Audit(context.Context, *auditv1.Entry)   {}
