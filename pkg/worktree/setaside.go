package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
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
func (s *Set) setAsideFolders() (folders []string) {
	parent := s.SetAside()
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
	folder := numbered(filepath.Join(home, setAsideFolder, filepath.Base(ownersRecords), r.Name), fspath.Exists)
	for _, path := range paths {
		if err := errors.Join(ctx.Err(), disk.Copy(filepath.Join(r.Path, path), filepath.Join(folder, path))); err != nil {
			_ = os.RemoveAll(folder)
			_ = os.Remove(filepath.Dir(folder)) // only if empty
			return "", fmt.Errorf("set %s aside: %w", path, err)
		}
	}
	return folder, nil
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
