package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

const (
	makeWorktree = scriptv1.WorktreeAction_WORKTREE_ACTION_MAKE
	readChanges  = scriptv1.WorktreeAction_WORKTREE_ACTION_CHANGES
	applyChanges = scriptv1.WorktreeAction_WORKTREE_ACTION_APPLY
)

var worktreeFunctions = map[scriptv1.WorktreeAction]string{makeWorktree: "worktree()", readChanges: "changes()", applyChanges: "apply()"}

// heldWorktrees is the kind of worktree(), and of the changes() and apply() of what it gives.
// One that was cut off simply runs again: an apply is all or nothing, and a second one finds nothing to do.
type heldWorktrees struct {
	*core
	approvals *approvals
	pool      *pool
}

func newHeldWorktrees(c *core, asking *approvals) *heldWorktrees {
	k := &heldWorktrees{core: c, approvals: asking}
	k.pool = newPool(c, c.setup.Snapshot.GetLimits().GetConcurrency(), k.run)
	return k
}

func (*heldWorktrees) describe(sc *scriptv1.Call) (runnerv1.CallKind, string) {
	w := sc.GetWorktree()
	return runnerv1.CallKind_CALL_KIND_WORKTREE, strings.TrimSpace(worktreeFunctions[w.GetAction()] + " " + w.GetPath())
}

func (*heldWorktrees) key(sc *scriptv1.Call) (resume.Key, error) {
	return resume.WorktreeKey(sc.GetWorktree(), sc.GetLabel()), nil
}

func (k *heldWorktrees) admit(calls []*call) { k.pool.submit(calls) }

func (*heldWorktrees) needsCheck(c *call) bool { return namesWorktree(c) }

func (k *heldWorktrees) check(ctx context.Context, c *call) error { return k.restoreWorktree(ctx, c) }

func (k *heldWorktrees) run(c *call) {
	ctx, action := k.life.ctx, c.script.GetWorktree().GetAction()
	k.mu.Lock()
	k.calls.start(c)
	k.mu.Unlock()

	var value any
	var err error
	switch {
	case action == makeWorktree:
		value, err = k.make(ctx, c)
	case k.setup.DryRun:
		value = newChangesValue(nil)
	case action == readChanges:
		var files []*changesv1.FileChange
		files, err = k.worktrees.Held().Changes(ctx, c.script.GetWorktree().GetPath())
		value = newChangesValue(files)
	default:
		value, err = k.apply(ctx, c)
	}

	if err != nil && k.project.present() != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case err == nil:
		k.calls.finish(c, plaintext.JSON(value))
	case ctx.Err() == nil && !errors.Is(err, errUnanswered):
		k.calls.throw(c, worktreeFunctions[action], err.Error())
	}
}

// worktreeValue is what the script's worktree() gives, less its methods.
type worktreeValue struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
}

func (k *heldWorktrees) make(ctx context.Context, c *call) (worktreeValue, error) {
	if k.setup.DryRun {
		tree := k.worktrees.Held().MadeUp(worktreeName(c))
		return worktreeValue{tree.GetPath(), tree.GetBranch()}, nil
	}
	root, tree, err := k.worktrees.Held().Make(ctx, worktreeName(c), c.view.GetLabel())
	k.mu.Lock()
	defer k.mu.Unlock()
	c.record.Worktree = tree
	return worktreeValue{root, tree.GetBranch()}, err
}

// changesValue is what changes() and apply() give.
type changesValue struct {
	Files []fileValue `json:"files"`
}

type fileValue struct {
	Path      string `json:"path"`
	Status    string `json:"status"`
	OldPath   string `json:"oldPath,omitempty"`
	Additions int32  `json:"additions"`
	Deletions int32  `json:"deletions"`
	Binary    bool   `json:"binary,omitempty"`
	Ignored   bool   `json:"ignored,omitempty"`
}

func newChangesValue(files []*changesv1.FileChange) changesValue {
	value := changesValue{Files: []fileValue{}}
	for _, f := range files {
		value.Files = append(value.Files,
			fileValue{f.Path, plaintext.EnumWord(f.Status), f.OldPath, f.Additions, f.Deletions, f.Binary, f.Ignored})
	}
	return value
}

func (k *heldWorktrees) apply(ctx context.Context, c *call) (changesValue, error) {
	// It makes and removes folders too, so it counts as a command that may change any file.
	write := k.project.watcher.NewWrite(filewatch.Intent{Record: c.record.GetId()})
	defer write.End(ctx)
	approve := func(ctx context.Context, paths []string) error {
		if err := k.approve(ctx, c, paths); err != nil {
			return err
		}
		if err := k.journal.Sync(ctx); err != nil {
			return err
		}
		return write.Begin(ctx)
	}
	outcome, err := k.worktrees.Held().Apply(ctx, c.script.GetWorktree().GetPath(), worktree.ApplyOptions{Approve: approve})
	switch {
	case err != nil:
		return changesValue{}, err
	case len(outcome.GetConflicts()) > 0:
		conflicts := strings.Join(worktree.DescribeConflicts(outcome.GetConflicts()), "; ")
		return changesValue{}, fmt.Errorf("nothing was applied, because of conflicts in %s", conflicts)
	case len(outcome.GetApplied()) == 0:
		return newChangesValue(nil), nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls.wrote(c)
	for _, folder := range outcome.GetSetAside() {
		k.tally.warn("Ignored files that would have overwritten others are in " + folder + ".")
	}
	return newChangesValue(outcome.GetApplied()[0].GetFiles()), nil
}

// errUnanswered means that the attempt stopped while an apply waited for approval. Its record stays open.
var errUnanswered = errors.New("the apply was not answered")

// approve asks for an apply as for any edit of the checkout.
func (k *heldWorktrees) approve(ctx context.Context, c *call, paths []string) error {
	root := c.script.GetWorktree().GetPath()
	summary := fmt.Sprintf("apply %s: %s", root, plaintext.List(k.relativePaths(paths), 5))
	grant, err := k.approvals.authorize(ctx, c, &agentv1.Action{
		Tool: rules.ToolEdit, Kind: agentv1.ActionKind_ACTION_KIND_EDIT, Root: k.workspace(), Paths: validPaths(paths),
		Summary: summary, Detail: k.worktrees.Held().Patch(ctx, root),
	})
	if err != nil {
		return errors.Join(errUnanswered, err)
	}
	k.mu.Lock()
	if grant.Refusal != nil {
		k.calls.keepRefusal(c, grant.Refusal)
		k.mu.Unlock()
		return errors.New("the edit was refused: " + grant.Refusal.GetReason())
	}
	k.calls.wrote(c)
	k.mu.Unlock()
	return nil
}

func (k *heldWorktrees) relativePaths(paths []string) (relative []string) {
	for _, path := range validPaths(paths) {
		relative = append(relative, strings.TrimPrefix(path, k.workspace()+"/"))
	}
	return relative
}

// validPaths is for an action, which is stored as protobuf.
func validPaths(paths []string) (valid []string) {
	for _, path := range paths {
		valid = append(valid, plaintext.Valid(path))
	}
	return valid
}
