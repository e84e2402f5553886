package conversation

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/sleep"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/store"
)

const (
	maxRestingRuns = 50
	rewatchDelay   = time.Second
)

// rest remembers a run, so that the session follows it again whoever takes it up: a person elsewhere, or a recovery. It needs mu.
func (s *Session) rest(run *runnerv1.Run) {
	if !run.IsSuspended() || slices.Contains(s.record.Runs, run.Id) {
		return
	}
	kept := s.record.Resting[max(0, len(s.record.Resting)+1-maxRestingRuns):]
	s.record.Resting = append(slices.Clip(kept), store.RestingRun{ID: run.Id, Attempt: run.Attempt})
	s.watchResting()
}

// unrest needs mu.
func (s *Session) unrest(id string) {
	s.record.Resting = slices.DeleteFunc(slices.Clone(s.record.Resting), func(r store.RestingRun) bool { return r.ID == id })
}

// watchResting starts the watch anew, so that it begins with a look at every resting run. It needs mu.
func (s *Session) watchResting() {
	if s.stopResting != nil {
		s.stopResting()
	}
	if len(s.record.Resting) == 0 {
		return
	}
	var ctx context.Context
	ctx, s.stopResting = context.WithCancel(s.ctx)
	s.spawn(func() {
		for status.Code(s.awaitResumes(ctx)) == codes.Unavailable {
			if !sleep.For(ctx, rewatchDelay) {
				return
			}
		}
	})
}

func (s *Session) awaitResumes(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runner := s.manager.Runner
	changes, err := runner.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: s.Record().Workspace, SessionId: s.id})
	if err != nil {
		return err
	}
	// The first message shows that the watch has begun, so the look leaves no gap.
	if _, err := changes.Recv(); err != nil {
		return err
	}
	for _, r := range s.Record().Resting {
		got, err := runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: r.ID})
		if err != nil && status.Code(err) != codes.NotFound {
			return err
		}
		s.reconsider(r.ID, got.GetRun())
	}
	for len(s.Record().Resting) > 0 {
		changed, err := changes.Recv()
		if err != nil {
			return err
		}
		for _, run := range changed.Runs {
			s.reconsider(run.Id, run)
		}
	}
	return nil
}

// reconsider takes nil for a run that was deleted. A run that the session itself is resuming is left to that action.
func (s *Session) reconsider(id string, run *runnerv1.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.record.Resting, func(r store.RestingRun) bool { return r.ID == id })
	switch {
	case i < 0 || s.acting[id]:
	case run.GetAttempt() > s.record.Resting[i].Attempt:
		s.enlist(id)
		s.followInBackground(id)
	case run == nil || run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED:
		s.unrest(id)
		s.save()
	}
}
