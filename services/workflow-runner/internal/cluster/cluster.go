// Package cluster spreads runs and their agents over runners with Temporal, which places work, notices a dead runner
// and tries again. An agent runs on its run's owner while that has room, so runs go on when Temporal is down.
// Temporal sees ids only: a placed agent's prompt and turns travel between its runner and the run's owner.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/telemetry"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
)

const (
	defaultCapacity = 64
	// maxRuns bounds the runs that one runner looks after, each of which is an activity.
	maxRuns = 10_000
	// DrainTime is how long the agents of a runner that stops get to finish their turn.
	DrainTime = 30 * time.Second
	// reminder is how often Temporal is told again of work that is not over, in case it has lost its data.
	reminder = 30 * time.Second
	// reconnect paces the tries to reach Temporal.
	reconnect = 500 * time.Millisecond
)

// Runs is this runner's side of the runs that the cluster looks after.
type Runs interface {
	Lease(ctx context.Context, runID string) (ownership.Holder, error)
	// Holding returns a channel that is closed when this runner lets go of the run; nil if it does not hold it.
	Holding(runID string) <-chan struct{}
	// TakeUp resumes a run that was cut off, unless its owner answers. It reports whether the attempt is over.
	TakeUp(ctx context.Context, runID string, attempt int32) (over bool, err error)
	// Recover sees to it that unfinished runs go on: all of them, or only those whose owner is gone.
	Recover(ctx context.Context, onlyOrphans bool)
}

// Options are what a Cluster needs from its runner.
type Options struct {
	Temporal Temporal
	// ID is unique to this process, and Address is where the others reach it.
	ID, Address string
	Peers       rpc.Remote
	Runs        Runs
	Models      *model.Pool
	Log         *zap.Logger
}

// Cluster is one runner's membership.
type Cluster struct {
	workv1.UnimplementedWorkServiceServer
	Options
	client       client.Client
	slots        *slots
	offers       *offers
	availability availability
	// returned has a value once Temporal is back, until the sweep takes it.
	returned chan struct{}

	// leaving ends when the runner starts to stop, and left when it has stopped.
	leaving, left  context.Context
	leave, abandon context.CancelFunc
	// sharing counts the workers on the queues that all runners poll, and holding the one on this runner's own.
	sharing, holding sync.WaitGroup

	mu sync.Mutex
	// guests are the attempts that this runner works for.
	guests map[attemptID]*guest
}

// New connects to nothing until Join.
func New(o Options) (*Cluster, error) {
	temporal, err := o.Temporal.dial(o.Address)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Options: o, client: temporal, slots: newSlots(cmp.Or(o.Temporal.Capacity, defaultCapacity)),
		availability: availability{changed: make(chan struct{})}, returned: make(chan struct{}, 1),
		offers: newOffers(), guests: map[attemptID]*guest{},
	}
	c.leaving, c.leave = context.WithCancel(context.Background())
	c.left, c.abandon = context.WithCancel(context.Background())
	return c, nil
}

// Join returns at once, and keeps trying to reach Temporal.
func (c *Cluster) Join() error {
	defaults, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	if err != nil {
		return err
	}
	go c.watchTemporal()
	c.sharing.Go(c.sweep)

	// The workflows are a few steps long, and a cached one would wait for a runner that may be frozen.
	worker.SetStickyWorkflowCacheSize(0)
	// The fewer polls are open, the fewer tasks a frozen runner swallows. Where Temporal allows
	// eager activities, a take-up goes straight to the runner that asked for it.
	c.sharing.Go(func() {
		c.serve(c.leaving, runQueue, worker.Options{MaxConcurrentActivityTaskPollers: 1}, func(w worker.Worker) {
			w.RegisterWorkflowWithOptions(c.placeWorkflow, workflow.RegisterOptions{Name: placeName})
			w.RegisterWorkflowWithOptions(guardWorkflow, workflow.RegisterOptions{Name: guardName})
			w.RegisterWorkflowWithOptions(agentWorkflow, workflow.RegisterOptions{Name: agentName})
			w.RegisterActivityWithOptions(c.takeUp, activity.RegisterOptions{Name: takeUpName})
		})
	})
	c.sharing.Go(func() {
		options := worker.Options{DisableWorkflowWorker: true, Tuner: agentTuner{defaults, c.slots}}
		c.serve(c.leaving, agentQueue, options, func(w worker.Worker) {
			w.RegisterActivityWithOptions(c.work, activity.RegisterOptions{Name: agentName})
		})
	})
	c.holding.Go(func() {
		options := worker.Options{DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: maxRuns}
		c.serve(c.left, ownQueue(c.ID), options, func(w worker.Worker) {
			w.RegisterActivityWithOptions(c.hold, activity.RegisterOptions{Name: holdName})
		})
	})
	return nil
}

// HasRoom reports whether one more agent could start here at once.
func (c *Cluster) HasRoom() bool { return c.slots.hasRoom() }

// Sample reports this runner's load, and whether it reaches Temporal.
func (c *Cluster) Sample(gauges telemetry.Gauges) {
	c.slots.sample(gauges)
	connected := 0
	if c.Connected() {
		connected = 1
	}
	gauges.Add("skein_temporal_up", connected)
}

// serve polls a task queue until ctx ends, and then waits for its activities.
func (c *Cluster) serve(ctx context.Context, queue string, options worker.Options, register func(worker.Worker)) {
	options.MaxHeartbeatThrottleInterval, options.WorkerStopTimeout = pulse, DrainTime
	for complained := false; c.awaitTemporal(ctx); complained = true {
		failed, fail := context.WithCancelCause(ctx)
		options.OnFatalError = fail
		w := worker.New(c.client, queue, options)
		register(w)
		if err := w.Start(); err != nil {
			fail(err)
		} else {
			<-failed.Done()
			w.Stop()
		}
		if ctx.Err() == nil && !complained && queue == runQueue {
			c.Log.Warn("cannot work with Temporal; trying on", zap.String("address", c.Temporal.Address), zap.Error(context.Cause(failed)))
		}
		wait(ctx, reconnect)
	}
}

// Leave takes no more work, and lets this runner's share of the agents finish their turn.
func (c *Cluster) Leave() {
	c.leave()
	awaitWorkers(&c.sharing, DrainTime)
}

// awaitWorkers has a limit, because a worker that stops keeps trying to report to a Temporal that is away.
func awaitWorkers(workers *sync.WaitGroup, limit time.Duration) {
	stopping, stopped := context.WithCancel(context.Background())
	go func() { workers.Wait(); stopped() }()
	wait(stopping, limit)
}

// Close follows Leave, once the runner holds no run.
func (c *Cluster) Close() {
	c.abandon()
	c.dismissGuests()
	awaitWorkers(&c.holding, heartbeatTimeout) // Temporal then hears at once that the runs are free
	c.client.Close()
}

// start begins a workflow once, however often it is called, and waits out Temporal's absence.
func (c *Cluster) start(ctx context.Context, id, name string, args ...any) (client.WorkflowRun, error) {
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: runQueue, WorkflowTaskTimeout: workflowTaskTimeout,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
	for c.awaitTemporal(ctx) {
		run, err := c.client.ExecuteWorkflow(ctx, options, name, args...)
		_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
		if final := err == nil || invalid || c.left.Err() != nil; final {
			return run, err
		}
		wait(ctx, reconnect)
	}
	return nil, ctx.Err()
}

// wait reports whether the time passed before ctx ended.
func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
