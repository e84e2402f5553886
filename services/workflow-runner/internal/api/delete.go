package api

import (
	"context"
	"os"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// DeleteRun removes a run's journal, and those of its worktrees that hold no changes.
func (s *Server) DeleteRun(ctx context.Context, req *runnerv1.DeleteRunRequest) (*runnerv1.DeleteRunResponse, error) {
	h, at, err := s.acquire(ctx, req.GetId(), journal.Lease{})
	if err != nil {
		return nil, toStatus(err)
	}
	defer s.letGo(h)
	kept, err := s.tidyWorktrees(ctx, at.Run)
	if err == nil {
		err = s.store.Delete(ctx, h.lease, auditEntry(ctx, "delete", at.Run))
	}
	if err != nil {
		return nil, toStatus(err)
	}
	s.mu.Lock()
	delete(s.unstored, req.GetId())
	s.mu.Unlock()
	s.feed.deleted(at.Run)
	return &runnerv1.DeleteRunResponse{KeptWorktrees: kept}, nil
}

func (s *Server) tidyWorktrees(ctx context.Context, run *runnerv1.Run) (kept []*runnerv1.Worktree, err error) {
	if _, err := os.Stat(s.worktrees(run.GetId())); err != nil {
		return nil, nil
	}
	var history ledger.History
	if err := s.store.History(ctx, run.GetId(), history.Apply); err != nil {
		return nil, err
	}
	for _, record := range history.Records() {
		if worktree := record.GetWorktree(); worktree != nil {
			if removed, _ := engine.GitWorktree(worktree).RemoveIfUnchanged(ctx, run.GetWorkspace()); !removed {
				kept = append(kept, worktree)
			}
		}
	}
	_ = os.Remove(s.worktrees(run.GetId())) // only if empty
	return kept, nil
}
