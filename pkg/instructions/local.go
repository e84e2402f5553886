package instructions

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Local finds the instructions that are about single files: those of the subfolders on the way to a file, and the
// rules whose patterns name it. It reads each folder once, and is safe for concurrent use.
type Local struct {
	snapshot *configv1.Snapshot

	mu      sync.Mutex
	folders map[string][]File
}

// NewLocal reads nothing until it is asked.
func NewLocal(snapshot *configv1.Snapshot) *Local {
	return &Local{snapshot: snapshot, folders: map[string][]File{}}
}

// For gives the instructions about a file, for an agent that works in root, and the files that were skipped in
// folders that had not been read before.
func (l *Local) For(root, path string) (found []File, skipped []Skipped) {
	root = fspath.Real(root)
	path = fspath.Real(path)
	relative, inside := fspath.Within(root, path)
	// The snapshot's patterns are about the workspace, of which root may be a copy.
	original := path
	if inside {
		original = filepath.Join(l.snapshot.GetWorkspace(), relative)
	}
	for _, rule := range l.snapshot.GetPathInstructions() {
		if f := (File{Label: rule.Label, Text: rule.Text, Patterns: rule.Patterns, Directory: rule.Directory}); f.isAbout(original) {
			found = append(found, f)
		}
	}
	if !inside || filepath.Dir(relative) == "." {
		return found, nil
	}
	dir := root
	for name := range strings.SplitSeq(filepath.Dir(relative), "/") {
		dir = filepath.Join(dir, name)
		files, unread := l.folder(root, dir)
		skipped = append(skipped, unread...)
		for _, f := range files {
			if f.isAbout(path) {
				found = append(found, f)
			}
		}
	}
	return found, skipped
}

func (l *Local) folder(root, dir string) ([]File, []Skipped) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := root + "\x00" + dir // labels depend on the root
	if files, known := l.folders[key]; known {
		return files, nil
	}
	r := NewReader(l.snapshot, root)
	r.AddFolder(dir)
	l.folders[key] = r.Files
	return r.Files, r.Skipped
}

// isAbout reads the patterns as .gitignore does: the last one that matches decides, and ! turns one around.
func (f File) isAbout(path string) bool {
	if len(f.Patterns) == 0 {
		return true
	}
	relative, inside := fspath.Within(f.Directory, path)
	if !inside {
		return false
	}
	for _, pattern := range slices.Backward(f.Patterns) {
		pattern, negated := strings.CutPrefix(pattern, "!")
		pattern = strings.TrimSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
		if doublestar.MatchUnvalidated(pattern, relative) || doublestar.MatchUnvalidated(pattern+"/**", relative) {
			return !negated
		}
	}
	return false
}
