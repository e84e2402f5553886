package rules

import "strings"

// DecideAgentType applies a deny or ask rule such as Agent(Explore) to a script's agent. A bare Agent is
// about a session's tool alone, and leaves scripts their agents.
func (p *Policy) DecideAgentType(name string) Decision {
	if name == "" {
		return Decision{}
	}
	j := judge{terms: p.terms()}
	return j.restricted(func(r *rule) bool {
		return !r.bare() && r.covers(ToolAgent) && wildcardFold(strings.TrimSuffix(r.spec, " *"), name)
	})
}
