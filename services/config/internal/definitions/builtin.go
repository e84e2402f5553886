package definitions

import (
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// AddBuiltInAgents adds the types that need no file.
func (s *Set) AddBuiltInAgents() {
	for _, agent := range []*configv1.AgentType{
		{
			Name:        "general-purpose",
			Description: "Does a task of any kind, with every tool",
		},
		{
			Name:        "Explore",
			Description: "Searches and reads a codebase to answer a question, and changes nothing",
			Tools:       []string{"read_file", "grep_search", "glob", "run_shell_command", "web_fetch", "web_search", "skill"},
			SystemPrompt: "You explore a codebase to answer a question, and change nothing: use the shell only to read, as with git log. " +
				"Search broadly first, then read the parts that matter. Report what you found with file paths and line numbers, " +
				"and say what you looked for and did not find.",
		},
		{
			Name:         "Plan",
			Description:  "Studies a codebase and plans a change, and changes nothing",
			Tools:        []string{"read_file", "grep_search", "glob", "run_shell_command", "web_fetch", "web_search", "skill"},
			ApprovalMode: rules.ModePlan,
			SystemPrompt: "You plan a change, and make none: use the shell only to read, as with git log. " +
				"Read the code that the change touches, and the conventions around it. " +
				"Then give the steps in order, each with its files, " +
				"the choices that you weighed, the risks, and how to check the result.",
		},
	} {
		agent.Tier = configv1.Tier_TIER_BUILT_IN
		agent.Digest = files.Digest([]byte(strings.Join(append([]string{agent.Name, agent.SystemPrompt}, agent.Tools...), "\n")))
		if s.claim("agent type", agent.Name, "") {
			s.Agents = append(s.Agents, &Agent{AgentType: agent})
		}
	}
}
