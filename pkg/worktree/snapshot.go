package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
)

// snapshot is the checkout at one moment, with its uncommitted edits and untracked files.
type snapshot struct {
	status
	// commit is head if there are no such edits, and otherwise a child of it.
	commit, tree string
	branches     []string
}

// snapshots takes them, and lets agents that start together share one look at the checkout.
type snapshots struct {
	home      string
	workspace *workspace
	intents   *intentLog

	// turn guards the rest. It is a channel so that the wait for it can be cancelled.
	turn     chan struct{}
	started  time.Time
	checkout *checkout
	latest   *snapshot
}

// take needs the checkout's files locked.
func (s *snapshots) take(ctx context.Context, c *checkout) (*snapshot, error) {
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
	if shot.tree, err = c.indexes.writeTree(ctx, c.git, c.gitDir, c.top, now); err != nil || now.clean() {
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

// shared gives a snapshot that was begun after the call was.
func (s *snapshots) shared(ctx context.Context) (*checkout, *snapshot, error) {
	asked := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if s.started.After(asked) {
		return s.checkout, s.latest, nil
	}
	started := time.Now()
	c, err := s.workspace.openCheckout(ctx)
	if err != nil {
		return nil, nil, err
	}
	unlock, err := s.intents.lockFiles(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	shot, err := s.take(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	s.started, s.checkout, s.latest = started, c, shot
	return c, shot, nil
}
