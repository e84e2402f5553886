package runs

import (
	"cmp"
	"context"
	"math"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
)

// capsWithin gives the caps in force: the caller's, and where the caller sets none, the ceilings.
func capsWithin(ceilings *configv1.Ceilings, asked *runnerv1.Caps) (*runnerv1.Caps, error) {
	cost, tokens := ceilings.GetMaxCost(), ceilings.GetMaxTotalTokens()
	const tooHigh = "a cap of %.10g is beyond the ceiling of %.10g, which skein.limits.%s sets in %s"
	switch {
	case cost == nil && tokens == nil:
		return asked, nil
	case cost != nil && asked.GetMaxCost() > cost.GetValue():
		return nil, Refused.errorf(tooHigh, asked.GetMaxCost(), cost.GetValue(), "maxCost", cost.GetSource())
	case tokens != nil && float64(asked.GetMaxTotalTokens()) > tokens.GetValue():
		return nil, Refused.errorf(tooHigh, float64(asked.GetMaxTotalTokens()), tokens.GetValue(), "maxTotalTokens", tokens.GetSource())
	}
	return &runnerv1.Caps{
		MaxCost:        cmp.Or(asked.GetMaxCost(), cost.GetValue()),
		MaxTotalTokens: cmp.Or(asked.GetMaxTotalTokens(), int64(math.Ceil(tokens.GetValue()))),
	}, nil
}

// checkDailyCost refuses an attempt whose owner has nothing left for today. A recovery starts all the same, so that it pauses and says why.
func (p *preparation) checkDailyCost(ctx context.Context, ceiling *configv1.Ceiling) error {
	if ceiling == nil || p.DryRun || p.Run.GetStartMode() == runnerv1.StartMode_START_MODE_RECOVERY {
		return nil
	}
	cost, err := p.Spend.CostToday(ctx, spend.Payer(p.Run.GetOwner()))
	if err != nil {
		return err
	}
	if err := rules.CheckDailyCost(ceiling, cost); err != nil {
		return Refused.errorf("%v", err)
	}
	return nil
}
