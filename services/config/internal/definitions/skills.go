package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/skein/skein/pkg/files"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// SkillFile is the file that makes a folder a skill.
const SkillFile = "SKILL.md"

// AddSkills reads the skill in each of a folder's subfolders.
func (s *Set) AddSkills(folder Folder) {
	for _, entry := range s.entries(folder.Path) {
		if hidden(entry) || entry.Type().IsRegular() {
			continue
		}
		dir := filepath.Join(folder.Path, entry.Name())
		path := filepath.Join(dir, SkillFile)
		skill, err := s.readSkill(folder, path)
		switch {
		case files.Missing(err):
			s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: dir, Reason: "it has no " + SkillFile + ", in those capitals"})
		case err != nil:
			s.skip(path, err)
		case s.claim("skill", skill.Name, path):
			s.Skills = append(s.Skills, skill)
		}
	}
}

func (s *Set) readSkill(folder Folder, path string) (*configv1.Skill, error) {
	dir := filepath.Dir(path)
	if folder.Confine != "" {
		if _, err := files.ResolveWithin(folder.Confine, dir); err != nil {
			return nil, err
		}
	}
	d, err := s.read(folder, path)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(d.Word("name"), filepath.Base(dir))
	switch {
	case !validName(name, 64):
		return nil, fmt.Errorf("its name, %.70q, must be up to 64 letters, digits, spaces, dots, hyphens and underscores", name)
	case !d.Has("description"):
		return nil, errors.New("its header has no description")
	}
	return &configv1.Skill{
		Name: folder.Prefix + name, Description: d.Prose("description"), WhenToUse: d.Prose("when_to_use"), Body: d.body,
		Directory: dir, Tier: folder.Tier, AllowedTools: d.List("allowedTools"),
		ModelInvocable: !d.Switch("disable-model-invocation", false), UserInvocable: d.Switch("user-invocable", true),
	}, nil
}
