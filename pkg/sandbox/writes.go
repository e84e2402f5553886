package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
)

// This file decides which refused writes count as blocked. An incidental one counts only if the output complains of it.

var incidentalFolders = []string{"/__pycache__/", "/node_modules/.cache/", "/node_modules/.vite/"}

// systemCaches is written by fontconfig, and so by any program that draws text.
const systemCaches = "/var/cache"

// guardedFolders hold keys, other worktrees, or what decides what may run. No tool keeps its notes there.
func (g *guard) guardedFolders() (folders []string) {
	for _, name := range append(rules.ProtectedNames(), ".ssh") {
		folders = append(folders, filepath.Join(g.home, name))
	}
	if g.stateDir != "" {
		folders = append(folders, g.stateDir)
	}
	return folders
}

func (g *guard) Refused(path string, tentative bool) {
	g.noteWrite(path, tentative || g.isIncidental(path, false))
}

func (g *guard) RefusedFolder(path string) { g.noteWrite(path, g.isIncidental(path, true)) }

func (g *guard) noteWrite(path string, incidental bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if incidental {
		g.incidentalWrites = note(g.incidentalWrites, path)
		return
	}
	g.signalWriteBlocked()
	g.writes = note(g.writes, path)
}

// refusedUnknownWrite is Refused where the system does not say which file it was.
func (g *guard) refusedUnknownWrite() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.signalWriteBlocked()
	g.unknownWrite = true
}

// signalWriteBlocked needs mu, and comes before the write is noted.
func (g *guard) signalWriteBlocked() {
	if len(g.writes) == 0 && !g.unknownWrite {
		close(g.writeBlocked)
	}
}

// isIncidental is true where programs keep notes for themselves, and go on in silence if they cannot.
func (g *guard) isIncidental(path string, isNewFolder bool) bool {
	for _, part := range incidentalFolders {
		if strings.Contains(path+"/", part) {
			return true
		}
	}
	name := filepath.Base(path)
	holdsPath := func(folder string) bool { return fspath.Inside(folder, path) }
	switch {
	case strings.Contains(path, "/.git/") && (name == "index.lock" || strings.HasPrefix(name, "sharedindex.")):
		return true // git diff would refresh the index
	case fspath.Inside(g.profile.Root, path), slices.ContainsFunc(g.guardedFolders(), holdsPath):
		return false
	case !fspath.Inside(g.home, path):
		return fspath.Inside(systemCaches, path)
	}
	// Such as ~/.config/go/telemetry, but not ~/.bashrc.
	top := firstBelow(g.home, path)
	isFolder := isNewFolder || path != top
	if info, err := os.Stat(top); err == nil {
		isFolder = info.IsDir()
	}
	return isFolder && strings.HasPrefix(filepath.Base(top), ".")
}
