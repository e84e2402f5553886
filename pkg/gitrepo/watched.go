package gitrepo

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// watch covers a path that the scan may have left out.
func (p *pass) watch(path string) {
	inside := fspath.Inside(p.Workspace, path)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		p.record(path, nil, "any") // it was there when it was read
		p.now[p.key(path)] = absent
	case p.visited[path], inside && !p.isIgnored(path):
	case info.Mode().IsRegular() && (inside || !IsSystemFile(path)):
		p.record(path, info, "")
	case info.IsDir() && inside:
		p.watchFolder(path)
	}
}

func (p *pass) watchFolder(folder string) {
	left := maxWatchedInFolder
	_ = filepath.WalkDir(folder, func(file string, entry fs.DirEntry, err error) error { // what cannot be read cannot be watched
		switch left--; {
		case left < 0:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && entry.Name() == gitDir:
			return fs.SkipDir
		case entry.Type().IsRegular():
			info, _ := entry.Info()
			p.record(file, info, "")
		}
		return nil
	})
}

// watchMissing covers what has appeared at a path, which may be a shell's pattern.
func (p *pass) watchMissing(path string) {
	if fspath.Exists(path) {
		p.watch(path)
	} else if fspath.Inside(p.Workspace, path) && strings.ContainsAny(path, "*?[") {
		matches, _ := filepath.Glob(path) // a bad pattern matches nothing
		for _, match := range matches {
			p.watch(match)
		}
	}
}

func (p *pass) watchIgnored(folder string) {
	if !fspath.Inside(p.Workspace, folder) && !fspath.Inside(folder, p.Workspace) && !IsSystemFile(folder) {
		p.watchFolder(folder)
	}
	for path := range p.ignored {
		if fspath.Inside(folder, path) && !HoldsPackages(path) {
			p.watch(path)
		}
	}
}

// watchEmptyFolders covers those at any depth, of which git knows nothing.
func (p *pass) watchEmptyFolders(folder string) {
	entries, err := os.ReadDir(folder)
	if err == nil && len(entries) == 0 && folder != p.Workspace {
		info, _ := os.Lstat(folder)
		p.record(folder, info, "")
	}
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); entry.IsDir() && !p.ignored[path] && !p.isOwn(path) && p.ctx.Err() == nil {
			p.watchEmptyFolders(path)
		}
	}
}

// IsSystemFile reports a file whose content the kernel makes up at each read.
func IsSystemFile(path string) bool {
	return fspath.Inside("/proc", path) || fspath.Inside("/sys", path)
}

func (p *pass) isIgnored(path string) bool {
	for ; len(path) > len(p.Workspace); path = filepath.Dir(path) {
		if p.ignored[path] {
			return true
		}
	}
	return false
}
