package spendv1

import agentv1 "github.com/skein/skein/proto/skein/agent/v1"

// SessionWorkflow stands in Spend.Workflow for a session's own turns and subagents.
const SessionWorkflow = "(session)"

// Of is what a message of a transcript cost, and what reuse saved on it. It is nil if there is neither.
func Of(message *agentv1.Message) *Spend {
	paid, reused := message.GetUsage(), message.GetReused()
	if paid == nil && reused == nil {
		return nil
	}
	return &Spend{
		InputTokens: paid.GetInputTokens(), OutputTokens: paid.GetOutputTokens(), Cost: paid.GetCost(),
		ReusedTokens: reused.GetInputTokens() + reused.GetOutputTokens(), ReusedCost: reused.GetCost(),
	}
}

// Add adds another's amounts.
func (s *Spend) Add(other *Spend) {
	s.InputTokens += other.GetInputTokens()
	s.OutputTokens += other.GetOutputTokens()
	s.Cost += other.GetCost()
	s.ReusedTokens += other.GetReusedTokens()
	s.ReusedCost += other.GetReusedCost()
}
