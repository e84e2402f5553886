package engine

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// spending holds an attempt's agents to the script's budget and the run's caps. Its methods need mu.
type spending struct{ *core }

// admitAgent rejects an agent that the budget no longer covers. One that an earlier attempt admitted goes on.
func (s *spending) admitAgent(c *call) bool {
	budget := s.tally.run.GetBudget()
	if budget == 0 || s.calls.outputTokens < budget || c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_INTERRUPTED {
		return true
	}
	c.view.Error, c.view.EndTime = fmt.Sprintf("the budget of %d output tokens is spent", budget), timestamppb.Now()
	s.tally.show(c.view, callCancelled)
	s.tally.warn("Agents were not started, because " + c.view.GetError() + ".")
	s.calls.settle(c, &scriptv1.Settlement{Rejection: c.view.GetError(), Fatal: true})
	return false
}

// admitModel pauses the run rather than let a model without a price pass under a cap on cost.
func (s *spending) admitModel(prepared *agent.Prepared) bool {
	hasPrice := func(m *configv1.Model) bool { return m.GetPrice() != nil }
	switch {
	case prepared.Priced:
	case s.tally.run.GetCaps().GetMaxCost() > 0:
		const advice = "set one under skein.prices, or resume with --max-cost 0"
		s.life.pause(fmt.Sprintf("a cap on cost needs a price for the model %q: %s", prepared.Model, advice))
		return false
	case slices.ContainsFunc(s.setup.Snapshot.GetModels().GetModels(), hasPrice):
		s.tally.warn(fmt.Sprintf("The cost leaves out the model %q, which has no price under skein.prices.", prepared.Model))
	}
	return true
}

// pauseAtCaps is called before each request to a model.
func (s *spending) pauseAtCaps() {
	caps := s.tally.run.GetCaps()
	if tokens, limit := s.tally.tokens(), caps.GetMaxTotalTokens(); limit > 0 && tokens >= limit {
		s.life.pause(fmt.Sprintf("the run has used %d tokens, and its cap is %d; resume with a higher --max-total-tokens", tokens, limit))
	}
	if cost, limit := s.tally.run.GetUsage().GetCost(), caps.GetMaxCost(); limit > 0 && cost >= limit {
		s.life.pause(fmt.Sprintf("the run has cost %.4g, and its cap is %g; resume with a higher --max-cost", cost, limit))
	}
}

// add counts what a request used.
func (s *spending) add(c *call, usage *agentv1.Usage) {
	c.record.Usage = model.AddUsage(c.record.GetUsage(), usage)
	s.calls.outputTokens += usage.GetOutputTokens()
	s.tally.spend(c.view, usage)
}
