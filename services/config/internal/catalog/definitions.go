package catalog

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/definitions"
	"github.com/skein/skein/services/config/internal/extensions"
)

// Definitions reads the agent types and skills, and notes in the settings what it ignores.
func (c *Catalog) Definitions() (*definitions.Set, error) {
	s, set := c.settings, definitions.NewSet()
	for _, r := range c.roots("agents", ".claude") {
		set.AddAgents(c.folder(r))
	}
	for _, r := range c.roots("skills", ".agents", ".claude") {
		set.AddSkills(c.folder(r))
	}
	store, err := extensions.Open(s.Site)
	if err == nil {
		err = store.AddDefinitions(set, s.Ignore)
	}
	if err != nil {
		return nil, fmt.Errorf("read the extensions: %w", err)
	}
	set.AddBuiltInAgents()

	set.Skills = slices.DeleteFunc(set.Skills, func(skill *configv1.Skill) bool {
		return slices.ContainsFunc(s.List("skills.disabled"), func(name string) bool { return strings.EqualFold(name, skill.Name) })
	})
	for _, skill := range set.Skills {
		c.checkGrants(skill)
	}
	for _, broken := range slices.Concat(set.Broken, store.Skipped) {
		s.Ignore("everything", broken.Path, broken.Reason)
	}
	for _, path := range slices.Sorted(maps.Keys(set.Grants)) {
		if s.IsProject() && fspath.Inside(s.Workspace, path) {
			s.Ignore(strings.Join(set.Grants[path], ", "), path, "Skein takes the approval mode and MCP servers from the settings, and runs no hooks")
		}
	}
	return set, nil
}

func (c *Catalog) folder(r root) definitions.Folder {
	folder := definitions.Folder{Path: r.dir, Tier: r.tier}
	if r.tier == project && !c.settings.Trusted {
		folder.Confine = c.settings.Workspace
	}
	return folder
}

func (c *Catalog) checkGrants(skill *configv1.Skill) {
	path := filepath.Join(skill.Directory, definitions.SkillFile)
	if skill.Tier == project && !c.settings.Trusted && len(skill.AllowedTools) > 0 {
		c.settings.AwaitTrust("allowed tools", skill.AllowedTools, path)
		skill.AllowedTools = nil
	}
	skill.AllowedTools = slices.DeleteFunc(skill.AllowedTools, func(rule string) bool {
		err := rules.Validate(rule)
		if err != nil {
			c.settings.Ignore("an allowed tool", path, err.Error())
		}
		return err != nil
	})
}

// maxInstructions bounds text that every request of every agent pays for.
const maxInstructions = 256 << 10

// Instructions is the text of the first of the project's instruction files that has any.
func (c *Catalog) Instructions() string {
	for _, name := range []string{"QWEN.md", "AGENTS.md", "CLAUDE.md"} {
		path := filepath.Join(c.settings.Workspace, name)
		text, err := c.readInstructions(path)
		if err != nil && !files.Missing(err) {
			c.settings.Ignore("everything", path, files.Cause(err))
		} else if text != "" {
			return text
		}
	}
	return ""
}

func (c *Catalog) readInstructions(path string) (string, error) {
	if !c.settings.Trusted {
		// The text goes to the model unasked, so a link must not bring in a key file or a .env.
		target, err := files.ResolveWithin(c.settings.Workspace, path)
		if err != nil {
			return "", err
		}
		if !strings.EqualFold(filepath.Ext(target), ".md") {
			return "", errors.New("it is a link to a file that is not Markdown")
		}
	}
	data, err := files.Read(path, maxInstructions)
	if err != nil {
		return "", err
	}
	text, err := files.Decode(path, data)
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")), err
}
