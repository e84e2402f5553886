// Package worktree gives isolated agents git worktrees of their own, and brings their changes back.
//
// Under $SKEIN_HOME, worktrees/<owner>/<name> is a worktree, and changes/<owner>/<name>.json its record.
// The record is written before git hears of the worktree and before the worktree is removed, so whoever
// comes next can finish what a crash cut off.
package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/pool"
)

// How long tidying up may go on once its context has ended. Together they keep Ctrl-C under two seconds.
const (
	leaveGrace = 600 * time.Millisecond
	closeGrace = 200 * time.Millisecond
)

// Set is the worktrees of one run or one session. It is safe for concurrent use, and several
// processes may each have a Set for one owner.
type Set struct {
	home, workspace, owner string

	scratch   *pool.Scratch
	pool      *pool.Pool
	snapshots snapshots
	tidyOnce  sync.Once
	// recordLocks holds a *sync.Mutex for each record's file, since agents can share a worktree.
	recordLocks sync.Map
}

// NewSet starts nothing and writes nothing. home is $SKEIN_HOME, and owner is the id of the run or the session.
func NewSet(home, workspace, owner string) *Set {
	home = fspath.Real(home)
	scratch := &pool.Scratch{Parent: filepath.Join(home, worktreesFolder)}
	return &Set{
		home: home, workspace: workspace, owner: owner,
		scratch: scratch, pool: pool.New(scratch), snapshots: snapshots{turn: make(chan struct{}, 1)},
	}
}

func (s *Set) treesDir() string   { return filepath.Join(s.home, worktreesFolder, s.owner) }
func (s *Set) recordsDir() string { return filepath.Join(s.home, recordsFolder, s.owner) }

// branchFor shortens a session's id, which is a UUID, to its first group.
func (s *Set) branchFor(name string) string {
	owner, _, _ := strings.Cut(s.owner, "-")
	return "skein/" + owner + "-" + name
}

// Exists reports whether Remove may have anything to do. It starts no process.
func (s *Set) Exists() bool { return s.hasWorktrees() || len(s.scratch.All()) > 0 }

func (s *Set) hasWorktrees() bool {
	return fspath.Exists(s.recordsDir()) || fspath.Exists(s.treesDir())
}

// Close frees what the set holds for agents yet to come. Call it once all have left, with the
// context of the attempt or the session, even if that is over.
func (s *Set) Close(ctx context.Context) {
	ctx, cancel := withGrace(ctx, closeGrace)
	defer cancel()
	s.pool.Drain()
	s.scratch.Close(ctx)
}

// withGrace gives a context that ends a while after ctx does.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

// Layout is what a sandbox needs to know of a worktree that Skein made. Its paths are absolute.
type Layout struct {
	Top string
	// GitDir holds the worktree's own HEAD and index. It lies in CommonDir, which is the checkout's.
	GitDir, CommonDir string
	// Packages are the checkout's folders of installed packages, which the worktree links into.
	Packages []string
	// HoldsUsersEdits means that its history has a commit of the user's uncommitted edits and untracked files.
	HoldsUsersEdits bool
}

// Describe reports whether root lies in a worktree that Skein made under home. It starts no process.
func Describe(home, root string) (Layout, bool) {
	r := recordAround(fspath.Real(home), root)
	if r == nil {
		return Layout{}, false
	}
	layout := Layout{Top: r.Path, GitDir: r.GitDir, CommonDir: r.CommonDir, HoldsUsersEdits: r.holdsUsersEdits()}
	for _, path := range r.Packages {
		full := filepath.Join(r.Checkout, path)
		if _, err := os.Stat(full); err == nil && fspath.Real(full) == full {
			layout.Packages = append(layout.Packages, full)
		}
	}
	return layout, true
}
