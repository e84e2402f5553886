// Package catalog finds the workflows, agent types and skills of a workspace.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/extensions"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

const (
	project = configv1.Tier_TIER_PROJECT
	user    = configv1.Tier_TIER_USER
)

// Catalog answers from the files as they are at each call.
type Catalog struct{ settings *settings.Settings }

// New returns a workspace's catalog.
func New(s *settings.Settings) *Catalog { return &Catalog{s} }

// root is a folder of one tier.
type root struct {
	dir     string
	tier    configv1.Tier
	dialect configv1.Dialect
	// project is the folder that a project's root belongs to.
	project string
}

// roots gives the folders with a name in each of the tools' directories, strongest first: the workspace's,
// those above it in the repository, and the user's.
func (c *Catalog) roots(name string, tools ...string) []root {
	s := c.settings
	tools = append([]string{".qwen"}, tools...)
	dialects := map[string]configv1.Dialect{".qwen": settings.QwenCode, ".agents": settings.QwenCode, ".claude": settings.ClaudeCode}
	homes := map[string]string{".qwen": s.QwenHome, ".agents": filepath.Join(s.Home, ".agents"), ".claude": s.ClaudeHome}
	var roots []root
	for _, dir := range slices.Backward(s.ProjectDirs) {
		for _, tool := range tools {
			if folder := filepath.Join(dir, tool); !s.IsUserFolder(folder) {
				roots = append(roots, root{filepath.Join(folder, name), project, dialects[tool], dir})
			}
		}
	}
	for _, tool := range tools {
		roots = append(roots, root{filepath.Join(homes[tool], name), user, dialects[tool], ""})
	}
	return roots
}

func (c *Catalog) workflowRoots() []root { return c.roots("workflows", ".claude") }

var errLinkedRoot = errors.New("a project's folder of workflows may not be a symbolic link")

// resolve gives a root's real path. It refuses a project's root that is a symbolic link or lies outside the project:
// either would let scriptPath reach any file. The user's own may lead into a folder of dotfiles.
func (c *Catalog) resolve(r root) (string, error) {
	info, err := os.Lstat(r.dir)
	switch {
	case err != nil:
		return "", err
	case info.Mode()&fs.ModeSymlink != 0 && r.tier != user:
		return "", &fs.PathError{Op: "open", Path: r.dir, Err: errLinkedRoot}
	case r.tier == project && !c.settings.Trusted:
		return files.ResolveWithin(c.settings.Root, r.dir)
	}
	return filepath.EvalSymlinks(r.dir)
}

// Listing is the workflows that have a name, and the files that do not.
type Listing struct {
	Workflows []*scriptfile.File
	Skipped   []*configv1.SkippedFile
}

func (l *Listing) skip(path, reason string) {
	l.Skipped = append(l.Skipped, &configv1.SkippedFile{Path: path, Reason: reason})
}

// List reads every workflow, and sorts them by name.
func (c *Catalog) List() (*Listing, error) {
	l := c.saved()
	scripts, skipped, err := c.extensionScripts("")
	l.Workflows, l.Skipped = append(l.Workflows, scripts...), append(l.Skipped, skipped...)
	slices.SortFunc(l.Workflows, func(a, b *scriptfile.File) int { return cmp.Compare(a.Name, b.Name) })
	return l, err
}

// saved lists the project's and the user's workflows, strongest first. A file goes by its own name, or, if that
// is no valid name, by a meta.name that no file has.
func (c *Catalog) saved() *Listing {
	l := &Listing{}
	owners := map[string]string{}
	var listed []string
	var misnamed []*scriptfile.File
	for _, r := range c.workflowRoots() {
		dir, err := c.resolve(r)
		if err != nil && !files.Missing(err) {
			l.skip(r.dir, files.Cause(err))
		}
		if err == nil && slices.Contains(listed, dir) {
			continue // ~/.qwen/workflows may be a link to ~/.claude/workflows
		}
		listed = append(listed, dir)
		entries, readErr := os.ReadDir(r.dir)
		if err == nil && readErr != nil {
			l.skip(r.dir, files.Cause(readErr))
		}
		for _, entry := range entries {
			path := filepath.Join(r.dir, entry.Name())
			if strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			name := scriptfile.Stem(path)
			if !scriptfile.HasSuffix(path) {
				if lower := strings.ToLower(path); err == nil && (scriptfile.HasSuffix(lower) || filepath.Ext(lower) == ".cjs") {
					l.skip(path, "a workflow's file name ends in .js or .mjs")
				}
				continue
			}
			if owner := owners[name]; owner != "" {
				l.skip(path, "shadowed by "+owner)
				continue
			}
			// Even a file that cannot be used keeps its name from the tiers below.
			if scriptfile.ValidName(name) {
				owners[name] = path
			}
			if err != nil {
				continue
			}
			if f := l.read(entry, filepath.Join(dir, entry.Name()), r.tier); f != nil && scriptfile.ValidName(name) {
				l.Workflows = append(l.Workflows, f)
			} else if f != nil {
				misnamed = append(misnamed, f)
			}
		}
	}
	for _, f := range misnamed {
		switch name := f.Meta.GetName(); {
		case !scriptfile.ValidName(name):
			l.skip(f.Path, "neither its file name nor its meta.name will do: "+scriptfile.NameRule)
		case owners[name] != "":
			l.skip(f.Path, "shadowed by "+owners[name])
		default:
			f.Name, owners[name] = name, f.Path
			l.Workflows = append(l.Workflows, f)
		}
	}
	slices.SortStableFunc(l.Workflows, func(a, b *scriptfile.File) int { return cmp.Compare(a.Tier, b.Tier) })
	return l
}

func (l *Listing) read(entry fs.DirEntry, path string, tier configv1.Tier) *scriptfile.File {
	if entry.Type()&fs.ModeSymlink != 0 {
		l.skip(path, "it is a symbolic link")
		return nil
	}
	f, err := scriptfile.Read(path, script.MaxSize)
	if err != nil {
		l.skip(path, files.Cause(err))
		return nil
	}
	f.Tier = tier
	return f
}

// extensionScripts reads the workflows of one enabled extension, or of all.
func (c *Catalog) extensionScripts(only string) (scripts []*scriptfile.File, skipped []*configv1.SkippedFile, err error) {
	store, err := extensions.Open(c.settings.Site)
	if err != nil {
		return nil, nil, fmt.Errorf("read the extensions: %w", err)
	}
	skipped = store.Skipped
	for _, e := range store.All {
		if !e.Enabled || only != "" && only != e.Name {
			continue
		}
		contents, err := store.Read(e)
		if err != nil {
			return nil, nil, fmt.Errorf("read the extension %s: %w", e.Name, err)
		}
		scripts, skipped = append(scripts, contents.Scripts...), append(skipped, contents.SkippedScripts...)
	}
	return scripts, skipped, nil
}
