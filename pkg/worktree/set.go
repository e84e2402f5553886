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
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/pool"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// How long tidying up may go on once its context has ended. Together they keep Ctrl-C under two seconds.
const (
	leaveGrace = 600 * time.Millisecond
	closeGrace = 200 * time.Millisecond
)

// Set is the worktrees of one run or one session. It is safe for concurrent use, and several
// processes may each have a Set for one owner. It wires the package's parts together.
type Set struct {
	registry  *registry
	workspace *workspace
	snapshots *snapshots
	maker     *maker
	remover   *remover
	intents   *intentLog
	recovery  *recovery
	scratch   *pool.Scratch
	pool      *pool.Pool
}

// NewSet starts nothing and writes nothing. home is $SKEIN_HOME, dir is the workspace, and owner is the id of the run or the session.
func NewSet(home, dir, owner string) *Set {
	home = fspath.Real(home)
	s := &Set{registry: &registry{home: home, owner: owner}, scratch: &pool.Scratch{Parent: worktreesDir(home)}}
	s.pool = pool.New(s.scratch)
	s.workspace = &workspace{dir: dir, indexes: indexes{s.scratch}}
	s.remover = &remover{pool: s.pool, scratch: s.scratch}
	s.intents = &intentLog{home: home, remover: s.remover}
	s.snapshots = &snapshots{home: home, workspace: s.workspace, intents: s.intents, turn: make(chan struct{}, 1)}
	s.recovery = &recovery{registry: s.registry, workspace: s.workspace, intents: s.intents, remover: s.remover}
	s.maker = &maker{
		registry: s.registry, workspace: s.workspace, snapshots: s.snapshots, remover: s.remover, pool: s.pool, scratch: s.scratch,
	}
	return s
}

// Held gives the worktrees that a script holds.
func (s *Set) Held() Held { return Held{s} }

// HasWorktrees reports whether the owner has a worktree, or the record of one. It starts no process.
func (s *Set) HasWorktrees() bool { return s.registry.hasWorktrees() }

// Exists reports whether Remove may have anything to do, which includes what others left behind in a crash. It starts no process.
func (s *Set) Exists() bool { return s.registry.hasWorktrees() || len(s.scratch.All()) > 0 }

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

// Kept counts the worktrees that had changes when their last agent left. It starts no process.
func (s *Set) Kept() (count int32) {
	records, _ := s.registry.records() // a failure shows when the changes are read
	for _, r := range records {
		if r.open() && r.hadChanges() {
			count++
		}
	}
	return count
}

// Remove is for an owner that is being deleted. It removes the worktrees that hold nothing that the
// checkout lacks, and gives the others. recorded is those that the owner's journal names.
func (s *Set) Remove(ctx context.Context, recorded []*runnerv1.Worktree) (kept []*runnerv1.Worktree, err error) {
	defer s.Close(ctx)
	if s.scratch.Sweep(ctx); !s.registry.hasWorktrees() {
		return nil, nil
	}
	for _, tree := range recorded {
		if _, err := s.registry.recordOf(tree, ""); err != nil {
			return nil, err
		}
	}
	// If the repository is gone or unreadable, nothing shows that a worktree may go.
	c, shot, err := s.snapshots.shared(ctx)
	readable := err == nil && s.recovery.run(ctx, c) == nil
	records, err := s.registry.records()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		stays := r.open() && fspath.Exists(r.Path)
		if r.open() && readable {
			stays = !s.remover.removeIfMerged(ctx, c, shot, r)
		}
		if stays {
			kept = append(kept, r.proto())
		} else if ctx.Err() == nil {
			r.forget()
		}
	}
	if len(kept) == 0 && ctx.Err() == nil {
		return nil, os.RemoveAll(s.registry.recordsDir()) // a kill can leave the draft of a record
	}
	return kept, ctx.Err()
}
