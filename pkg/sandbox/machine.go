package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// machine is what confined commands get of this machine, whatever their project.
type machine struct {
	snapshot *configv1.Snapshot
	// layout is found once, so that no command can widen it by planting a link.
	layout func() *layout
}

type layout struct {
	// These are real paths. home and stateDir may be empty.
	home, workspace, stateDir string
	env                       []string
	view                      view
	// needsWriting marks the caches that are of no use read-only.
	needsWriting map[string]bool
}

func newMachine(snapshot *configv1.Snapshot) *machine {
	return &machine{snapshot: snapshot, layout: sync.OnceValue(func() *layout { return findLayout(snapshot) })}
}

func realOrEmpty(path string) string {
	if path == "" {
		return ""
	}
	return fspath.Real(path)
}

func findLayout(snapshot *configv1.Snapshot) *layout {
	l := &layout{
		home: realOrEmpty(snapshot.GetHomeDir()), stateDir: realOrEmpty(snapshot.GetSandbox().GetStateDir()),
		workspace: snapshot.GetWorkspace(), env: snapshot.GetCommandEnv(), needsWriting: map[string]bool{},
		view: view{"/dev": {kind: devices}, "/proc": {kind: processes}, "/tmp": {kind: private}, "/var/tmp": {kind: temporary}},
	}
	for _, pattern := range systemPaths() {
		matches, _ := filepath.Glob(pattern)
		for _, path := range matches {
			l.view.show(path, readOnly)
		}
	}
	l.addToolchains()
	l.addCaches()
	// A home folder or a project may lie in a system folder, as /usr/src/app does.
	for _, path := range []string{l.home, l.workspace, l.stateDir} {
		if _, isMount := l.view[path]; path != "" && !isMount && fspath.Exists(path) {
			l.view.hide(path, true)
		}
	}
	l.view.prune()
	return l
}

// variable gives the value of a variable in an environment.
func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// mayShow refuses a toolchain or a cache that would bring the user's own files with it, or that a command could have chosen.
func (l *layout) mayShow(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	real := fspath.Real(path)
	holdsUsersFiles := fspath.Inside(real, l.home) || fspath.Inside(real, l.workspace) || fspath.Inside(real, "/tmp")
	inProject := fspath.Inside(l.workspace, filepath.Clean(path)) || fspath.Inside(l.workspace, real)
	return !holdsUsersFiles && !inProject && !fspath.Inside(l.stateDir, real)
}

func (l *layout) show(path string, kind mountKind) {
	if l.mayShow(path) {
		l.view.show(filepath.Clean(path), kind)
	}
}

// withFolders gives the layout's view, with the folders that the settings add.
func (m *machine) withFolders(writable bool) (v view, folders []string) {
	l, settings := m.layout(), m.snapshot.GetSandbox()
	v = maps.Clone(l.view)
	for _, folder := range slices.Concat(settings.GetFolders(), settings.GetWritableFolders()) {
		real := fspath.Real(folder)
		// A link in the project leads wherever a command has pointed it.
		throughProject := real != folder && fspath.Inside(l.workspace, folder)
		if throughProject || real == "/" || fspath.Inside(l.stateDir, real) {
			continue
		}
		kind := readOnly
		if writable && slices.Contains(settings.GetWritableFolders(), folder) {
			kind = editable
		}
		v.show(folder, kind)
		if info, err := os.Stat(real); err == nil && info.IsDir() {
			folders = append(folders, real)
		}
	}
	return v, folders
}

// access forecasts whether a command would get what it means by a path. For example, it
// can write to /tmp/out, but if the user has such a file, it probably means that one.
func (m *machine) access(root, path string, writable bool) rules.FileAccess {
	v, _ := m.withFolders(writable)
	switch mountPath, found := v.at(path); {
	case fspath.Inside(m.layout().stateDir, path) && !fspath.Inside(root, path):
		return rules.Hidden
	case found.kind == editable, found.kind == devices:
		return rules.Writable
	case found.kind == readOnly, found.kind == overlay, found.kind == processes:
		return rules.ReadOnly
	case mountPath == "/tmp" && hasPrivateTmp && (path == "/tmp" || !fspath.Exists(firstBelow("/tmp", path))):
		return rules.Writable
	}
	return rules.Hidden
}
