package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
)

// status is how a folder's files differ from its HEAD.
type status struct {
	// head is empty before the first commit, and branch when HEAD is detached.
	head, branch string
	staged       bool
	// stagedEntries has the mode, id and path of each entry of the index that differs from HEAD.
	stagedEntries []string
	// written and deleted differ from the index. added is the part of written that the index lacks.
	written, deleted, added []string
	ignored                 []string
	// repositories are untracked folders with a .git of their own.
	repositories []string
}

func (s status) clean() bool { return !s.staged && len(s.written) == 0 && len(s.deleted) == 0 }

// fingerprintOf sums up all that decides which tree a folder with this status gives; "" if that cannot be told.
// It starts no process, and reads only the files that differ from the index.
func (s status) fingerprintOf(top string) string {
	if fspath.Exists(filepath.Join(top, ".gitmodules")) {
		return "" // the status leaves out a submodule that has moved
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %q %q", s.head, s.stagedEntries, s.deleted)
	for _, path := range slices.Sorted(slices.Values(s.written)) {
		full := filepath.Join(top, path)
		info, err := os.Lstat(full)
		if err != nil || info.IsDir() {
			return ""
		}
		// The time tells of a file that was edited before git read it, and then changed back.
		fmt.Fprintf(hash, "%q %d %q", path, gitrepo.ChangeTime(info).UnixNano(), untracked.Digest(full))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// readStatus leaves out the untracked paths that are Skein's temporary files, or for which skip is true. It lists all ignored paths.
func readStatus(ctx context.Context, git *gitrepo.Repo, skip func(path string) bool) (status, error) {
	out, err := git.Run(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
	var s status
	for _, record := range gitrepo.Records(out) {
		kind, rest, _ := strings.Cut(record, " ")
		switch path, isFolder := strings.CutSuffix(rest, "/"); {
		case kind == "#":
			s.readHeader(rest)
		case kind == "1":
			fields := strings.SplitN(rest, " ", 8)
			s.readTracked(rest[0], rest[1], fields[7])
			if rest[0] != '.' {
				s.stagedEntries = append(s.stagedEntries, fields[3]+" "+fields[6]+" "+fields[7])
			}
		case kind == "u":
			s.readTracked('U', 'U', strings.SplitN(rest, " ", 10)[9])
		case kind == "!":
			s.ignored = append(s.ignored, path)
		case skip(path), files.IsTemp(path):
		case isFolder:
			s.repositories = append(s.repositories, path)
		default:
			s.written, s.added = append(s.written, path), append(s.added, path)
		}
	}
	return s, err
}

func (s *status) readHeader(header string) {
	switch key, value, _ := strings.Cut(header, " "); {
	case key == "branch.oid" && value != "(initial)":
		s.head = value
	case key == "branch.head" && value != "(detached)":
		s.branch = value
	}
}

func (s *status) readTracked(inIndex, inFolder byte, path string) {
	s.staged = s.staged || inIndex != '.'
	switch inFolder {
	case '.':
	case 'D':
		s.deleted = append(s.deleted, path)
	default:
		s.written = append(s.written, path)
	}
}
