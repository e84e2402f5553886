// Package fspath answers where a path really leads.
package fspath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is beyond what any kernel follows, so a path that needs more cannot be opened anyway.
const maxLinks = 255

// Real resolves the symlinks in an absolute path as the kernel would, `link/..` included. Unlike
// filepath.EvalSymlinks it accepts a path that does not exist yet, or a dangling link, and gives
// the place where a write would land.
func Real(path string) string {
	resolved, _ := Resolve(path)
	return resolved
}

// Resolve is Real, and also tells whether the path leads through a link such as /proc/self/cwd,
// which another process would follow to somewhere else.
func Resolve(path string) (resolved string, perProcess bool) {
	resolved, links := Trace(path)
	return resolved, slices.ContainsFunc(links, func(link string) bool { return Inside("/proc", link) })
}

// Trace is Real, and also gives the real place of each link that the path leads through.
func Trace(path string) (resolved string, links []string) {
	if filepath.IsAbs(path) && isDirect(path) {
		return filepath.Clean(path), nil
	}
	resolved = "/"
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, name)
		if name != "" && len(links) < maxLinks {
			if target, err := os.Readlink(next); err == nil {
				links = append(links, next)
				path = target + "/" + path
				if filepath.IsAbs(target) {
					resolved = "/"
				}
				continue
			}
		}
		resolved = next
	}
	return resolved, links
}

// Within gives path relative to dir, if it is dir (".") or lies below it. Both must be clean.
func Within(dir, path string) (relative string, ok bool) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	switch {
	case dir == "" || !ok:
		return "", false
	case rest == "" || rest == "/":
		return ".", true
	case rest[0] == '/':
		return rest[1:], true
	}
	return "", false
}

// Inside reports whether path is dir or lies below it. Both must be clean.
func Inside(dir, path string) bool {
	_, ok := Within(dir, path)
	return ok
}

// Abs makes path clean and absolute, starting from dir.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Exists reports whether anything has that name, a dangling link included.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
