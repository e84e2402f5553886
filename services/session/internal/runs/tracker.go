// Package runs follows the workflow runs of a session: it shows their requests, holds them to the
// session's approval mode, and brings their results back as news.
package runs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// RunnerTimeout bounds the calls to the runner that must finish even though their turn was cancelled.
const RunnerTimeout = time.Minute

// Options are what a Tracker needs.
type Options struct {
	Session  *state.Session
	Runner   runnerv1.RunnerServiceClient
	Settings *settings.Reader
	Inbox    *requests.Inbox
	// Wake starts a turn for the news that a run has left. It is called with no lock held.
	Wake func()
}

// Tracker keeps the session's two lists of runs: Record.Runs, which it follows until they stop,
// and Record.Resting, which have stopped and may be taken up again.
type Tracker struct {
	Options
	// Limiter holds the runs to the session's approval mode.
	Limiter *Limiter

	mu sync.Mutex
	// claimed holds the runs, and the keys of new ones, that the session is acting on just now.
	claimed map[string]bool
	// stopWatching ends the watch on resting runs, if there has been one.
	stopWatching context.CancelFunc
}

// NewTracker follows nothing until Start.
func NewTracker(o Options) *Tracker {
	return &Tracker{Options: o, Limiter: &Limiter{session: o.Session, runner: o.Runner}, claimed: map[string]bool{}}
}

// Start goes on with the runs that were left when the session was last in use.
func (t *Tracker) Start() {
	t.update(func(c *state.Change) {
		for _, id := range c.Runs {
			t.followInBackground(c, id)
		}
		t.watchResting(c)
	})
}

// update is Session.Update under the tracker's lock. The methods that take a *state.Change run inside it.
func (t *Tracker) update(edit func(*state.Change)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Session.Update(edit)
}

// Policy is what the session's runs may do.
func (t *Tracker) Policy() *runnerv1.Policy {
	record := t.Session.Record()
	return &runnerv1.Policy{ApprovalMode: record.ApprovalMode, Model: record.Model, Allow: record.Allow, Attended: t.Inbox.Attended()}
}

// Origin says that the session starts a run. callID is empty unless a tool call does.
func (t *Tracker) Origin(callID string) *runnerv1.Origin {
	return &runnerv1.Origin{SessionId: t.Session.ID, ToolCallId: callID, Background: true, Actor: actor(t.Session.ID)}
}

func actor(sessionID string) string { return "session:" + sessionID }

// Claim marks a key as being acted on, until release is called. It fails if another action has the key.
// While a run is claimed, the tracker leaves it to that action to follow the run's next attempt.
func (t *Tracker) Claim(key string) (release func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claimed[key] {
		return func() {}, false
	}
	t.claimed[key] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.claimed, key)
	}, true
}

// FollowInBackground follows a run that has just started. Its result comes as news.
func (t *Tracker) FollowInBackground(id string) {
	t.update(func(c *state.Change) {
		addRun(c, id)
		t.followInBackground(c, id)
	})
}

// Foreground is a run that a turn waits for.
type Foreground struct {
	tracker *Tracker
	id      string
	last    *runnerv1.Run
}

// FollowInForeground lists a run that has just started. The caller calls Wait, and then Done.
func (t *Tracker) FollowInForeground(id string) *Foreground {
	t.update(func(c *state.Change) {
		addRun(c, id)
		c.Activity.FollowedRuns++
	})
	return &Foreground{tracker: t, id: id}
}

// Wait returns once the run has stopped. Meanwhile its requests belong to the prompt's turn.
func (f *Foreground) Wait(ctx context.Context, promptID string) (err error) {
	f.last, err = f.tracker.follow(ctx, f.id, promptID)
	return err
}

// Done ends the wait. Unless the model has been told how the run ended, the session's next owner follows it, and tells.
func (f *Foreground) Done(told bool) { f.tracker.stopFollowing(f.id, f.last, told, nil) }

func addRun(c *state.Change, id string) {
	removeResting(c, id)
	c.Runs = append(slices.Clip(c.Runs), id)
}

func (t *Tracker) followInBackground(c *state.Change, id string) {
	life := t.Session.Lifetime
	started := life.Go(func() {
		last, err := t.follow(life.Context(), id, "")
		news := t.newsOf(id, last, err)
		if life.Stopped() {
			t.stopFollowing(id, last, false, nil)
		} else {
			t.stopFollowing(id, last, true, news)
		}
	})
	if started {
		c.Activity.FollowedRuns++
	}
}

// stopFollowing is given the last that was seen of the run. Unless it is settled, the run stays on the list.
func (t *Tracker) stopFollowing(id string, last *runnerv1.Run, settled bool, news *store.Notice) {
	t.update(func(c *state.Change) {
		c.Activity.FollowedRuns--
		if i := slices.Index(c.Runs, id); settled && i >= 0 {
			c.Runs = slices.Delete(slices.Clone(c.Runs), i, i+1)
			t.rest(c, last)
		}
		if news != nil {
			c.Notify(*news)
		}
	})
	t.Wake()
}

// follow shows a run's requests to the person until the run is not live.
func (t *Tracker) follow(ctx context.Context, id, promptID string) (last *runnerv1.Run, err error) {
	shown := &relay{Options: t.Options, runID: id, promptID: promptID, open: map[string]relayed{}}
	defer shown.withdrawExcept(nil, "The run no longer waits for an answer here.")
	err = rpc.WaitForRun(ctx, t.Runner, id, func(run *runnerv1.Run) {
		last = run
		if !run.IsLive() {
			return
		}
		// The mode may have changed while the run was starting, or out of reach.
		if rules.Stricter(run.ApprovalMode, t.Session.Record().ApprovalMode) != run.ApprovalMode {
			t.Limiter.limit(id)
		}
		shown.update(run.Requests)
	})
	return last, err
}

// newsOf gives nothing for a run that a person stopped, or has already started again.
func (t *Tracker) newsOf(id string, last *runnerv1.Run, watchErr error) *store.Notice {
	ctx, record := t.Session.Lifetime.Context(), t.Session.Record()
	snapshot, _ := t.Settings.Snapshot(ctx, record) // without readable settings, the lock that the session has stands
	report, err := t.Settings.Gate(record, snapshot).Report(ctx, id)
	if err == nil && report.Run.IsLive() {
		err = watchErr
	}
	if err != nil {
		lost := Lost(id, err)
		text := launch.TaskNotification(sessionevent.TaskWorkflow, id, "unknown", lost)
		return &store.Notice{TaskID: id, Summary: lost, Text: text, Quiet: true}
	}
	run := report.Run
	startedAgain := run.IsLive() || last != nil && !last.IsLive() && run.Attempt > last.Attempt
	pausedByPerson := run.Status == runnerv1.RunStatus_RUN_STATUS_PAUSED && run.Error == ""
	if startedAgain || pausedByPerson || run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED {
		return nil
	}
	return &store.Notice{TaskID: id, Summary: report.Summary(), Text: report.Notification(), Quiet: run.IsSuspended()}
}

// Lost says that a run's state is unknown.
func Lost(id string, err error) string {
	return fmt.Sprintf("The run %s could not be followed: %s", id, status.Convert(err).Message())
}
