// Package definitions reads agent types, skills and commands.
package definitions

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/frontmatter"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const claudeCode = configv1.Dialect_DIALECT_CLAUDE_CODE

// Folder is a place to read definitions from. Its Path may also be a single file.
type Folder struct {
	Path    string
	Tier    configv1.Tier
	Dialect configv1.Dialect
	// Prefix goes before each name: an extension's name and a colon.
	Prefix string
	// Confine, if set, is a folder that symbolic links may not lead out of.
	Confine string
	// Trusted lets the links that only the user can make lead out of it.
	Trusted bool
	// Project or Extension is the folder that it belongs to, unless it is the user's.
	Project, Extension string
}

// expand fills in the folder of the extension that a text belongs to.
func (f Folder) expand(text string) string {
	if f.Extension == "" {
		return text
	}
	return strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}", f.Extension, "${extensionPath}", f.Extension).Replace(text)
}

// Set gathers definitions. Of two with one name, the first that is added counts.
type Set struct {
	Agents []*Agent
	// Skills has the commands too.
	Skills []*configv1.Skill
	// Skipped has every shadowed or unusable file, and Broken those of them that were meant as definitions.
	Skipped, Broken []*configv1.SkippedFile
	// Ignored has the fields that are not applied, of the definitions that count.
	Ignored ignoredFields

	owners map[string]string
}

// IgnoredField is a field of a header, and why it is not applied.
type IgnoredField struct {
	Field, Path, Reason string
	Tier                configv1.Tier
}

type ignoredFields []IgnoredField

// NewSet returns an empty set.
func NewSet() *Set { return &Set{owners: map[string]string{}} }

// AgentTypes gives the agents as a snapshot holds them.
func (s *Set) AgentTypes() []*configv1.AgentType {
	types := make([]*configv1.AgentType, len(s.Agents))
	for i, agent := range s.Agents {
		types[i] = agent.AgentType
	}
	return types
}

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
	} else if path != "" && path != owner {
		s.Skipped = append(s.Skipped, &configv1.SkippedFile{
			Path: path, Reason: fmt.Sprintf("the %s %s is shadowed by %s", kind, name, owner),
		})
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

// maxDepth bounds the folders within a folder of agents or commands, which links may join in a circle.
const maxDepth = 4

// markdownFiles gives each Markdown file below root, shallow ones first, with the folders on the way as "a:b:".
func (s *Set) markdownFiles(root string) iter.Seq2[string, string] {
	return func(yield func(path, groups string) bool) {
		if isMarkdown(root) {
			yield(root, "")
			return
		}
		type place struct{ dir, groups string }
		seen := map[string]bool{}
		for queue := []place{{root, ""}}; len(queue) > 0; queue = queue[1:] {
			at := queue[0]
			for _, entry := range s.entries(at.dir) {
				switch path := filepath.Join(at.dir, entry.Name()); {
				case hidden(entry):
				case !entry.IsDir() && isMarkdown(path):
					if !yield(path, at.groups) {
						return
					}
				case strings.EqualFold(filepath.Ext(path), ".toml"):
					s.skip(path, errors.New("a definition in TOML is not read; write it in Markdown"))
				case !entry.Type().IsRegular() && strings.Count(at.groups, ":") < maxDepth:
					if target, err := filepath.EvalSymlinks(path); err == nil && !seen[target] {
						seen[target], queue = true, append(queue, place{path, at.groups + entry.Name() + ":"})
					}
				}
			}
		}
	}
}

type document struct {
	frontmatter.Header
	folder             Folder
	path, body, digest string
	ignored            ignoredFields
}

// resolve follows the links in a file's path, and fails if they lead where they may not.
func (f Folder) resolve(path string) (string, error) {
	target, links := fspath.Trace(path)
	if !f.confines(links) {
		return target, nil
	}
	target, err := files.ResolveWithin(f.Confine, path)
	// Its first line may go to the model unasked, so a link must not bring in a key file or a .env.
	if err == nil && !isMarkdown(target) {
		return "", errors.New("it is a link to a file that is not Markdown")
	}
	return target, err
}

// confines reports whether a path through these links must stay in Confine. Trust covers the links in a protected
// folder such as .claude, and not those in the rest of the project, which an agent or a server's member can make.
func (f Folder) confines(links []string) bool {
	if !f.Trusted {
		return f.Confine != ""
	}
	isProtected := func(name string) bool { return slices.Contains(rules.ProtectedNames(), name) }
	return slices.ContainsFunc(links, func(link string) bool {
		below, inProject := fspath.Within(f.Confine, link)
		return inProject && !slices.ContainsFunc(strings.Split(below, "/"), isProtected)
	})
}

func read(folder Folder, path string, needsHeader bool) (*document, error) {
	target, err := folder.resolve(path)
	if err != nil {
		return nil, err
	}
	data, err := files.ReadResolved(target, files.MaxSize)
	if err != nil {
		return nil, err
	}
	text, err := files.Decode(path, data)
	if err != nil {
		return nil, err
	}
	// A checkout that changes line endings must not make a resume repeat its agents.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	header, body, err := frontmatter.Parse(text)
	if errors.Is(err, frontmatter.ErrNone) && !needsHeader {
		body, err = strings.TrimSpace(text), nil
	}
	return &document{Header: header, folder: folder, path: path, body: body, digest: files.Digest([]byte(text))}, err
}

func (d *document) ignore(field, reason string) {
	d.ignored = append(d.ignored, IgnoredField{field, d.path, reason, d.folder.Tier})
}

// Unsupported is the reason for a field that Skein has nothing like.
const Unsupported = "Skein does not support it"

func (d *document) ignoreUnsupported(fields ...string) {
	for _, field := range fields {
		if d.Has(field) && !strings.EqualFold(d.Word(field), "inherit") {
			d.ignore(field, Unsupported)
		}
	}
}

func (d *document) data(field string) any {
	if !d.Has(field) {
		return nil
	}
	data, err := d.Data(field)
	if err != nil {
		d.ignore(field, "it is not valid YAML: "+strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return data
}

func hidden(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }
