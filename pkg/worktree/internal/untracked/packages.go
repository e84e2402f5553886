// Package untracked deals with the files of a worktree that its repository does not track: installed
// packages, what .worktreeinclude names, the content of submodules, and ignored files that an agent wrote.
// Paths are relative to the top of the repository.
package untracked

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// maxCopiedBytes is the size above which a file among packages is linked instead of copied.
const maxCopiedBytes = 1 << 20

// packageNames are where package managers install into a project.
var packageNames = []string{
	"node_modules", "bower_components", "jspm_packages", ".yarn", ".pnp.cjs", ".pnp.js", ".pnp.loader.mjs", ".pnp.data.json",
	"vendor", ".bundle", "Pods", "deps", "__pypackages__", "_opam", "lua_modules", ".terraform",
}

// virtualenvMarker is in every Python virtual environment, whatever its name.
const virtualenvMarker = "pyvenv.cfg"

// huskyFolder is what husky installs for its git hooks. Without it they fail, or do not run.
const huskyFolder = ".husky/_"

// FindPackages picks the installed packages out of a checkout's ignored paths.
func FindPackages(top string, ignored []string) (packages []string) {
	for _, path := range ignored {
		switch {
		case filepath.Base(path) == virtualenvMarker && path != virtualenvMarker:
			// An environment that ignores itself is listed entry by entry.
			packages = append(packages, filepath.Dir(path))
		case path == huskyFolder || strings.HasSuffix(path, "/"+huskyFolder):
			packages = append(packages, path)
		case strings.HasSuffix("/"+path, "/"+huskyFolder+"/.gitignore"): // newer releases have the folder ignore itself
			packages = append(packages, filepath.Dir(path))
		case hasElement(path, packageNames), fspath.Exists(filepath.Join(top, path, virtualenvMarker)):
			packages = append(packages, path)
		}
	}
	return packages
}

func hasElement(path string, names []string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(element string) bool { return slices.Contains(names, element) })
}

// Under reports whether path is one of dirs, or lies below one.
func Under(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Inside(dir, path) })
}

// linkPackages mirrors a folder of packages as a real folder with a link to each package. One link
// to the whole would not do: an install would write through it, the pattern `node_modules/` does not
// ignore a link, and a monorepo's links to its own packages would lead back to the checkout.
func (s *Supply) linkPackages(path string) error {
	info, err := os.Lstat(filepath.Join(s.Checkout, path))
	if err != nil {
		return nil // deleted since it was listed
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Join(s.Files, path)), 0o777); err != nil {
		return err
	}
	return s.mirror(path, info, true)
}

func (s *Supply) mirror(path string, info fs.FileInfo, descend bool) error {
	from, to := filepath.Join(s.Checkout, path), filepath.Join(s.Files, path)
	var err error
	switch {
	case info.IsDir() && descend:
		err = s.mirrorFolder(path)
	case info.Mode()&fs.ModeSymlink != 0:
		err = s.mirrorLink(from, to)
	case info.IsDir(), info.Size() > maxCopiedBytes:
		err = os.Symlink(from, to)
	case info.Mode().IsRegular():
		err = s.mirrorFile(from, to, info)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil // git put it there, or an install in the checkout has just removed it
	}
	return err
}

func (s *Supply) mirrorFolder(path string) error {
	entries, err := os.ReadDir(filepath.Join(s.Checkout, path))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.Files, path), 0o777); err != nil {
		return err
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		info, err := entry.Info()
		if err != nil || isToolCache(entry.Name()) || files.IsTemp(child) {
			continue
		}
		if err := s.mirror(child, info, groupsPackages(child)); err != nil {
			return err
		}
	}
	return nil
}

// isToolCache reports folders among packages that tools write to, so each worktree starts its own.
func isToolCache(name string) bool {
	return slices.Contains([]string{".cache", ".vite", ".vite-temp", ".vitest", ".tmp", "__pycache__"}, name)
}

// groupsPackages reports whether a folder holds packages or their launchers, and is not one itself.
func groupsPackages(path string) bool {
	name, parent := filepath.Base(path), filepath.Base(filepath.Dir(path))
	switch parent {
	case "node_modules":
		return name == ".bin" || strings.HasPrefix(name, "@")
	case "vendor":
		return name == "bin" || name == "composer"
	case "lib", "lib64":
		return strings.HasPrefix(name, "python") || strings.HasPrefix(name, "pypy")
	case "site-packages":
		return false
	}
	return slices.Contains([]string{"bin", "lib", "lib64", "site-packages"}, name)
}

func (s *Supply) mirrorLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	if inside, ok := fspath.Within(s.Checkout, target); ok {
		target = filepath.Join(s.Worktree, inside)
	}
	return os.Symlink(target, to)
}

// mirrorFile points the checkout's paths in a text file at the worktree. Otherwise a launcher's #! line,
// or the .pth file of an editable install, would have tests run the checkout's code.
func (s *Supply) mirrorFile(from, to string, info fs.FileInfo) error {
	content, err := files.ReadResolved(from, maxCopiedBytes)
	if err != nil {
		return err
	}
	if !bytes.Contains(content, []byte(s.Checkout)) || bytes.IndexByte(content, 0) >= 0 || fspath.Exists(to) {
		return disk.Copy(from, to)
	}
	return os.WriteFile(to, relocate(content, s.Checkout, s.Worktree), info.Mode().Perm())
}

// relocate gives a text with the paths that lead into one folder leading into another.
func relocate(text []byte, from, to string) []byte {
	var pairs []string
	for _, end := range []string{"/", "\n", `"`, "'"} {
		pairs = append(pairs, from+end, to+end)
	}
	moved := strings.NewReplacer(pairs...).Replace(string(text) + "\n")
	return []byte(strings.TrimSuffix(moved, "\n"))
}
