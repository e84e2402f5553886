package settings

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// The products whose files Skein reads.
const (
	QwenCode   = configv1.Dialect_DIALECT_QWEN_CODE
	ClaudeCode = configv1.Dialect_DIALECT_CLAUDE_CODE
)

// layer is one settings file.
type layer struct {
	scope   configv1.Scope
	dialect configv1.Dialect
	path    string
	// project is the folder that a workspace's file belongs to: the workspace, or one above it in the repository.
	project string
	members map[string]any
}

func (l layer) isClaude() bool { return l.dialect == ClaudeCode }

// find gives the value at a dotted key. Null is the same as unset.
func (l layer) find(name string) any {
	var found any = l.members
	for part := range strings.SplitSeq(name, ".") {
		members, _ := found.(map[string]any)
		found = members[part]
	}
	return found
}

// settingsFiles gives every place that may hold settings, weakest first. Within a scope, Qwen Code's file is the stronger.
func (s *Site) settingsFiles() []layer {
	all := []layer{
		{scope: ScopeSystemDefaults, dialect: QwenCode, path: s.File(ScopeSystemDefaults)},
		{scope: ScopeUser, dialect: ClaudeCode, path: filepath.Join(s.ClaudeHome, "settings.json")},
		{scope: ScopeUser, dialect: QwenCode, path: s.File(ScopeUser)},
	}
	for holder, dir := range s.settingsDirs {
		add := func(dialect configv1.Dialect, folder, name string) {
			if folder = filepath.Join(holder, folder); !s.IsUserFolder(folder) {
				all = append(all, layer{scope: ScopeWorkspace, dialect: dialect, path: filepath.Join(folder, name), project: dir})
			}
		}
		add(ClaudeCode, ".claude", "settings.json")
		add(ClaudeCode, ".claude", "settings.local.json")
		add(QwenCode, ".qwen", "settings.json")
	}
	for _, path := range s.managedFiles() {
		all = append(all, layer{scope: ScopeSystem, dialect: ClaudeCode, path: path})
	}
	return append(all, layer{scope: ScopeSystem, dialect: QwenCode, path: s.File(ScopeSystem)})
}

// readLayers returns the files that exist, weakest first.
func (s loader) readLayers() ([]layer, error) {
	var layers []layer
	for _, l := range s.settingsFiles() {
		document, err := jsonc.Load(l.path)
		// Of the absent files, only those that Skein's own keys would go in are worth naming.
		if !files.Missing(err) || l.path == s.File(l.scope) {
			s.Files = append(s.Files, &configv1.SettingsFile{Scope: l.scope, Path: l.path, Exists: err == nil})
		}
		if files.Missing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		l.members = document.Members
		for _, name := range document.Repeated {
			s.Ignore("the first "+name, l.path, "the key appears twice, and only the last counts")
		}
		if _, ok := l.members["permissions"].(map[string]any); !ok && !isBlank(l.members["permissions"]) {
			return nil, fmt.Errorf("%s: permissions: it must be an object, with the lists allow, ask and deny", l.path)
		}
		if l.isClaude() {
			l.members = s.adoptClaudeFile(l)
		} else {
			s.checkQwenFile(l)
		}
		layers = append(layers, l)
	}
	s.keepManagedRules(layers)
	return layers, nil
}

func (s loader) checkQwenFile(l layer) {
	for _, name := range unapplied {
		if !isBlank(l.find(name)) {
			s.Ignore(name, l.path, "Skein does not support it")
		}
	}
	s.checkSpelling(l.path, "", l.members)
}

// spelling gives the one of names that differs from name at most in letter case, or "".
func spelling(names []string, name string) string {
	if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
		return names[i]
	}
	return ""
}

// layerOf finds the file that set something, and gives the zero layer for a file of another kind.
func (s *Settings) layerOf(path string) layer {
	if i := slices.IndexFunc(s.layers, func(l layer) bool { return l.path == path }); i >= 0 {
		return s.layers[i]
	}
	return layer{}
}
