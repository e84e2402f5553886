package recorder

import (
	"context"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
)

// noteSpend keeps a message's cost for reportSpend. It needs mu.
func (r *Recorder) noteSpend(m *agentv1.Message) {
	if spent := spendv1.Of(m); spent != nil {
		spent.Workspace, spent.Workflow, spent.Model = r.session.Workspace, spendv1.SessionWorkflow, m.GetModel()
		r.unreported = append(r.unreported, spent)
	}
}

// reportSpend passes the cost so far to the runner, which keeps the record. A conversation goes on while the runner is away.
func (r *Recorder) reportSpend(ctx context.Context) {
	r.mu.Lock()
	spent := r.unreported
	r.unreported = nil
	r.mu.Unlock()
	if len(spent) == 0 {
		return
	}
	if _, err := r.askRunner(context.WithoutCancel(ctx), spent); err != nil {
		r.session.Logger.Warn("a turn's spend was not recorded", zap.Error(err))
	}
}

// checkDailyCost ends a turn whose owner has reached the ceiling for the day.
func (r *Recorder) checkDailyCost(ctx context.Context) error {
	ceiling := r.Policy.Ceilings().GetMaxDailyCost()
	if ceiling == nil {
		return nil
	}
	answer, err := r.askRunner(ctx, nil)
	if err != nil {
		return err
	}
	if err := rules.CheckDailyCost(ceiling, answer.GetCostToday()); err != nil {
		return &sessionevent.Failure{Code: sessionevent.ModelUnavailable, Message: err.Error()}
	}
	return nil
}

func (r *Recorder) askRunner(ctx context.Context, spent []*spendv1.Spend) (*spendv1.RecordSpendResponse, error) {
	return r.session.Runner.RecordSpend(rpc.WithPerson(ctx, r.session.Record().Owner()), &spendv1.RecordSpendRequest{Spend: spent})
}

// Run runs an agent with this recorder as its host, unless its spend could not be held to the ceiling for the day.
func (r *Recorder) Run(ctx context.Context, spec agent.Spec, history []*agentv1.Message) (agent.Outcome, error) {
	if ceilings := r.Policy.Ceilings(); ceilings.GetMaxDailyCost() != nil && !spec.Model.Priced() {
		refusal := rules.CheckUnpriced(ceilings, spec.ModelID)
		return agent.Outcome{}, &sessionevent.Failure{Code: sessionevent.InvalidSettings, Message: refusal.Error()}
	}
	return agent.Run(ctx, spec, history, r)
}
