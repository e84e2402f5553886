package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/skilltext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/definitions"
	"github.com/skein/skein/services/config/internal/extensions"
	"github.com/skein/skein/services/config/internal/hookfile"
)

// Complete adds to the settings' snapshot all that the catalog holds, and notes in the settings what it ignores.
func (c *Catalog) Complete(snapshot *configv1.Snapshot) error {
	s := c.settings
	set, store, err := c.definitions()
	if err != nil {
		return err
	}
	hooks, servers, err := store.Programs(s)
	if err != nil {
		return fmt.Errorf("read the extensions: %w", err)
	}
	snapshot.Hooks, snapshot.McpServers = append(snapshot.Hooks, hooks...), append(snapshot.McpServers, servers...)
	c.noteHooks(snapshot.Hooks)
	for _, agent := range set.Agents {
		c.preloadSkills(agent, set.Skills)
		c.admitPrograms(agent, snapshot)
		c.admitExecutor(agent)
		if own := agent.ApprovalMode; own != "" && rules.Stricter(snapshot.Permissions.ApprovalMode, own) != own {
			c.ignoreField(agent.Tier, "permissionMode", agent.Path, "an agent file can only tighten the mode")
		}
		if agent.Unsupported != "" {
			s.Shadow("the agent type "+agent.Name, agent.Path, agent.Unsupported)
		} else if agent.Path != "" {
			s.Note("agent type", agent.Name, agent.Path)
		}
	}
	snapshot.AgentTypes, snapshot.Skills = set.AgentTypes(), set.Skills
	c.addInstructions(snapshot)
	return nil
}

// Definitions reads the agent types, skills and commands.
func (c *Catalog) Definitions() (*definitions.Set, error) {
	set, _, err := c.definitions()
	return set, err
}

func (c *Catalog) definitions() (*definitions.Set, *extensions.Store, error) {
	s, set := c.settings, definitions.NewSet()
	for _, r := range c.roots("agents", ".claude") {
		set.AddAgents(c.folder(r))
	}
	for _, r := range c.roots("skills", ".agents", ".claude") {
		set.AddSkills(c.folder(r))
	}
	for _, r := range c.roots("commands", ".claude") {
		set.AddCommands(c.folder(r))
	}
	store, err := extensions.Open(s.Site)
	if err == nil {
		err = store.AddDefinitions(set, s.Ignore)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the extensions: %w", err)
	}
	set.AddBuiltInAgents()

	set.Skills = slices.DeleteFunc(set.Skills, func(skill *configv1.Skill) bool {
		disabled := slices.ContainsFunc(s.List("skills.disabled"), func(name string) bool { return strings.EqualFold(name, skill.Name) })
		if disabled {
			s.Shadow("the skill "+skill.Name, skill.Path, "skills.disabled lists it")
		}
		return disabled
	})
	for _, skill := range set.Skills {
		c.admitSkill(skill)
	}
	for _, file := range set.Skipped {
		if !slices.Contains(set.Broken, file) {
			s.Shadow("everything", file.Path, file.Reason)
		}
	}
	for _, broken := range slices.Concat(set.Broken, store.Skipped) {
		s.Ignore("everything", broken.Path, broken.Reason)
	}
	for _, field := range set.Ignored {
		restricts := field.Field == "hooks" || field.Field == "disallowed-tools"
		if field.Reason == definitions.Unsupported && !restricts {
			c.ignoreField(field.Tier, field.Field, field.Path, field.Reason)
		} else {
			s.Ignore(field.Field, field.Path, field.Reason)
		}
	}
	return set, store, nil
}

func (c *Catalog) ignoreField(tier configv1.Tier, field, path, reason string) {
	if tier == project {
		c.settings.Ignore(field, path, reason)
	} else {
		c.settings.IgnoreBriefly(field, path, reason)
	}
}

func (c *Catalog) folder(r root) definitions.Folder {
	folder := definitions.Folder{Path: r.dir, Tier: r.tier, Dialect: r.dialect, Project: r.project}
	if r.tier == project {
		folder.Confine, folder.Trusted = c.settings.Root, c.settings.Trusted
	}
	return folder
}

