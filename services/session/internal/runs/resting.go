package runs

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

const (
	maxRestingRuns = 50
	rewatchDelay   = time.Second
)

// rest remembers a run, so that the session follows it again whoever takes it up: a person elsewhere, or a recovery.
func (t *Tracker) rest(c *state.Change, run *runnerv1.Run) {
	if !run.IsSuspended() || slices.Contains(c.Runs, run.Id) {
		return
	}
	kept := c.Resting[max(0, len(c.Resting)+1-maxRestingRuns):]
	c.Resting = append(slices.Clip(kept), store.RestingRun{ID: run.Id, Attempt: run.Attempt})
	t.watchResting(c)
}

func removeResting(c *state.Change, id string) {
	c.Resting = slices.DeleteFunc(slices.Clone(c.Resting), func(r store.RestingRun) bool { return r.ID == id })
}

// watchResting starts the watch anew, so that it begins with a look at every resting run.
func (t *Tracker) watchResting(c *state.Change) {
	if t.stopWatching != nil {
		t.stopWatching()
	}
	if len(c.Resting) == 0 {
		return
	}
	ctx, stop := context.WithCancel(t.Session.Lifetime.Context())
	t.stopWatching = stop
	t.Session.Lifetime.Go(func() {
		for status.Code(t.awaitResumes(ctx)) == codes.Unavailable {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rewatchDelay):
			}
		}
	})
}

func (t *Tracker) awaitResumes(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, err := t.Runner.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: t.Session.Workspace, SessionId: t.Session.ID})
	if err != nil {
		return err
	}
	// The first message shows that the watch has begun, so the look that follows leaves no gap.
	if _, err := changes.Recv(); err != nil {
		return err
	}
	for _, r := range t.Session.Record().Resting {
		got, err := t.Runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: r.ID})
		if err != nil && status.Code(err) != codes.NotFound {
			return err
		}
		t.restingRunChanged(r.ID, got.GetRun())
	}
	for len(t.Session.Record().Resting) > 0 {
		changed, err := changes.Recv()
		if err != nil {
			return err
		}
		for _, run := range changed.Runs {
			t.restingRunChanged(run.Id, run)
		}
	}
	return nil
}

// restingRunChanged takes nil for a run that was deleted.
func (t *Tracker) restingRunChanged(id string, run *runnerv1.Run) {
	t.update(func(c *state.Change) {
		i := slices.IndexFunc(c.Resting, func(r store.RestingRun) bool { return r.ID == id })
		switch {
		case i < 0 || t.claimed[id]:
		case run.GetAttempt() > c.Resting[i].Attempt:
			addRun(c, id)
			t.followInBackground(c, id)
		case run == nil || run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED:
			removeResting(c, id)
		}
	})
}
