package rules

import "fmt"

// MayRunAgentType applies a deny rule such as Agent(Explore) to a script's agent. A bare Agent is
// about a session's tool alone, and leaves scripts their agents.
func (p *Policy) MayRunAgentType(name string) error {
	for _, r := range p.terms().deny {
		if name != "" && !r.bare() && r.covers(ToolAgent) && wildcardFold(r.spec, name) {
			return fmt.Errorf("the deny rule %s forbids the agent type %s", r.text, name)
		}
	}
	return nil
}
