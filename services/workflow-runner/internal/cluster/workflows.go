package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/skein/skein/pkg/ownership"
)

// These names are in the histories of runs in flight, so an upgrade must keep them.
const (
	runQueue   = "skein-runs"
	agentQueue = "skein-agents"
	placeName  = "place"
	guardName  = "guard"
	holdName   = "hold"
	takeUpName = "take-up"
	agentName  = "agent"
)

func ownQueue(runnerID string) string { return "skein-runner-" + runnerID }

// A frozen owner's open polls can swallow two workflow tasks and a take-up. With the missed
// heartbeat and the unanswered ping, that makes 12 seconds at worst to move its run.
// A timeout that is wrong does no harm: a runner that answers keeps its run, and finishes its turn.
const (
	pulse               = time.Second
	heartbeatTimeout    = 3 * time.Second
	workflowTaskTimeout = 2 * time.Second
	pingTimeout         = 2 * time.Second
	retryDelay          = 100 * time.Millisecond
	// forever stands in for no limit, which Temporal does not offer.
	forever = 10 * 365 * 24 * time.Hour
)

type attemptID struct {
	Run     string
	Attempt int32
}

type agentID struct {
	attemptID
	Call uint32
}

// untilDone has an activity tried, on any runner that is alive, until it succeeds.
func untilDone(ctx workflow.Context, queue string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: queue, StartToCloseTimeout: forever, HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: retryDelay, MaximumInterval: 2 * time.Second},
	})
}

// placeWorkflow gives the address of the runner that was free to run it. It has one step, so it is never replayed.
func (c *Cluster) placeWorkflow(workflow.Context) (string, error) { return c.Address, nil }

// agentWorkflow finds a runner for one agent. A workflow for each keeps every history short, whatever the size of the run.
func agentWorkflow(ctx workflow.Context, id agentID) error {
	return workflow.ExecuteActivity(untilDone(ctx, agentQueue), agentName, id).Get(ctx, nil)
}

// guardWorkflow has another runner take a run up if its owner falls silent.
func guardWorkflow(ctx workflow.Context, id attemptID, owner string) error {
	onOwner := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: ownQueue(owner), ScheduleToStartTimeout: heartbeatTimeout,
		StartToCloseTimeout: forever, HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	// However this ends, the journal knows whether the run did.
	_ = workflow.ExecuteActivity(onOwner, holdName, id).Get(ctx, nil)
	var over bool
	if err := workflow.ExecuteActivity(untilDone(ctx, runQueue), takeUpName, id).Get(ctx, &over); err != nil || over {
		return err
	}
	// The silence was Temporal's own, as after its restart.
	return workflow.NewContinueAsNewError(ctx, guardName, id, owner)
}

// Place picks the runner for a new run.
func (c *Cluster) Place(ctx context.Context) (address string, err error) {
	run, err := c.start(ctx, "place-"+rand.Text(), placeName)
	if err == nil {
		err = run.Get(ctx, &address)
	}
	return address, err
}

// Guard sees to it that an attempt goes on elsewhere if its owner dies.
func (c *Cluster) Guard(ctx context.Context, runID string, attempt int32, owner string) error {
	_, err := c.start(ctx, fmt.Sprintf("%s/%d/on-%s", runID, attempt, owner), guardName, attemptID{runID, attempt}, owner)
	return err
}

// KeepGuarded returns when ctx or the lease ends. Unless the attempt is guarded already, it calls Guard as soon as Temporal answers.
func (c *Cluster) KeepGuarded(ctx context.Context, lease ownership.Holder, attempt int32, guarded bool) {
	ctx, cancel := c.WhileLeased(ctx, lease)
	defer cancel()
	for again := !guarded || wait(ctx, reminder); again; again = wait(ctx, reminder) {
		_ = c.Guard(ctx, lease.ID, attempt, lease.Owner) // tried again at the next reminder
	}
}

// sweep looks for runs that Temporal has not heard of, because their owner stopped before it could tell.
func (c *Cluster) sweep() {
	for {
		select {
		case <-c.returned:
			c.Runs.Recover(c.leaving, false)
		case <-time.After(reminder):
			c.Runs.Recover(c.leaving, true)
		case <-c.leaving.Done():
			return
		}
	}
}

func (c *Cluster) hold(ctx context.Context, id attemptID) error {
	if released := c.Runs.Holding(id.Run); released != nil {
		defer beat(ctx)()
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *Cluster) takeUp(ctx context.Context, id attemptID) (bool, error) {
	defer beat(ctx)()
	return c.Runs.TakeUp(ctx, id.Run, id.Attempt)
}

// beat shows Temporal that an activity's runner is alive, until stop.
func beat(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for wait(ctx, pulse) {
			activity.RecordHeartbeat(ctx)
		}
	}()
	return stop
}
