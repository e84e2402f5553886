package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Request says where an agent wants to work. With neither Isolated nor WorkingDir, that is the workspace.
type Request struct {
	// Name tells the agent from the owner's others: it comes from the id of a call's record, or of a subagent.
	Name string
	// Label is what the user knows the agent by.
	Label      string
	Isolated   bool
	WorkingDir string
	// OwnOnly keeps WorkingDir to the owner's own worktrees. On a shared server the others are other people's.
	OwnOnly bool
	// Previous is the worktree that an earlier try of this agent left, if any.
	Previous *runnerv1.Worktree
}

// Visit is an agent's stay in a folder. While it lasts, the worktree cannot be applied or discarded.
type Visit struct {
	// Root is the folder that the agent is confined to; empty for the workspace.
	Root string
	// Tree is the agent's own worktree, to be recorded before the agent starts; nil if it has none.
	Tree *runnerv1.Worktree
	// Shared is the worktree that WorkingDir is in, if that is another of the owner's.
	Shared *runnerv1.Worktree
	// Notice tells an agent that continues its transcript that its worktree was replaced.
	Notice string

	set *Set
	// record is nil in a folder that Skein did not make.
	record *record
	unlock disk.Unlock
}

// Enter makes the agent's worktree, finds it again, or verifies its working folder.
func (s *Set) Enter(ctx context.Context, req Request) (*Visit, error) {
	if req.WorkingDir == "" && !req.Isolated {
		return &Visit{}, nil
	}
	s.recovery.runOnce(ctx)
	switch {
	case req.WorkingDir != "":
		return s.enterFolder(ctx, fspath.Real(fspath.Abs(s.workspace.dir, req.WorkingDir)), req.OwnOnly)
	case req.Previous != nil:
		return s.enterAgain(ctx, req)
	}
	r, unlock, err := s.maker.makeNamed(ctx, req.Name, req.Label, forAgent)
	if err != nil {
		return nil, err
	}
	return &Visit{Root: s.workspace.twinIn(r), Tree: r.proto(), set: s, record: r, unlock: unlock}, nil
}

func (s *Set) enterAgain(ctx context.Context, req Request) (*Visit, error) {
	r, err := s.registry.recordOf(req.Previous, req.Label)
	if err != nil {
		return nil, err
	}
	visit := &Visit{set: s, record: r}
	news, err := visit.open(ctx, true)
	if err != nil {
		return nil, err
	}
	visit.Root, visit.Tree, visit.Notice = s.workspace.twinIn(r), r.proto(), news
	return visit, nil
}

func (s *Set) enterFolder(ctx context.Context, root string, ownOnly bool) (*Visit, error) {
	visit := &Visit{Root: root, set: s, record: recordAround(s.registry.home, root)}
	own := visit.record != nil && filepath.Dir(visit.record.file) == s.registry.recordsDir()
	if ownOnly && !own {
		return nil, fmt.Errorf("%s is not a worktree that this run or session made, and a member's agents work in no other", root)
	}
	if r := visit.record; r != nil {
		switch {
		case r.Outcome == discarded:
			return nil, fmt.Errorf("the worktree %s was discarded", r.Path)
		case !own && !r.present():
			return nil, fmt.Errorf("the worktree %s is gone", r.Path)
		}
		if _, err := visit.open(ctx, false); err != nil {
			return nil, err
		}
		if own {
			visit.Shared = r.proto()
		}
	}
	if err := s.workspace.verifyLinked(ctx, root); err != nil {
		visit.Abandon()
		return nil, err
	}
	return visit, nil
}

// open takes up a worktree that was made earlier. If it is gone, one is put in its place, and news says so.
func (v *Visit) open(ctx context.Context, own bool) (news string, err error) {
	s, r := v.set, v.record
	defer s.registry.lock(r)()
	v.unlock, err = r.use(ctx)
	if r.reload(); !r.present() {
		v.unlock()
		v.unlock, news, err = s.maker.replace(ctx, r, own)
	}
	if err != nil {
		return "", err
	}
	if r.holdsUsersEdits() && !r.Exposed {
		r.Exposed = true
		if err := r.save(); err != nil {
			v.unlock()
			return "", err
		}
	}
	// A guest in an agent's worktree leaves that agent's changes on its branch.
	if (own || r.Purpose == forScript) && r.Saved.Tip != "" {
		c, err := s.workspace.openCheckout(ctx)
		if err == nil {
			err = c.reattach(ctx, r)
		}
		if err != nil {
			v.unlock()
			return "", err
		}
	}
	return news, nil
}

// Abandon ends the visit, and leaves the worktree as it is.
func (v *Visit) Abandon() {
	if v.record != nil {
		v.unlock()
	}
}

// Leave ends the visit, and puts what has changed on the worktree's branch. It gives the agent's own worktree
// if that stays: one that is unchanged is removed. With an error, it stays.
//
// ctx is the agent's own. Once that is over, Leave takes less than a second, and keeps a worktree
// that it had no time to look at.
func (v *Visit) Leave(ctx context.Context) (kept *runnerv1.Worktree, err error) {
	if v.record == nil {
		return nil, nil
	}
	defer v.unlock()
	ctx, cancel := withGrace(ctx, leaveGrace)
	defer cancel()
	defer v.set.registry.lock(v.record)()
	if err = v.leave(ctx); errors.Is(err, context.Canceled) {
		err = nil
	}
	if v.Tree != nil && v.record.open() {
		kept = v.record.proto()
	}
	return kept, err
}

func (v *Visit) leave(ctx context.Context) error {
	s, r := v.set, v.record
	c, err := s.workspace.openCheckout(ctx)
	if err != nil {
		return err
	}
	own := v.Tree != nil
	w, err := capture(ctx, c, r, own)
	switch {
	case errors.Is(err, errLost):
		w = nil
	case err != nil:
		return err
	case own && w.nothing(r):
	case w.git == nil, w.nothing(r) && r.Saved.Commit == "" && !r.holdsUsersEdits():
		return nil
	default:
		return publish(ctx, c, r, w)
	}
	if !own {
		return nil
	}
	return s.remover.endWithoutTrace(ctx, c, r, w)
}

// Note is what a text result gains when the agent's worktree stays; empty for nil.
func Note(kept *runnerv1.Worktree) string {
	if kept == nil {
		return ""
	}
	var note strings.Builder
	fmt.Fprintf(&note, "\n\n[The changes are in the worktree %s, on the branch %s.", kept.GetPath(), kept.GetBranch())
	if kept.GetIgnoredFiles() {
		note.WriteString(" Those to files that git ignores, or in a submodule, are only in the worktree.")
	}
	return note.String() + "]"
}
