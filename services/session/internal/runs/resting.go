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

// rest remembers the attempt that the session has stopped following. It then follows the next one,
// whoever starts that: a person elsewhere, or a recovery.
func (t *Tracker) rest(c *state.Change, run *runnerv1.Run) {
	if run == nil || slices.Contains(c.Runs, run.Id) {
		return
	}
	c.Resting = append(slices.Clone(c.Resting), store.RestingRun{ID: run.Id, Attempt: run.Attempt, Ended: !run.IsSuspended()})
	if len(c.Resting) > maxRestingRuns {
		// The oldest that has ended goes first, as the results of the others are still to come.
		oldest := max(0, slices.IndexFunc(c.Resting, func(r store.RestingRun) bool { return r.Ended }))
		c.Resting = slices.Delete(c.Resting, oldest, oldest+1)
	}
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
	// A headless session ends with its answer, so it has no use for news of a run that someone retries later.
	worthWatching := func(r store.RestingRun) bool { return !r.Ended || c.Mode != state.Headless }
	if !slices.ContainsFunc(c.Resting, worthWatching) {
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
		case run == nil:
			removeResting(c, id)
		}
	})
}