func (c *Catalog) admitSkill(skill *configv1.Skill) {
	s := c.settings
	skill.Body = strings.ReplaceAll(skill.Body, "${CLAUDE_PROJECT_DIR}", s.Root)
	if skill.AwaitsTrust = skill.Tier == project && !s.Trusted; skill.AwaitsTrust && len(skill.AllowedTools) > 0 {
		s.AwaitTrust("allowed tools", skill.AllowedTools, skill.Path)
		skill.AllowedTools = nil
	}
	for i, rule := range skill.AllowedTools {
		skill.AllowedTools[i] = strings.NewReplacer("${CLAUDE_SKILL_DIR}", skill.Directory, "${CLAUDE_PROJECT_DIR}", s.Root).Replace(rule)
	}
	skill.AllowedTools = slices.DeleteFunc(skill.AllowedTools, func(rule string) bool {
		err := rules.Validate(rule)
		if err != nil {
			s.Ignore("an allowed tool", skill.Path, err.Error())
		}
		return err != nil
	})
	if skill.Directory == "" {
		s.Note("command", "/"+skill.Name, skill.Path)
	} else {
		s.Note("skill", skill.Name, skill.Path)
	}
}

// preloadSkills puts the skills that an agent file lists into its instructions, and so into its digest.
func (c *Catalog) preloadSkills(agent *definitions.Agent, skills []*configv1.Skill) {
	for _, name := range agent.Skills {
		// An extension's agent may leave out the name of its own extension.
		names := []string{name}
		if extension, _, ok := strings.Cut(agent.Name, ":"); ok {
			names = []string{extension + ":" + name, name}
		}
		skill := findSkill(skills, names)
		if skill == nil {
			c.ignoreField(agent.Tier, "the skill "+name, agent.Path, "there is no such skill")
			continue
		}
		agent.SystemPrompt += "\n\n## The skill " + skill.Name + "\n" + skilltext.Expand(skill, "", nil)
		agent.Digest = files.Digest([]byte(agent.Digest + skill.Body))
	}
}

func findSkill(skills []*configv1.Skill, names []string) *configv1.Skill {
	for _, name := range names {
		if i := slices.IndexFunc(skills, func(skill *configv1.Skill) bool { return strings.EqualFold(skill.Name, name) }); i >= 0 {
			return skills[i]
		}
	}
	return nil
}

// admitPrograms settles an agent file's hooks and MCP servers. A project's wait for trust.
func (c *Catalog) admitPrograms(agent *definitions.Agent, snapshot *configv1.Snapshot) {
	s := c.settings
	agent.Hooks = s.AdmitHooks(agent.Hooks)
	c.noteHooks(agent.Hooks)
	for _, name := range slices.Sorted(maps.Keys(agent.ServerDefinitions)) {
		if agent.Tier == project && !s.Trusted {
			s.AwaitTrust("mcpServers."+name, agent.ServerDefinitions[name], agent.Path)
		} else if server := s.Server(name, agent.ServerDefinitions[name], agent.Path, nil); server != nil {
			agent.McpServers, agent.ServerNames = append(agent.McpServers, server), append(agent.ServerNames, name)
		}
	}
	for _, name := range agent.ServerNames {
		named := func(server *configv1.McpServer) bool { return server.Name == name }
		switch {
		case !slices.ContainsFunc(snapshot.McpServers, named) && !slices.ContainsFunc(agent.McpServers, named):
			c.ignoreField(agent.Tier, "mcpServers."+name, agent.Path, "no server of that name is in force")
		case len(agent.Tools) > 0 || agent.NoTools:
			// A list of tools need not repeat the servers, but it may choose among one's tools.
			server := rules.MCPPrefix + name
			if !slices.ContainsFunc(agent.Tools, func(tool string) bool { return strings.HasPrefix(tool, server+"__") }) {
				agent.Tools, agent.NoTools = append(agent.Tools, server), false
			}
		}
	}
}

func (c *Catalog) noteHooks(hooks []*configv1.Hook) {
	for _, hook := range hooks {
		c.settings.Note("hook", hookfile.Describe(hook), hook.Source)
	}
}
