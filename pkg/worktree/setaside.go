package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// SetAside gives the folder of files that were saved from the owner's worktrees, and never applied; "" if there are none.
// Only the user deletes it.
func (s *Set) SetAside() string {
	if folder := filepath.Join(s.registry.home, setAsideFolder, s.registry.owner); fspath.Exists(folder) {
		return folder
	}
	return ""
}

// setAsideFolders gives the folders in SetAside, each of which has files of one worktree.
func (s *Set) setAsideFolders() []string { return foldersIn(s.SetAside()) }

func foldersIn(parent string) (folders []string) {
	entries, _ := os.ReadDir(parent) // there may be none
	for _, entry := range entries {
		folders = append(folders, filepath.Join(parent, entry.Name()))
	}
	return folders
}

// setAside saves some of a worktree's files in a new folder, and gives that.
func (r *record) setAside(ctx context.Context, paths []string) (string, error) {
	ownersRecords := filepath.Dir(r.file)
	home := filepath.Dir(filepath.Dir(ownersRecords))
	parent := filepath.Join(home, setAsideFolder, filepath.Base(ownersRecords))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	defer os.Remove(parent) // only if empty
	// Worktrees take turns, so that each finds what the others have saved.
	unlock, err := disk.Lock(ctx, parent)
	if err != nil {
		return "", err
	}
	defer unlock()
	earlier := foldersIn(parent)
	folder := numbered(filepath.Join(parent, r.Name), fspath.Exists)
	for _, path := range paths {
		if err := errors.Join(ctx.Err(), copyOrShare(r.Path, folder, path, earlier)); err != nil {
			_ = os.RemoveAll(folder)
			return "", fmt.Errorf("set %s aside: %w", path, err)
		}
	}
	return folder, nil
}

// copyOrShare makes a hard link if an earlier folder has the same file, so that thirty installs take the space of one.
func copyOrShare(fromDir, toDir, path string, earlier []string) error {
	from, to := filepath.Join(fromDir, path), filepath.Join(toDir, path)
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	digest := sync.OnceValue(func() string { return untracked.Digest(from) })
	for _, folder := range earlier {
		twin := filepath.Join(folder, path)
		other, err := os.Lstat(twin)
		looksAlike := err == nil && info.Mode().IsRegular() && other.Mode().IsRegular() && other.Size() == info.Size()
		if !looksAlike || fspath.Real(twin) != twin || untracked.Digest(twin) != digest() {
			continue
		}
		if os.MkdirAll(filepath.Dir(to), 0o777) == nil && os.Link(twin, to) == nil {
			return nil
		}
	}
	return disk.Copy(from, to)
}

// saveLeftovers sets aside what commands wrote in a worktree's caches and packages. That is part of no change,
// so it would go with the folder. A second call does nothing.
func (w *work) saveLeftovers(ctx context.Context, c *checkout, r *record) error {
	if w == nil || w.scan == nil {
		return nil
	}
	paths, err := w.scan.Leftovers(ctx, c.top)
	if err == nil && len(paths) > 0 {
		_, err = r.setAside(ctx, paths)
	}
	if err == nil {
		w.scan = nil
	}
	return err
}

// setAside saves the ignored files that cannot go to their place in the checkout.
func (b *combination) setAside(ctx context.Context) (folders []string, err error) {
	paths := map[*change][]string{}
	for _, file := range b.displaced {
		paths[file.change] = append(paths[file.change], file.Path)
	}
	for ch := range paths {
		folder, err := ch.setAside(ctx, paths[ch])
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	slices.Sort(folders)
	return folders, nil
}
