// Package extensions installs bundles of workflows, definitions, hooks and MCP servers, and keeps
// the record of consent to them.
package extensions

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/definitions"
	"github.com/skein/skein/services/config/internal/jsonc"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

const (
	manifestFile = "qwen-extension.json"
	// pluginManifest makes a Claude Code plugin an extension: the folders beside it are laid out alike.
	pluginManifest = ".claude-plugin/plugin.json"
	originFile     = ".qwen-extension-install.json"
	maxScript      = 256 << 10
)

// origin says where an installed extension came from, in Qwen Code's format.
type origin struct {
	Type   string `json:"type"`
	Source string `json:"source"`
	Ref    string `json:"ref,omitempty"`
}

// The types of origin.
const (
	fromFolder = "local"
	fromGit    = "git"
	linked     = "link"
	// fromClaudeCode is a plugin that Claude Code keeps.
	fromClaudeCode = "claude"
)

// Extension is a folder with a manifest.
type Extension struct {
	Name string
	// Dir holds its files, and has its symbolic links resolved.
	Dir     string
	Enabled bool

	site         *settings.Site
	manifest     manifest
	manifestPath string
	dialect      configv1.Dialect
	origin       origin
	// slot is its folder among the installed extensions, which for a link holds only the origin.
	slot string
}

type manifest struct {
	Name        string `json:"name"`
	Version     any    `json:"version"`
	DisplayName any    `json:"displayName"`
	Description any    `json:"description"`
	Workflows   any    `json:"workflows"`
	Agents      any    `json:"agents"`
	Skills      any    `json:"skills"`
	Commands    any    `json:"commands"`
	MCPServers  any    `json:"mcpServers"`
	Hooks       any    `json:"hooks"`
}

// open reads a folder's manifest. With a pluginName it is one of Claude Code's plugins, which needs none.
func open(site *settings.Site, dir, pluginName string) (*Extension, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	e := &Extension{Dir: dir, Enabled: true, site: site, dialect: settings.ClaudeCode}
	manifests := []string{manifestFile, pluginManifest}
	if pluginName != "" {
		manifests = manifests[1:]
	}
	for _, name := range manifests {
		path := filepath.Join(dir, name)
		document, err := jsonc.Load(path)
		if files.Missing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := jsonc.Convert(document.Members, &e.manifest); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if e.Name = strings.TrimSpace(e.manifest.Name); !validName(e.Name) {
			return nil, fmt.Errorf("%s: the name %.70q must be letters, digits, dots, hyphens and underscores, with no dot first", path,
				e.Name)
		}
		if e.manifestPath = path; name == manifestFile {
			e.dialect = settings.QwenCode
		}
		return e, nil
	}
	if validName(pluginName) {
		e.Name = pluginName
		return e, nil
	}
	return nil, fmt.Errorf("%s has no %s or %s", dir, manifestFile, pluginManifest)
}

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 100 && name[0] != '.' && strings.Trim(name, allowed) == ""
}

// AddDefinitions adds the extension's agent types, skills and commands to a set: those in the standard folders,
// and those that the manifest names.
func (e *Extension) AddDefinitions(set *definitions.Set) {
	add := func(standard string, named any, read func(definitions.Folder)) {
		// What the manifest names comes first: a file that it lists goes by its own name, not its folder's.
		for _, item := range append(asList(named), standard) {
			if path, ok := item.(string); ok {
				read(definitions.Folder{
					Path: e.resolve(path), Tier: configv1.Tier_TIER_EXTENSION, Dialect: e.dialect,
					Prefix: e.Name + ":", Confine: e.Dir, Extension: e.Dir,
				})
			}
		}
	}
	add("agents", e.manifest.Agents, set.AddAgents)
	add("skills", e.manifest.Skills, set.AddSkills)
	add("commands", e.manifest.Commands, set.AddCommands)
}

func asList(written any) []any {
	if list, isList := written.([]any); isList || written == nil {
		return slices.Clip(list)
	}
	return []any{written}
}

// resolve makes a path of the manifest absolute.
func (e *Extension) resolve(written string) string {
	return fspath.Abs(e.Dir, e.site.Expand(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"), map[string]string{
		"extensionPath": e.Dir, "CLAUDE_PLUGIN_ROOT": e.Dir, "workspacePath": e.site.Workspace,
	}))
}

// scripts reads the extension's workflows, which go by meta.name.
func (e *Extension) scripts() (scripts []*scriptfile.File, skipped []*configv1.SkippedFile) {
	skip := func(path string, err error) {
		skipped = append(skipped, &configv1.SkippedFile{Path: path, Reason: files.Cause(err)})
	}
	for _, path := range e.scriptPaths(skip) {
		f, err := e.readScript(path)
		if err != nil {
			skip(path, err)
		} else if i := slices.IndexFunc(scripts, func(earlier *scriptfile.File) bool { return earlier.Name == f.Name }); i < 0 {
			scripts = append(scripts, f)
		} else if scripts[i].Path != path {
			skip(path, fmt.Errorf("%s has the same meta.name", scripts[i].Path))
		}
	}
	return scripts, skipped
}

func (e *Extension) scriptPaths(skip func(string, error)) []string {
	listed := asList(e.manifest.Workflows)
	if e.manifest.Workflows == nil {
		listed = []any{"workflows"}
	}
	var paths []string
	for _, item := range listed {
		written, ok := item.(string)
		if !ok {
			skip(e.Dir, errors.New("the manifest's workflows must be a path or a list of paths"))
			continue
		}
		path := e.resolve(written)
		if err := e.holds(path); err != nil {
			if e.manifest.Workflows != nil || !files.Missing(err) {
				skip(path, err)
			}
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			paths = append(paths, path)
		}
		for _, entry := range entries {
			if scriptfile.HasSuffix(entry.Name()) {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	return paths
}

// holds fails for a path that is outside the extension, or passes through a symbolic link.
func (e *Extension) holds(path string) error {
	resolved, err := files.ResolveWithin(e.Dir, path)
	if err == nil && resolved != path {
		return &fs.PathError{Op: "resolve", Path: path, Err: errors.New("it is a symbolic link")}
	}
	return err
}

func (e *Extension) readScript(path string) (*scriptfile.File, error) {
	if !scriptfile.HasSuffix(path) {
		return nil, errors.New("it is not a .js or .mjs file")
	}
	if err := e.holds(path); err != nil {
		return nil, err
	}
	f, err := scriptfile.Read(path, maxScript)
	switch {
	case err != nil:
		return nil, err
	case f.MetaErr != nil:
		return nil, f.MetaErr
	case f.Meta == nil:
		return nil, errors.New("an extension's workflow needs `export const meta`, with a name and a description")
	case !scriptfile.ValidName(f.Meta.Name):
		return nil, fmt.Errorf("its meta.name is %.50q, but %s", f.Meta.Name, scriptfile.NameRule)
	}
	f.Name, f.Tier, f.Extension = e.Name+":"+f.Meta.Name, configv1.Tier_TIER_EXTENSION, e.Name
	f.LenientOptions = e.dialect == settings.ClaudeCode
	f.AlsoKnownAs(f.Name)
	return f, nil
}
