package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
)

// charge adds a message's cost to the record of who spent what.
func (s *spending) charge(message *agentv1.Message, agentModel string) {
	spent := spendv1.Of(message)
	if spent == nil || s.setup.DryRun {
		return
	}
	run := s.tally.run
	spent.Person, spent.Workspace, spent.Workflow = spend.Payer(run.GetOwner()), run.GetWorkspace(), run.GetName()
	spent.Model = cmp.Or(message.GetModel(), agentModel)
	s.setup.Spend.Add(spent)
}

// followDailyCeiling pauses the run once its owner has nothing left for today. Until then it makes what is left a limit
// on the run's cost, so that requests in flight count toward it. It may read the store, so mu must not be held.
func (s *spending) followDailyCeiling(ctx context.Context) error {
	ceiling := s.setup.Snapshot.GetCeilings().GetMaxDailyCost()
	if ceiling == nil {
		return nil
	}
	cost, err := s.setup.Spend.CostToday(ctx, spend.Payer(s.setup.Run.GetOwner()))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reached := rules.CheckDailyCost(ceiling, cost); reached != nil {
		s.life.pause(reached.Error())
	}
	s.dailyLimit = s.tally.run.GetUsage().GetCost() + ceiling.GetValue() - cost
	return nil
}

// raiseCapAdvice says how to get past a cap, which no flag can do once the cap is the ceiling.
func raiseCapAdvice(limit float64, ceiling *configv1.Ceiling, flag string) string {
	if ceiling != nil && limit >= ceiling.GetValue() {
		return fmt.Sprintf("that is the ceiling under skein.limits in %s", ceiling.GetSource())
	}
	return "resume with a higher " + flag
}
