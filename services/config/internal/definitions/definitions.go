// Package definitions reads agent types and skills.
package definitions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/frontmatter"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Folder is a place to read definitions from.
type Folder struct {
	Path string
	Tier configv1.Tier
	// Prefix goes before each name: an extension's name and a colon.
	Prefix string
	// Confine, if set, is a folder that symbolic links may not lead out of.
	Confine string
}

// Set gathers definitions. Of two with one name, the first that is added counts.
type Set struct {
	AgentTypes []*configv1.AgentType
	Skills     []*configv1.Skill
	// Skipped has every shadowed or unusable file, and Broken those of them that were meant as definitions.
	Skipped, Broken []*configv1.SkippedFile
	// Grants has, by path, the fields of an agent or skill file that would grant something in another program.
	Grants map[string][]string

	owners map[string]string
}

// NewSet returns an empty set.
func NewSet() *Set { return &Set{Grants: map[string][]string{}, owners: map[string]string{}} }

func (s *Set) skip(path string, err error) {
	skipped := &configv1.SkippedFile{Path: path, Reason: files.Cause(err)}
	s.Skipped = append(s.Skipped, skipped)
	if !errors.Is(err, frontmatter.ErrNone) {
		s.Broken = append(s.Broken, skipped)
	}
}

// claim reports whether a name is still free, and takes it. A built-in definition has no path.
func (s *Set) claim(kind, name, path string) bool {
	id := kind + " " + strings.ToLower(name)
	owner, taken := s.owners[id]
	if !taken {
		s.owners[id] = path
	} else if path != "" {
		s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: path, Reason: fmt.Sprintf("the %s %s is shadowed by %s", kind, name, owner)})
	}
	return !taken
}

func (s *Set) entries(dir string) []os.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil && !files.Missing(err) {
		s.skip(dir, err)
	}
	return entries
}

type document struct {
	frontmatter.Header
	body, digest string
}

func (s *Set) read(folder Folder, path string) (document, error) {
	if folder.Confine != "" {
		if _, err := files.ResolveWithin(folder.Confine, path); err != nil {
			return document{}, err
		}
	}
	text, err := files.Text(path)
	if err != nil {
		return document{}, err
	}
	header, body, err := frontmatter.Parse(text)
	if err != nil {
		return document{}, err
	}
	for _, field := range []string{"approvalMode", "permissionMode", "mcpServers", "hooks"} {
		if header.Has(field) && !strings.EqualFold(header.Word(field), "default") {
			s.Grants[path] = append(s.Grants[path], field)
		}
	}
	// A checkout that changes line endings must not make a resume repeat its agents.
	return document{header, body, files.Digest([]byte(strings.ReplaceAll(text, "\r\n", "\n")))}, nil
}

func hidden(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }
