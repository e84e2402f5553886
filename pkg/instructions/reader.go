// Package instructions reads the files in which people tell agents about a project: QWEN.md, AGENTS.md, CLAUDE.md,
// folders of rules, and what these import.
package instructions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/frontmatter"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Every request of an agent pays for these texts, so they are bounded.
const (
	maxFile        = 256 << 10
	maxTotal       = 1 << 20
	maxImportDepth = 4
	maxRulesDepth  = 8
)

// File is one text for a model.
type File struct {
	Path string
	// Label names it without the place of the checkout, so that requests are the same in any.
	Label string
	Text  string
	// Patterns, if there are any, name the files below Directory that it is about.
	Patterns  []string
	Directory string
}

// Digest is the same for two files with the same text.
func (f File) Digest() string { return files.Digest([]byte(f.Text)) }

// Skipped is a file, or an import in a file, that is not given to models.
type Skipped struct{ What, Path, Reason string }

// Reader gathers files in the order in which a model is to read them, each text once.
type Reader struct {
	Files   []File
	Skipped []Skipped

	snapshot *configv1.Snapshot
	// root is the agent's working folder: the workspace, or a worktree of it.
	root string
	// policies holds the user's and, under true, a member's.
	policies map[bool]*rules.Policy
	seen     map[string]bool
	total    int
}

// NewReader reads under the snapshot's rules, for an agent that works in root.
func NewReader(snapshot *configv1.Snapshot, root string) *Reader {
	r := &Reader{snapshot: snapshot, root: root, policies: map[bool]*rules.Policy{}, seen: map[string]bool{}}
	for _, digest := range snapshot.GetInstructionDigests() {
		r.seen[digest] = true
	}
	return r
}

// origin is the folder whose instructions are being read.
type origin struct {
	dir string
	// own is set for the user's files and the machine's, which may lead anywhere.
	own bool
}

// AddOwn reads a folder of the user's or of the machine's, such as ~/.claude.
func (r *Reader) AddOwn(dir string) {
	from := origin{dir: r.snapshot.GetProjectRoot(), own: true}
	for _, name := range []string{"QWEN.md", "AGENTS.md", "CLAUDE.md"} {
		r.addFile(from, filepath.Join(dir, name))
	}
	r.addRules(from, filepath.Join(dir, "rules"), maxRulesDepth)
}

// AddFolder reads a folder of the project, or one above it.
func (r *Reader) AddFolder(dir string) {
	from := origin{dir: dir, own: dir == r.snapshot.GetHomeDir()}
	for _, name := range []string{"QWEN.md", "AGENTS.md", "CLAUDE.md"} {
		r.addFile(from, filepath.Join(dir, name))
	}
	// In the home folder these two are the user's own, which AddOwn reads.
	for _, product := range [][2]string{{".qwen", "QWEN.md"}, {".claude", "CLAUDE.md"}} {
		if folder := filepath.Join(dir, product[0]); !from.own && fspath.Exists(folder) {
			r.addFile(from, filepath.Join(folder, product[1]))
			r.addRules(from, filepath.Join(folder, "rules"), maxRulesDepth)
		}
	}
	r.addFile(from, filepath.Join(dir, "CLAUDE.local.md"))
}

func (r *Reader) addFile(from origin, path string) {
	if text, ok := r.readFound(from, path); ok {
		r.add(from, File{Path: path, Text: text}, 0)
	}
}

func (r *Reader) addRules(from origin, dir string, depth int) {
	target := fspath.Real(dir)
	if depth == 0 || r.seen[target] || !fspath.Exists(target) {
		return // links may form a circle
	}
	r.seen[target] = true
	if !r.accept(dir, r.checkConfined(from, target)) {
		return
	}
	entries, err := os.ReadDir(dir)
	r.accept(dir, err)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case isMarkdown(path):
			r.addRule(from, path)
		case !entry.Type().IsRegular():
			r.addRules(from, path, depth-1)
		}
	}
}

func (r *Reader) addRule(from origin, path string) {
	text, ok := r.readFound(from, path)
	if !ok {
		return
	}
	f := File{Path: path, Text: text, Directory: from.dir}
	if header, body, err := frontmatter.Parse(text); err == nil {
		f.Text, f.Patterns = body, header.Patterns("paths")
	}
	if len(f.Patterns) == 1 && f.Patterns[0] == "**" {
		f.Patterns = nil
	}
	r.add(from, f, 0)
}

// add keeps a text unless it is known, and then what it imports.
func (r *Reader) add(from origin, f File, depth int) {
	var imports []string
	f.Text, imports = scan(f.Text)
	f.Label = r.label(f.Path)
	scope := ""
	if len(f.Patterns) > 0 {
		scope = f.Directory + plaintext.JSON(f.Patterns)
	}
	// The same text in two folders may import different files, so it is the file that ends the search.
	visit := fspath.Real(f.Path) + scope
	if r.seen[visit] {
		return
	}
	r.seen[visit] = true
	switch digest := f.Digest(); {
	case f.Text == "", r.seen[digest], r.seen[digest+scope]:
	case r.total+len(f.Text) > maxTotal:
		r.accept(f.Path, fmt.Errorf("with it the instructions would be over the limit of %d MiB", maxTotal>>20))
		return
	default:
		r.seen[digest+scope] = true
		r.total += len(f.Text)
		r.Files = append(r.Files, f)
	}
	for _, written := range imports {
		r.addImport(from, f, written, depth+1)
	}
}

func (r *Reader) addImport(from origin, importer File, written string, depth int) {
	path := fspath.Abs(filepath.Dir(fspath.Real(importer.Path)), written)
	if rest, ok := strings.CutPrefix(written, "~/"); ok {
		path = filepath.Join(r.snapshot.GetHomeDir(), rest)
	}
	// Most words after an @ are no import: a package's scope, a decorator, a person.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return
	}
	target := fspath.Real(path)
	refusal := r.checkRules(path, target, importer.Path, from.own && !r.isEditable(importer.Path))
	if depth > maxImportDepth && !r.seen[target] {
		refusal = fmt.Errorf("imports go at most %d deep", maxImportDepth)
	}
	if refusal != nil {
		r.Skipped = append(r.Skipped, Skipped{"the import @" + written, importer.Path, refusal.Error()})
	} else if text, ok := r.read(path, target); ok {
		r.add(from, File{Path: path, Text: text, Patterns: importer.Patterns, Directory: importer.Directory}, depth)
	}
}

// readFound reads a file that was found by its name, if it may be read.
func (r *Reader) readFound(from origin, path string) (text string, ok bool) {
	if _, err := os.Lstat(path); !r.accept(path, err) {
		return "", false
	}
	target := fspath.Real(path)
	if !from.own && !r.accept(path, r.checkPlace(from, path, target)) {
		return "", false
	}
	return r.read(path, target)
}

// checkPlace says why a file may not be read. target is where its links lead.
func (r *Reader) checkPlace(from origin, path, target string) error {
	if err := r.checkConfined(from, target); err != nil {
		return err
	}
	// The text goes to the model unasked, so a link must not bring in a key file or a .env.
	if !r.trusts(from) && !isMarkdown(target) {
		return errors.New("it is a link to a file that is not Markdown")
	}
	// A trusted folder's link counts as an import, since an agent can make a link to what it cannot read.
	// Any other file has been confined to its own folder, which may lie above the project.
	return r.checkRules(path, target, path, !r.trusts(from))
}

// isEditable reports whether agents work where a file lies. In the home folder, the user's own instructions do.
func (r *Reader) isEditable(path string) bool {
	return fspath.Inside(r.root, path) && !fspath.Inside(r.root, r.snapshot.GetHomeDir())
}

func (r *Reader) trusts(from origin) bool {
	inProject := fspath.Inside(r.snapshot.GetProjectRoot(), from.dir) || fspath.Inside(r.root, from.dir)
	return from.own || r.snapshot.GetTrusted() && inProject
}

// checkConfined keeps the links of a folder that is not trusted from leading out of its project.
func (r *Reader) checkConfined(from origin, target string) error {
	if r.trusts(from) {
		return nil
	}
	limit := from.dir
	for _, wider := range []string{r.root, r.snapshot.GetProjectRoot()} {
		if fspath.Inside(wider, limit) {
			limit = wider
		}
	}
	if !fspath.Inside(limit, target) {
		return fmt.Errorf("it leads outside %s", limit)
	}
	return nil
}

// checkRules applies the deny and ask rules and, unless anywhere is set, all that would make an agent's read ask.
// The run's mode has no part in it: in yolo too, a cloned repository cannot import the user's keys.
// A member's limits hold wherever a member could have written the file, or the one that names it.
func (r *Reader) checkRules(path, target, namedIn string, anywhere bool) error {
	policy := r.policy(r.snapshot.GetMember() && (fspath.Inside(r.root, path) || fspath.Inside(r.root, namedIn)))
	if policy.SetMode(rules.ModeDefault); anywhere {
		policy.SetMode(rules.ModeYolo)
	}
	d := policy.Decide(&agentv1.Action{
		Tool: rules.ToolRead, Kind: agentv1.ActionKind_ACTION_KIND_READ, Root: r.root, Paths: slices.Compact([]string{path, target}),
	})
	switch {
	case d.Verdict == rules.Allow:
		return nil
	case d.AllowRule != "":
		return fmt.Errorf("%s; the rule %s would allow it", d.Reason, d.AllowRule)
	}
	return errors.New(d.Reason)
}

func (r *Reader) policy(member bool) *rules.Policy {
	if r.policies[member] == nil {
		snapshot := r.snapshot
		if snapshot.GetMember() != member {
			snapshot = proto.CloneOf(snapshot)
			snapshot.Member = member
		}
		r.policies[member] = rules.New(snapshot)
		if !member {
			r.policies[member].AllowReading(snapshot.GetProjectRoot())
		}
	}
	return r.policies[member]
}

// read gives the text at target, which is where path led when it was checked.
func (r *Reader) read(path, target string) (text string, ok bool) {
	data, err := files.ReadResolved(target, maxFile)
	if err == nil {
		text, err = files.Decode(path, data)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), r.accept(path, err)
}

// accept reports whether there is no error, and notes one that is about more than a missing file.
func (r *Reader) accept(path string, err error) bool {
	if err != nil && !files.Missing(err) {
		r.Skipped = append(r.Skipped, Skipped{"everything", path, files.Cause(err)})
	}
	return err == nil
}

func (r *Reader) label(path string) string {
	inProject := fspath.Inside(r.root, path) || fspath.Inside(r.snapshot.GetProjectRoot(), path)
	if below, ok := fspath.Within(r.snapshot.GetHomeDir(), path); ok && !inProject {
		path = "~/" + below
	} else if relative, err := filepath.Rel(r.root, path); err == nil && inProject {
		path = relative
	}
	return plaintext.Storable(plaintext.OneLine(path))
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }
