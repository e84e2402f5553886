package extensions

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// installation is an entry of Claude Code's record of plugins.
type installation struct {
	InstallPath string
	// ProjectPath is empty for a plugin that is installed for every project.
	ProjectPath string
}

// addPlugins adds the plugins that Claude Code has installed for this workspace. Their files stay where they are.
func (s *Store) addPlugins() {
	path := filepath.Join(s.site.ClaudeHome, "plugins", "installed_plugins.json")
	var record struct{ Plugins map[string]any }
	if err := jsonc.LoadInto(path, &record); err != nil {
		s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: path, Reason: strings.TrimPrefix(files.Cause(err), path+": ")})
	}
	if len(record.Plugins) == 0 {
		return
	}
	enabled := s.site.EnabledPlugins()
	ids := slices.Sorted(maps.Keys(record.Plugins))
	// Of two marketplaces' plugins with one name, an enabled one comes first.
	for _, wanted := range []bool{true, false} {
		for _, id := range ids {
			dir := s.installPath(record.Plugins[id])
			if enabled[id] != wanted || dir == "" {
				continue
			}
			name, _, _ := strings.Cut(id, "@")
			e, err := open(s.site, dir, name)
			if err != nil && wanted {
				s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: dir, Reason: "the plugin " + id + ": " + files.Cause(err)})
			}
			// One that was installed in Skein too is the user's later choice.
			if err == nil && s.named(e.Name) == nil {
				e.origin, e.Enabled = origin{Type: fromClaudeCode, Source: id}, wanted
				s.All = append(s.All, e)
			}
		}
	}
}

// installPath chooses this project's copy of a plugin before the user's, and gives "" if there is neither.
func (s *Store) installPath(written any) (dir string) {
	if _, isList := written.([]any); !isList {
		written = []any{written} // the record's first version has one entry for each plugin
	}
	var installations []installation
	_ = jsonc.Convert(written, &installations) // an entry of another shape names no folder
	for _, i := range installations {
		switch {
		case !filepath.IsAbs(i.InstallPath):
		case i.ProjectPath == "":
			dir = i.InstallPath
		case slices.Contains(s.site.ProjectDirs, fspath.Real(i.ProjectPath)):
			return i.InstallPath
		}
	}
	return dir
}
