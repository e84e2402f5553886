package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/ownership"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
)

// placementDelay is how long an agent waits for a slot on its owner before it is offered to the other runners too.
// A placement takes longer than this, so brief agents are done sooner without one.
const placementDelay = 20 * time.Millisecond

// Worker has each agent of an attempt run on this runner if it has room, and otherwise on the first runner that has.
func (c *Cluster) Worker(lease ownership.Holder) engine.Worker {
	released := c.Runs.Holding(lease.ID)
	return func(scope engine.Scope) agent.Executor {
		go func() {
			<-released
			c.offers.forget(attemptID{scope.RunID, scope.Attempt})
		}()
		return &dispatcher{cluster: c, scope: scope, lease: lease}
	}
}

type dispatcher struct {
	cluster *Cluster
	scope   engine.Scope
	lease   ownership.Holder
}

// Prepare checks the options here. Another runner that gets the task has the same settings, and prepares it again.
func (d *dispatcher) Prepare(ctx context.Context, options *scriptv1.Agent) (*agent.Prepared, []string, error) {
	prepared, warnings, err := d.scope.Local.Prepare(ctx, options)
	if err != nil {
		return nil, warnings, err
	}
	runLocally := prepared.Run
	prepared.Run = func(ctx context.Context, task agent.Task, host agent.Host, halt <-chan struct{}) (agent.Outcome, error) {
		t := &ticket{scope: d.scope, task: task, host: host.(engine.Host), halt: halt}
		release := d.cluster.slots.tryOwn()
		if release == nil {
			var outcome agent.Outcome
			var err error
			if release, outcome, err = d.cluster.place(ctx, t); release == nil {
				return outcome, err
			}
		}
		defer release()
		return runLocally(ctx, t.task, localHost{t.host, d.cluster.Runs, d.lease}, halt)
	}
	return prepared, warnings, nil
}

// localHost is the host of an agent on its run's owner, which may be frozen and replaced like any other runner.
type localHost struct {
	engine.Host
	runs  Runs
	lease ownership.Holder
}

func (h localHost) Commit(ctx context.Context, sync bool) error {
	return commitPromptly(ctx, h.runs, h.lease, sync, h.Host.Commit)
}

// place offers an agent to the other runners, and serves each that comes for it until one is done.
// If a slot here comes free while the agent has no runner, place gives that slot's release and no outcome.
func (c *Cluster) place(ctx context.Context, t *ticket) (release func(), _ agent.Outcome, _ error) {
	t.arrivals, t.over = make(chan *arrival), make(chan struct{})
	id := c.offers.open(t, agentID{attemptID{t.scope.RunID, t.scope.Attempt}, t.task.Call.GetId()})
	defer func() { c.offers.close(id, release != nil) }()

	offering, stopOffering := context.WithCancel(ctx)
	defer stopOffering()
	refused := make(chan error, 1)
	go func() {
		if err := c.offer(offering, id); offering.Err() == nil {
			refused <- fmt.Errorf("hand the agent to Temporal: %w", err)
		}
	}()

	for worker := (*arrival)(nil); ; {
		if worker == nil {
			var err error
			if worker, release, err = c.awaitRunner(ctx, t, refused); worker == nil {
				return release, agent.Outcome{}, err
			}
		}
		done, successor := t.serve(ctx, worker)
		// A worker that was lost has no request in flight any more, and no write.
		t.spent(nil)
		t.host.EndWrite()
		if done == nil || done.GetStop().GetHalted() {
			worker.dismissed <- errReplaced
			worker = successor
			continue
		}
		if worker.dismissed <- nil; successor != nil {
			successor.dismissed <- errNoWork
		}
		return nil, agent.Outcome{
			Text: done.GetText(), JSON: done.GetJson(), Repaired: done.GetRepaired(), Doubt: done.GetDoubt(),
			Failure: done.GetFailure(), AtEndpoint: done.GetAtEndpoint(), Warnings: done.GetWarnings(),
		}, errorOf(done.GetStop())
	}
}

// offer keeps an agent's workflow in Temporal, until ctx ends or Temporal refuses it.
func (c *Cluster) offer(ctx context.Context, id agentID) error {
	for delay := placementDelay; wait(ctx, delay); delay = reminder {
		if _, err := c.start(ctx, fmt.Sprintf("%s/%d/%d", id.Run, id.Attempt, id.Call), agentName, id); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// awaitRunner gives whichever comes first: a worker that Temporal has sent, or a slot on this runner.
func (c *Cluster) awaitRunner(ctx context.Context, t *ticket, refused <-chan error) (worker *arrival, release func(), err error) {
	t.host.Observe(agent.Activity{Text: "waiting for a runner", Waiting: true})
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	select {
	case worker = <-t.arrivals:
	case release = <-c.slots.awaitOwn(waiting):
	case err = <-refused:
	case <-t.halt:
		err = agent.ErrHalted
	case <-ctx.Done():
		err = ctx.Err()
	}
	return worker, release, err
}
