package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// errBudgetSpent ends the context of an agent whose next request the budget does not cover.
var errBudgetSpent = errors.New("the budget is spent")

// spending holds an attempt's agents to the script's budget and the run's caps. Its methods need mu.
type spending struct {
	*core
	inFlight inFlight
	// dailyLimit is the cost at which the run would bring its owner to the ceiling for the day; 0 for none.
	dailyLimit float64
}

func (s *spending) limits() amount {
	run := s.tally.run
	costCap := run.GetCaps().GetMaxCost()
	lowerCost := min(cmp.Or(costCap, s.dailyLimit), cmp.Or(s.dailyLimit, costCap))
	return amount{float64(run.GetBudget()), float64(run.GetCaps().GetMaxTotalTokens()), lowerCost}
}

func (s *spending) spent() amount {
	recorded := amount{float64(s.calls.outputTokens), float64(s.tally.tokens()), s.tally.run.GetUsage().GetCost()}
	return recorded.plus(s.inFlight.used())
}

func (s *spending) budgetSpent() bool { return s.spent().reaches(amount{output: s.limits().output}) }

// admitAgent rejects an agent that the budget no longer covers. One that an earlier
// attempt admitted may have no request left to make, so it gets as far as its next.
func (s *spending) admitAgent(c *call) bool {
	if !s.budgetSpent() || c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_INTERRUPTED {
		return true
	}
	s.reject(c)
	return false
}

// reject makes agent() throw. Its record, if it has one, stays open for a resume with a higher budget.
func (s *spending) reject(c *call) {
	c.view.Error, c.view.EndTime = fmt.Sprintf("the budget of %d output tokens is spent", s.tally.run.GetBudget()), timestamppb.Now()
	s.tally.show(c.view, callCancelled)
	s.tally.warn("Agents were stopped or not started, because " + c.view.GetError() + ".")
	s.calls.settle(c, &scriptv1.Settlement{Rejection: c.view.GetError(), Fatal: true})
}

// reserve lets a request go, or ends its agent, or else reports that it must wait for requests in flight.
// With no estimate the reply is a stored one, which counts toward the budget alone.
func (s *spending) reserve(c *call, estimate *agentv1.Usage) (wait bool, err error) {
	s.inFlight.end(c, nil)
	if estimate != nil {
		s.pauseAtCaps()
	}
	switch limits := s.limits(); {
	case s.life.halting():
		return false, agent.ErrHalted
	case s.budgetSpent():
		c.stop(errBudgetSpent)
		return false, errBudgetSpent
	case estimate == nil || limits == amount{}:
	case !s.inFlight.hasRoom(s.spent(), limits):
		return true, nil
	default:
		s.inFlight.begin(c, estimate)
	}
	return false, nil
}

// admitModel pauses the run rather than let a model without a price pass under a cap on cost.
func (s *spending) admitModel(prepared *agent.Prepared) bool {
	hasPrice := func(m *configv1.Model) bool { return m.GetPrice() != nil }
	switch unpriced := rules.CheckUnpriced(s.setup.Snapshot.GetCeilings(), prepared.Model); {
	case prepared.Priced, s.setup.Replay != nil:
	case unpriced != nil:
		s.life.pause(unpriced.Error())
		return false
	case s.tally.run.GetCaps().GetMaxCost() > 0:
		const advice = "set one under skein.prices, or resume with the cap on cost set to 0"
		s.life.pause(fmt.Sprintf("a cap on cost needs a price for the model %q: %s", prepared.Model, advice))
		return false
	case slices.ContainsFunc(s.setup.Snapshot.GetModels().GetModels(), hasPrice):
		s.tally.warn(fmt.Sprintf("The cost leaves out the model %q, which has no price under skein.prices.", prepared.Model))
	}
	return true
}

// pauseAtCaps is called before each request to a model.
func (s *spending) pauseAtCaps() {
	caps, ceilings, spent := s.tally.run.GetCaps(), s.setup.Snapshot.GetCeilings(), s.spent()
	if tokens, limit := int64(spent.tokens), caps.GetMaxTotalTokens(); limit > 0 && tokens >= limit {
		advice := raiseCapAdvice(float64(limit), ceilings.GetMaxTotalTokens(), "--max-total-tokens")
		s.life.pause(fmt.Sprintf("the run has used %d tokens, and its cap is %d; %s", tokens, limit, advice))
	}
	if cost, limit := spent.cost, caps.GetMaxCost(); limit > 0 && cost >= limit {
		advice := raiseCapAdvice(limit, ceilings.GetMaxCost(), "--max-cost")
		s.life.pause(fmt.Sprintf("the run has cost %.4g, and its cap is %g; %s", cost, limit, advice))
	}
}

// add counts what a request used.
func (s *spending) add(c *call, usage *agentv1.Usage) {
	c.record.Usage = model.AddUsage(c.record.GetUsage(), usage)
	s.calls.outputTokens += usage.GetOutputTokens()
	s.tally.spend(c.view, usage)
	s.inFlight.recorded(c)
}

// save counts a stored reply.
func (s *spending) save(c *call, reply *agentv1.Message) {
	usage := reply.GetReused()
	saving := &runnerv1.Saving{Tokens: model.TotalTokens(usage), Cost: usage.GetCost(), OutputTokens: usage.GetOutputTokens()}
	if reply.GetRole() == agentv1.Role_ROLE_ASSISTANT {
		saving.Turns = 1
	}
	c.record.Reused, s.tally.run.Reused = c.record.GetReused().Plus(saving), s.tally.run.GetReused().Plus(saving)
	s.calls.outputTokens += saving.OutputTokens
	s.tally.changed()
}
