package runs

import (
	"context"

	"github.com/skein/skein/pkg/changes"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Changes finds what a run's isolated agents changed. It needs no lease, so it works on a live run too.
type Changes struct {
	store  *journal.Store
	reader *Reader
	config configv1.ConfigServiceClient
	home   string
}

// Of gives the handler for one call about a run's changes.
func (c *Changes) Of(ctx context.Context, id string) (changes.Handler, error) {
	view, err := c.reader.View(ctx, id, 0)
	if err != nil {
		return changes.Handler{}, err
	}
	run := view.GetRun()
	review := worktree.Review{
		Set: worktree.NewSet(c.home, run.Folder(), run.GetId()), Calls: worktreeCalls(run, view.GetCalls()),
		Unclaimed: worktree.Unfinished,
	}
	switch {
	case run.IsLive():
		review.Unclaimed = worktree.Working
	case run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED:
		// Only an attempt that reached the script's end shows that the script no longer makes a call.
		review.Unclaimed = worktree.Superseded
	}
	return changes.Handler{
		Review: review,
		Settings: func(ctx context.Context) (*configv1.Snapshot, error) {
			request := &configv1.GetSnapshotRequest{Workspace: run.GetWorkspace(), Checkout: run.GetCheckout().GetPath()}
			answer, err := c.config.GetSnapshot(ctx, request)
			return answer.GetSnapshot(), err
		},
		Audit: func(ctx context.Context, entry *auditv1.Entry) error {
			return c.store.Audit.Add(ctx, journal.AuditEntry(ctx, run, entry))
		},
	}, nil
}

// worktreeCalls gives each call the state of the work that it left in its worktree.
func worktreeCalls(run *runnerv1.Run, calls []*runnerv1.Call) (known []worktree.Call) {
	for _, call := range calls {
		known = append(known, worktree.Call{
			ID: call.GetId(), Label: call.GetLabel(), Tree: call.GetWorktree(), State: workState(run, call), Wrote: call.GetWrote(),
		})
	}
	return known
}

func workState(run *runnerv1.Run, call *runnerv1.Call) changesv1.ChangeState {
	// A script's own worktree is in use until the script has ended.
	heldByScript := call.GetKind() == runnerv1.CallKind_CALL_KIND_WORKTREE
	switch {
	case run.IsLive() && (heldByScript || call.GetEndTime() == nil):
		return worktree.Working
	case !hasResult(call), heldByScript && run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED:
		return worktree.Unfinished
	}
	return worktree.Ready
}

// markGoneWorktrees brings a view up to date: the journal does not hear of an apply or a discard.
func markGoneWorktrees(calls []*runnerv1.Call) {
	for _, call := range calls {
		if tree := call.GetWorktree(); tree != nil {
			tree.Gone = !fspath.Exists(tree.GetPath())
		}
	}
}
