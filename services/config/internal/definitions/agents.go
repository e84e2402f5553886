package definitions

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/files"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// AddAgents reads a folder's Markdown files, and those up to two folders below, where people group them.
func (s *Set) AddAgents(folder Folder) { s.addAgents(folder, folder.Path, 2) }

func (s *Set) addAgents(folder Folder, dir string, depth int) {
	var below []string
	for _, entry := range s.entries(dir) {
		switch path := filepath.Join(dir, entry.Name()); {
		case hidden(entry):
		case entry.IsDir():
			below = append(below, path)
		case isMarkdown(path):
			agent, err := s.readAgent(folder, path)
			if err != nil {
				s.skip(path, err)
			} else if s.claim("agent type", agent.Name, path) {
				s.AgentTypes = append(s.AgentTypes, agent)
			}
		}
	}
	for _, dir := range below {
		if depth > 0 {
			s.addAgents(folder, dir, depth-1)
		}
	}
}

func (s *Set) readAgent(folder Folder, path string) (*configv1.AgentType, error) {
	d, err := s.read(folder, path)
	if err != nil {
		return nil, err
	}
	name := d.Word("name")
	agent := &configv1.AgentType{
		Name: folder.Prefix + name, Description: d.Prose("description"), SystemPrompt: d.body,
		Tools: d.List("tools"), DisallowedTools: d.List("disallowedTools"), Model: d.Word("model"),
		Tier: folder.Tier, Path: path, Digest: d.digest,
	}
	switch {
	case name == "":
		return nil, errors.New("its header has no name")
	case !validName(name, 50) || utf8.RuneCountInString(name) < 2:
		return nil, fmt.Errorf("its name, %.60q, must be 2 to 50 letters, digits, spaces, dots, hyphens and underscores", name)
	case slices.Contains(strings.Fields("self system user model tool config default main"), strings.ToLower(name)):
		return nil, fmt.Errorf("the name %s is reserved", name)
	case agent.Description == "":
		return nil, errors.New("its header has no description")
	case agent.SystemPrompt == "":
		return nil, errors.New("it has no instructions below its header")
	}
	switch all := strings.ToLower(strings.Join(agent.Tools, " ")); {
	case d.Has("executor"):
		agent.Unsupported = "it runs in another program (executor), which Skein cannot start"
	case all == "*", all == "all", all == "all tools", all == "inherit":
		agent.Tools = nil
	case agent.Tools != nil && all == "":
		// Some programs read this as no tools, others as all of them.
		agent.Unsupported = fmt.Sprintf("its tools list is empty; name the tools in %s, or remove the field to allow all", path)
	}
	return agent, nil
}

func validName(name string, most int) bool {
	return utf8.RuneCountInString(name) <= most && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("-_. ", r)
	})
}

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
			Tools:       []string{"read_file", "grep_search", "glob", "run_shell_command", "web_fetch", "skill"},
			SystemPrompt: "You explore a codebase to answer a question, and change nothing: use the shell only to read, as with git log. " +
				"Search broadly first, then read the parts that matter. Report what you found with file paths and line numbers, " +
				"and say what you looked for and did not find.",
		},
	} {
		agent.Tier = configv1.Tier_TIER_BUILT_IN
		agent.Digest = files.Digest([]byte(strings.Join(append([]string{agent.Name, agent.SystemPrompt}, agent.Tools...), "\n")))
		if s.claim("agent type", agent.Name, "") {
			s.AgentTypes = append(s.AgentTypes, agent)
		}
	}
}
