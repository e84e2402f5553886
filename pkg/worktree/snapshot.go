package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// status is how a folder's files differ from its HEAD.
type status struct {
	// head is empty before the first commit, and branch when HEAD is detached.
	head, branch string
	staged       bool
	// written and deleted differ from the index. added is the part of written that the index lacks.
	written, deleted, added []string
	ignored                 []string
	// repositories are untracked folders with a .git of their own.
	repositories []string
}

func (s status) clean() bool { return !s.staged && len(s.written) == 0 && len(s.deleted) == 0 }

// readStatus leaves out the untracked paths for which skip is true.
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
			s.readTracked(rest[0], rest[1], strings.SplitN(rest, " ", 8)[7])
		case kind == "u":
			s.readTracked('U', 'U', strings.SplitN(rest, " ", 10)[9])
		case kind == "!":
			s.ignored = append(s.ignored, path)
		case skip(path):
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

// temporaryIndex gives git an index of its own: a copy of the one in gitDir, or with "" an empty one.
func (s *Set) temporaryIndex(ctx context.Context, git *gitrepo.Repo, gitDir string) (indexed *gitrepo.Repo, remove func(), err error) {
	index, err := s.scratch.Path(ctx)
	if err != nil {
		return nil, nil, err
	}
	if gitDir != "" {
		if err := disk.Copy(filepath.Join(gitDir, "index"), index); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	return git.With("GIT_INDEX_FILE=" + index), func() { _ = os.Remove(index) }, nil
}

// writeTree stores a folder's files as a tree, and leaves its index as it is.
func (s *Set) writeTree(ctx context.Context, git *gitrepo.Repo, gitDir string, now status) (string, error) {
	if now.clean() {
		return git.Line(ctx, "rev-parse", now.head+"^{tree}")
	}
	git, remove, err := s.temporaryIndex(ctx, git, gitDir)
	if err != nil {
		return "", err
	}
	defer remove()
	if len(now.deleted) > 0 {
		if _, err := git.Feed(ctx, nulTerminated(now.deleted), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	if len(now.written) > 0 {
		update := []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}
		if _, err := git.Feed(ctx, nulTerminated(now.written), update...); err != nil {
			return "", err
		}
	}
	return git.Line(ctx, "write-tree")
}

// editTree gives a tree, or a commit's, with each entry's path as it is after that entry.
func (s *Set) editTree(ctx context.Context, git *gitrepo.Repo, tree string, entries []entry) (string, error) {
	git, remove, err := s.temporaryIndex(ctx, git, "")
	if err != nil {
		return "", err
	}
	defer remove()
	if _, err := git.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	var edits strings.Builder
	for _, e := range entries {
		edits.WriteString(e.after())
	}
	if _, err := git.Feed(ctx, edits.String(), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return git.Line(ctx, "write-tree")
}

// snapshot is the checkout at one moment, with its uncommitted edits and untracked files.
type snapshot struct {
	status
	// commit is head if there are no such edits, and otherwise a child of it.
	commit, tree string
	branches     []string
}

// takeSnapshot needs the checkout's files locked.
func (s *Set) takeSnapshot(ctx context.Context, c *checkout) (*snapshot, error) {
	inHome := func(path string) bool { return fspath.Inside(s.home, filepath.Join(c.top, path)) }
	now, err := readStatus(ctx, c.git, inHome)
	switch {
	case err != nil:
		return nil, err
	case now.head == "":
		return nil, errors.New("the repository has no commit to start a worktree from")
	}
	now.ignored = slices.DeleteFunc(now.ignored, inHome)
	tips, err := c.branches(ctx)
	if err != nil {
		return nil, err
	}
	shot := &snapshot{status: now, commit: now.head, branches: slices.Sorted(maps.Keys(tips))}
	if shot.tree, err = s.writeTree(ctx, c.git, c.gitDir, now); err != nil || now.clean() {
		return shot, err
	}
	// With HEAD's date, the same files give the same commit, so `git log` tells an agent the same in every run.
	line, err := c.git.Line(ctx, "rev-list", "--timestamp", "--max-count=1", now.head)
	if err != nil {
		return nil, err
	}
	seconds, _, _ := strings.Cut(line, " ")
	date := fmt.Sprintf("@%s +0000", seconds)
	dated := c.git.With("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	shot.commit, err = commit(ctx, dated, shot.tree, "Uncommitted edits in the checkout", now.head)
	return shot, err
}

// snapshots lets agents that start together share one look at the checkout.
type snapshots struct {
	turn     chan struct{}
	started  time.Time
	checkout *checkout
	latest   *snapshot
}

// sharedSnapshot gives a snapshot that was begun after the call was.
func (s *Set) sharedSnapshot(ctx context.Context) (*checkout, *snapshot, error) {
	shared, asked := &s.snapshots, time.Now()
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if shared.started.After(asked) {
		return shared.checkout, shared.latest, nil
	}
	started := time.Now()
	c, err := s.openCheckout(ctx)
	if err != nil {
		return nil, nil, err
	}
	unlock, err := s.lockFiles(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	shot, err := s.takeSnapshot(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	shared.started, shared.checkout, shared.latest = started, c, shot
	return c, shot, nil
}
