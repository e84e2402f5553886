package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// SkillFile is the file that makes a folder a skill.
const SkillFile = "SKILL.md"

// AddSkills reads the skill in each of a folder's subfolders. An extension's manifest may also name one skill's own folder.
func (s *Set) AddSkills(folder Folder) {
	if folder.Extension != "" && fspath.Exists(filepath.Join(folder.Path, SkillFile)) {
		s.addSkill(folder, folder.Path)
		return
	}
	for _, entry := range s.entries(folder.Path) {
		if !hidden(entry) && !entry.Type().IsRegular() {
			s.addSkill(folder, filepath.Join(folder.Path, entry.Name()))
		}
	}
}

func (s *Set) addSkill(folder Folder, dir string) {
	path := filepath.Join(dir, SkillFile)
	d, err := read(folder, path, false)
	if _, links := fspath.Trace(dir); err == nil && folder.confines(links) {
		_, err = files.ResolveWithin(folder.Confine, dir)
	}
	switch {
	case files.Missing(err):
		s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: dir, Reason: "it has no " + SkillFile + ", in those capitals"})
	case err != nil:
		s.skip(path, err)
	default:
		s.add(d, "", cmp.Or(d.Word("name"), filepath.Base(dir)), dir)
	}
}

// AddCommands reads a folder of commands. A command is a skill in one file, named by its path: git/sync.md is git:sync.
func (s *Set) AddCommands(folder Folder) {
	for path, groups := range s.markdownFiles(folder.Path) {
		d, err := read(folder, path, false)
		if err != nil {
			s.skip(path, err)
			continue
		}
		if folder.Dialect != claudeCode {
			d.body = qwenCommand().ReplaceAllString(strings.ReplaceAll(d.body, "{{args}}", "$ARGUMENTS"), "!`$1`")
		}
		s.add(d, groups, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "")
	}
}

// qwenCommand is how Qwen Code writes a command whose output goes into the text.
var qwenCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("!\\{((?:[^{}`\n]|\\{[^{}`\n]*\\})+)\\}") })

func (s *Set) add(d *document, groups, name, dir string) {
	switch {
	case !validName(name, 64):
		s.skip(d.path, fmt.Errorf("its name, %.70q, must be up to 64 letters, digits, spaces, dots, hyphens and underscores", name))
		return
	case d.body == "" && !d.Has("description"):
		s.skip(d.path, errors.New("it is empty"))
		return
	}
	skill := &configv1.Skill{
		Name: d.folder.Prefix + groups + name, Description: cmp.Or(d.Prose("description"), firstLine(d.body)),
		Body: d.folder.expand(d.body), Path: d.path, Directory: dir, ExtensionDirectory: d.folder.Extension, Tier: d.folder.Tier,
		WhenToUse: d.Prose("when_to_use"), AllowedTools: d.List("allowedTools"), ArgumentNames: d.List("arguments"),
		ModelInvocable: !d.Switch("disable-model-invocation", false), UserInvocable: d.Switch("user-invocable", true),
	}
	for i, rule := range skill.AllowedTools {
		skill.AllowedTools[i] = d.folder.expand(rule)
	}
	d.ignoreUnsupported("hooks", "disallowed-tools", "model", "effort", "context", "agent", "paths")
	if s.claim("skill", skill.Name, d.path) {
		s.Skills, s.Ignored = append(s.Skills, skill), append(s.Ignored, d.ignored...)
	}
}

// firstLine stands in for a description.
func firstLine(body string) string {
	line, _, _ := strings.Cut(body, "\n")
	return plaintext.ClipRunes(strings.TrimSpace(strings.TrimLeft(line, "#")), 100)
}
