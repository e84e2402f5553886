package extensions

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/definitions"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

// Contents are what an extension holds now.
type Contents struct {
	*configv1.Extension
	Scripts        []*scriptfile.File
	SkippedScripts []*configv1.SkippedFile
	// digests has what needs consent: each workflow, hook and MCP server, and each allow rule of a skill.
	digests map[string]string
}

// grant names a rule without the extension's folder, which changes with each version of a plugin.
func grant(skill *configv1.Skill, rule string) string {
	rule = strings.ReplaceAll(rule, skill.ExtensionDirectory, "${CLAUDE_PLUGIN_ROOT}")
	return fmt.Sprintf("%s (skill %s)", rule, skill.Name)
}

func (e *Extension) contents() *Contents {
	c := &Contents{digests: map[string]string{}, Extension: &configv1.Extension{
		Name: e.Name, Version: label(e.manifest.Version), DisplayName: label(e.manifest.DisplayName),
		Description: label(e.manifest.Description),
		Path:        e.Dir, InstallType: e.origin.Type, Source: settings.MaskURL(e.origin.Source), Enabled: e.Enabled,
	}}
	c.Scripts, c.SkippedScripts = e.scripts()
	for _, f := range c.Scripts {
		c.Workflows, c.digests[f.Name] = append(c.Workflows, f.Workflow), f.Digest
	}
	set := definitions.NewSet()
	e.AddDefinitions(set)
	c.Skipped = slices.Concat(c.SkippedScripts, set.Skipped)
	programs := e.programs(func(what, source, reason string) {
		c.Skipped = append(c.Skipped, &configv1.SkippedFile{Path: source, Reason: what + ": " + reason})
	})
	digests := programDigests(programs)
	c.Programs = slices.Sorted(maps.Keys(digests))
	maps.Copy(c.digests, digests)
	for _, agent := range set.Agents {
		c.AgentTypes = append(c.AgentTypes, agent.Name)
	}
	for _, skill := range set.Skills {
		c.Skills = append(c.Skills, skill.Name)
		for _, rule := range skill.AllowedTools {
			c.Grants, c.digests[grant(skill, rule)] = append(c.Grants, grant(skill, rule)), "allow"
		}
	}
	c.ConsentDigest = files.Digest([]byte(e.Name + "\n" + plaintext.JSON(c.digests)))
	return c
}

// label gives a manifest's text, which may be a number or have a version for each language.
func label(written any) string {
	if languages, ok := written.(map[string]any); ok {
		written = languages["en"]
	}
	if written == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(written))
}

// compare marks what differs from the digests that the user agreed to.
func (c *Contents) compare(consented map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(c.digests)) {
		if consented[name] != c.digests[name] {
			c.Changed = append(c.Changed, name)
		}
	}
	for _, w := range c.Workflows {
		w.ConsentOutdated = consented[w.Name] != w.Digest
	}
}

func (c *Contents) coveredBy(consent *configv1.Consent) bool {
	return consent.GetUnseen() || consent.GetDigest() == c.ConsentDigest
}

// Read reads an installed extension and checks it against consent.
func (s *Store) Read(e *Extension) (*Contents, error) {
	consented, err := s.consented(e)
	if err != nil {
		return nil, err
	}
	c := e.contents()
	c.compare(consented)
	return c, nil
}

// consented takes an extension that Skein did not install as consented to, as it is when first seen.
func (s *Store) consented(e *Extension) (map[string]string, error) {
	var err error
	if s.records[recordKey(e.Name)].Consented == nil {
		err = s.change(e.Name, func(r *record) {
			if r.Consented == nil {
				r.Consented = e.contents().digests
			}
		})
	}
	return s.records[recordKey(e.Name)].Consented, err
}

// AddDefinitions adds the agent types and skills of the enabled extensions, less the allow rules that
// were added since consent, which it reports to ignore.
func (s *Store) AddDefinitions(set *definitions.Set, ignore func(what, source, reason string)) error {
	for _, e := range s.All {
		if !e.Enabled {
			continue
		}
		consented, err := s.consented(e)
		if err != nil {
			return err
		}
		first := len(set.Skills)
		e.AddDefinitions(set)
		for _, skill := range set.Skills[first:] {
			skill.AllowedTools = slices.DeleteFunc(skill.AllowedTools, func(rule string) bool {
				if consented[grant(skill, rule)] != "" {
					return false
				}
				ignore("the allow rule "+rule, skill.Path,
					fmt.Sprintf("it is new since consent (see `skein extensions update %s`)", e.Name))
				return true
			})
		}
	}
	return nil
}
