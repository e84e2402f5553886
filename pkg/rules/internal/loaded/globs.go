package loaded

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules/internal/pathexpr"
)

// Globs matches all that Holds is true for, in lower case. Beside a Python script it matches every module,
// as the names of Python's own are too many to list.
func (c *Code) Globs(escape func(name string) string) (globs []pathexpr.Glob) {
	if c.Empty() {
		return nil
	}
	add := func(base string, patterns ...string) {
		for _, pattern := range patterns {
			globs = append(globs, pathexpr.Glob{Base: base, Names: strings.Split(pattern, "/")})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.paths)) {
		globs = append(globs, pathexpr.Glob{Base: path})
	}
	for _, folder := range slices.Sorted(maps.Keys(c.pythonFolders)) {
		add(folder, "*.py", "*.pyc", "*.so", compiledFolder, "*/__init__.*", "*/"+compiledFolder+"/__init__.*")
	}
	for _, module := range slices.Sorted(maps.Keys(c.modules)) {
		if folder, name := filepath.Dir(module), escape(filepath.Base(module)); !c.pythonFolders[folder] {
			add(folder, name+".*", compiledFolder+"/"+name+".*", name+"/__init__.*", name+"/"+compiledFolder+"/__init__.*")
		}
	}
	return globs
}
