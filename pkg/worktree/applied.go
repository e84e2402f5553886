package worktree

import (
	"path/filepath"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// AppliedFiles gives the workspace's files that are still as a person's apply of the owner's changes left them,
// as sorted relative paths. It starts no process.
func (s *Set) AppliedFiles() (files []string) {
	records, _ := s.registry.records() // a failure shows when the changes are read
	for _, r := range records {
		for path, digest := range r.AppliedDigests {
			full := filepath.Join(r.Checkout, path)
			if relative, inside := fspath.Within(fspath.Real(s.workspace.dir), full); inside && untracked.Digest(full) == digest {
				files = append(files, relative)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// noteApplied remembers what an apply has just made of some of the checkout's files.
func (r *record) noteApplied(c *checkout, paths []string) {
	r.AppliedDigests = map[string]string{}
	for _, path := range paths {
		r.AppliedDigests[path] = untracked.Digest(filepath.Join(c.top, path))
	}
}

func pathsByName(changes []*changesv1.Change) map[string][]string {
	paths := map[string][]string{}
	for _, change := range changes {
		for _, file := range change.Files {
			paths[change.Name] = append(paths[change.Name], file.Path)
			if file.OldPath != "" {
				paths[change.Name] = append(paths[change.Name], file.OldPath)
			}
		}
	}
	return paths
}
