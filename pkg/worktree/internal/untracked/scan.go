package untracked

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// File is a change that no commit of the repository can hold.
type File struct {
	Path string
	// Before and After are digests; empty if the file is absent.
	Before, After string
	// Ignored is false for a file of a submodule or another nested repository.
	Ignored bool
}

// Caches are ignored files that tools make again by themselves. They do not count as a change, but see Leftovers.
var (
	cacheNames = []string{
		"node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".coverage",
		".gradle", ".next", ".nuxt", ".turbo", ".parcel-cache", ".nyc_output", ".eslintcache", ".DS_Store",
	}
	cacheExtensions = []string{".pyc", ".tsbuildinfo", ".egg-info", ".o", ".class"}
	cacheMarkers    = []string{"CACHEDIR.TAG", virtualenvMarker}
)

// Scan finds the untracked changes in a worktree.
type Scan struct {
	Top       string
	Inventory *Inventory
	// Ignored and Repositories are from git status: ignored paths, and folders that hold a repository of their own.
	Ignored, Repositories []string
	// Written are the files that an agent wrote itself. They count even in a cache, or among packages.
	Written []string

	found map[string]File
	// passedOver are the caches and packages that Run did not look into.
	passedOver []string
}

// Run gives the changes, sorted by path.
func (s *Scan) Run(ctx context.Context, git *gitrepo.Repo) ([]File, error) {
	s.found = map[string]File{}
	for path, was := range s.Inventory.Copies {
		s.compare(path, was)
	}
	for _, path := range s.Ignored {
		if err := s.addNew(ctx, path, true); err != nil {
			return nil, err
		}
	}
	for _, path := range s.Written {
		if !Under(s.Ignored, path) {
			continue
		}
		if err := s.addFiles(ctx, path, true, nil); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Concat(s.Repositories, s.Inventory.Submodules) {
		if err := s.nested(ctx, path, "ls-files", "-z", "--cached", "--others", "--exclude-standard"); err != nil {
			return nil, err
		}
	}
	for _, path := range checkedOutSubmodules(ctx, git, s.Top) {
		if slices.Contains(s.Inventory.Submodules, path) {
			continue
		}
		// The agent checked it out itself, so only what it then changed is its work.
		if err := s.nested(ctx, path, "ls-files", "-z", "--modified", "--others", "--exclude-standard"); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(s.found), func(a, b File) int { return strings.Compare(a.Path, b.Path) }), nil
}

func (s *Scan) compare(path string, was Copy) {
	full := filepath.Join(s.Top, path)
	if info, err := os.Lstat(full); err == nil && info.Size() == was.Size && info.ModTime().UnixNano() == was.Time {
		if strings.HasPrefix(was.Digest, kindOf(info)) {
			return
		}
	}
	now := Digest(full)
	if fspath.Real(filepath.Dir(full)) != filepath.Dir(full) {
		now = "" // its folder has become a link, which may lead anywhere
	}
	if now != was.Digest {
		s.found[path] = File{Path: path, Before: was.Digest, After: now, Ignored: was.Ignored}
	}
}

// nested adds the files of a repository inside the worktree that a git command lists, then those that it ignores.
func (s *Scan) nested(ctx context.Context, dir string, listing ...string) error {
	full := filepath.Join(s.Top, dir)
	if fspath.Real(full) != full {
		return nil
	}
	git, err := gitrepo.Open(ctx, full)
	if err != nil || !fspath.Exists(filepath.Join(full, ".git")) {
		return s.addNew(ctx, dir, false)
	}
	git = git.In(filepath.Join(full, ".git"), full)
	ignoredListing := []string{"ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"}
	for i, args := range [][]string{listing, ignoredListing} {
		out, err := git.Run(ctx, args...)
		if err != nil {
			return err
		}
		for _, path := range gitrepo.Records(out) {
			if path = filepath.Join(dir, path); !slices.Contains(s.Inventory.Submodules, path) {
				if err := s.addNew(ctx, path, i == 1); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Scan) addNew(ctx context.Context, path string, ignored bool) error {
	skip := func(path string, isDir bool) bool {
		skipped := Under(s.Inventory.Packages, path) || ignored && s.isCache(path, isDir)
		if skipped {
			s.passedOver = append(s.passedOver, path)
		}
		return skipped
	}
	// A cache that ignores itself is listed entry by entry.
	if parent := filepath.Dir(path); parent != "." && skip(parent, true) {
		return nil
	}
	return s.addFiles(ctx, path, ignored, skip)
}

func (s *Scan) addFiles(ctx context.Context, path string, ignored bool, skip func(path string, isDir bool) bool) error {
	return walkFiles(ctx, s.Top, path, skip, func(file string) error {
		_, copied := s.Inventory.Copies[file]
		if _, seen := s.found[file]; !seen && !copied {
			s.found[file] = File{Path: file, After: Digest(filepath.Join(s.Top, file)), Ignored: ignored}
		}
		return nil
	})
}

func (s *Scan) isCache(path string, isDir bool) bool {
	if hasElement(path, cacheNames) || slices.Contains(cacheExtensions, filepath.Ext(path)) {
		return true
	}
	return isDir && slices.ContainsFunc(cacheMarkers, func(marker string) bool { return fspath.Exists(filepath.Join(s.Top, path, marker)) })
}

// walkFiles visits the files and symlinks at or below path, but none in a .git and no temporary file of Skein's.
// skip may be nil.
func walkFiles(ctx context.Context, top, path string, skip func(path string, isDir bool) bool, visit func(path string) error) error {
	if parent := filepath.Dir(filepath.Join(top, path)); fspath.Real(parent) != parent {
		return nil
	}
	return filepath.WalkDir(filepath.Join(top, path), func(full string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		relative, _ := fspath.Within(top, full)
		skipped := strings.EqualFold(entry.Name(), ".git") || files.IsTemp(full) || skip != nil && skip(relative, entry.IsDir())
		switch {
		case skipped && entry.IsDir():
			return filepath.SkipDir
		case !skipped && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink):
			return visit(relative)
		}
		return nil
	})
}

// Digest identifies a file's content and kind. It is empty if no file or symlink is there.
func Digest(path string) string {
	info, err := os.Lstat(path)
	if err != nil || kindOf(info) == "" {
		return ""
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		return kindOf(info) + target
	}
	hash := sha256.New()
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0) // it may have just become a pipe or a link
	if err == nil {
		defer file.Close()
		_, err = io.Copy(hash, file)
	}
	if err != nil {
		return kindOf(info) + "unreadable " + path // equal to no other file
	}
	return fmt.Sprintf("%s%x", kindOf(info), hash.Sum(nil))
}

func kindOf(info fs.FileInfo) string {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return "link:"
	case !info.Mode().IsRegular():
		return ""
	case info.Mode()&0o100 != 0:
		return "executable:"
	}
	return "file:"
}
