package untracked

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

const includeFile = ".worktreeinclude"

// Inventory is what a worktree was given besides its tracked files.
type Inventory struct {
	Packages   []string
	Submodules []string
	// Copies are the files that were copied from the checkout, as they were then.
	Copies map[string]Copy
}

// Copy lets a later change to a copied file be seen, in the worktree or in the checkout.
type Copy struct {
	Size, Time int64
	Digest     string
	Ignored    bool
}

// Holds reports whether a path is among what was supplied, and so no new file of an agent's.
func (in *Inventory) Holds(path string) bool {
	_, copied := in.Copies[path]
	return copied || Under(in.Packages, path) || Under(in.Submodules, path)
}

// Note records a file in dir as it is now, so that it counts as unchanged.
func (in *Inventory) Note(dir, path string, ignored bool) {
	full := filepath.Join(dir, path)
	info, err := os.Lstat(full)
	if err != nil {
		delete(in.Copies, path)
		return
	}
	if in.Copies == nil {
		in.Copies = map[string]Copy{}
	}
	in.Copies[path] = Copy{Size: info.Size(), Time: info.ModTime().UnixNano(), Digest: Digest(full), Ignored: ignored}
}

// Supply gives a new worktree what tests need and git does not check out.
type Supply struct {
	Checkout string
	// Ignored is the checkout's ignored files and folders.
	Ignored []string
	// Files is where the worktree's files are now, and Worktree where they will be.
	Files, Worktree string

	inventory Inventory
}

// Run supplies the files. git runs in the checkout.
func (s *Supply) Run(ctx context.Context, git *gitrepo.Repo) (Inventory, error) {
	s.inventory.Packages = FindPackages(s.Checkout, s.Ignored)
	included, err := s.included(ctx, git)
	if err != nil {
		return Inventory{}, err
	}
	for _, path := range included {
		if err := s.include(ctx, path); err != nil {
			return Inventory{}, fmt.Errorf("copy %s, which %s names: %w", path, includeFile, err)
		}
	}
	for _, path := range s.inventory.Packages {
		if Under(included, path) {
			continue
		}
		if err := s.linkPackages(path); err != nil {
			return Inventory{}, fmt.Errorf("link the packages in %s: %w", path, err)
		}
	}
	err = s.submodules(ctx, git, "")
	return s.inventory, err
}

// included gives the untracked files and folders that .worktreeinclude matches. A pattern such as
// `.env` also matches inside packages, which are left whole.
func (s *Supply) included(ctx context.Context, git *gitrepo.Repo) (paths []string, err error) {
	if !fspath.Exists(filepath.Join(s.Checkout, includeFile)) {
		return nil, nil
	}
	out, err := git.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-from="+includeFile)
	for _, path := range gitrepo.Records(out) {
		if path = filepath.Clean(path); !Under(s.inventory.Packages, filepath.Dir(path)) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (s *Supply) include(ctx context.Context, path string) error {
	return walkFiles(ctx, s.Checkout, path, nil, func(file string) error {
		if !Under(s.Ignored, file) {
			return nil // it came with the checkout's other untracked files
		}
		return s.copy(file, true)
	})
}

func (s *Supply) copy(path string, ignored bool) error {
	err := disk.Copy(filepath.Join(s.Checkout, path), filepath.Join(s.Files, path))
	switch {
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !Under(s.inventory.Packages, path):
		s.inventory.Note(s.Files, path, ignored)
	}
	return err
}

// submodules copies those that are checked out below parent, with their uncommitted edits.
func (s *Supply) submodules(ctx context.Context, git *gitrepo.Repo, parent string) error {
	for _, path := range checkedOutSubmodules(ctx, git, filepath.Join(s.Checkout, parent)) {
		path = filepath.Join(parent, path)
		if err := s.submodule(ctx, path); err != nil {
			return fmt.Errorf("copy the submodule %s: %w", path, err)
		}
	}
	return nil
}

func checkedOutSubmodules(ctx context.Context, git *gitrepo.Repo, top string) (paths []string) {
	if !fspath.Exists(filepath.Join(top, ".gitmodules")) {
		return nil
	}
	// It fails if there are none.
	out, _ := git.Run(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	for _, entry := range gitrepo.Records(out) {
		_, path, _ := strings.Cut(entry, "\n")
		path = filepath.Clean(path)
		full := filepath.Join(top, path)
		inside := filepath.IsLocal(path) && path != "." && fspath.Real(full) == full
		if inside && fspath.Exists(filepath.Join(full, ".git")) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *Supply) submodule(ctx context.Context, path string) error {
	git, err := gitrepo.Open(ctx, filepath.Join(s.Checkout, path))
	if err != nil {
		return err
	}
	listing, err := git.Run(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	s.inventory.Submodules = append(s.inventory.Submodules, path)
	for _, file := range gitrepo.Records(listing) {
		file = filepath.Join(path, file)
		full := filepath.Join(s.Checkout, file)
		if info, err := os.Lstat(full); err != nil || info.IsDir() || files.IsTemp(file) {
			continue // deleted, a submodule of its own, or an unfinished write
		}
		if err := errors.Join(ctx.Err(), s.copy(file, false)); err != nil {
			return err
		}
	}
	if err := borrowHistory(ctx, git, filepath.Join(s.Files, path)); err != nil {
		return err
	}
	return s.submodules(ctx, git, path)
}

// borrowHistory makes dir a repository at the same commit as the original, on the original's objects.
func borrowHistory(ctx context.Context, original *gitrepo.Repo, dir string) error {
	out, err := original.Line(ctx, "rev-parse", "--show-object-format", "HEAD", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return err
	}
	lines := strings.SplitN(out, "\n", 3)
	format, head, objects := lines[0], lines[1], lines[2]
	if _, err := original.Run(ctx, "init", "--quiet", "--template=", "--object-format="+format, dir); err != nil {
		return err
	}
	gitDir := filepath.Join(dir, ".git")
	if err := os.WriteFile(filepath.Join(gitDir, "objects/info/alternates"), []byte(objects+"\n"), 0o666); err != nil {
		return err
	}
	copied := original.In(gitDir, dir)
	if _, err := copied.Run(ctx, "update-ref", "--no-deref", "HEAD", head); err != nil {
		return err
	}
	_, err = copied.Run(ctx, "read-tree", head)
	return err
}
