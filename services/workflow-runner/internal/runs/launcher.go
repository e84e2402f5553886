package runs

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// watcherGrace is how long the agents of a run in its starter's own process wait
// for the starter to watch it, by when it has shown the run's id.
const watcherGrace = 250 * time.Millisecond

// Launcher starts attempts. Each of its methods returns the run as the attempt began.
type Launcher struct {
	store     *journal.Store
	held      *holdings
	locator   *Locator
	preparer  *Preparer
	placement Placement
	feed      *Feed
	server    bool
	log       *zap.Logger
}

// Start starts a new run, here or on another runner.
func (l *Launcher) Start(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.Run, error) {
	if req.GetIdempotencyKey() != "" {
		return l.startOnce(ctx, req)
	}
	id, started, err := l.placement.place(ctx, req)
	if started != nil || err != nil {
		return started, err
	}
	p, err := l.preparer.start(ctx, id, req, false)
	if err != nil {
		return nil, err
	}
	return l.launchNew(ctx, p)
}

// Rerun starts a run over, under a new id.
func (l *Launcher) Rerun(ctx context.Context, req *runnerv1.RerunRunRequest) (*runnerv1.Run, error) {
	old, err := l.locator.stopped(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	p, err := l.preparer.rerun(ctx, old, req)
	if err != nil {
		return nil, err
	}
	return l.launchNew(ctx, p)
}

// Resume begins a new attempt of a run that is not live.
func (l *Launcher) Resume(ctx context.Context, req *runnerv1.ResumeRunRequest) (*runnerv1.Run, error) {
	return l.resume(ctx, req, runnerv1.StartMode_START_MODE_RESUME, ownership.Holder{})
}

// Retry is Resume for a run that has something to try again.
func (l *Launcher) Retry(ctx context.Context, req *runnerv1.ResumeRunRequest) (*runnerv1.Run, error) {
	return l.resume(ctx, req, runnerv1.StartMode_START_MODE_RETRY, ownership.Holder{})
}

func (l *Launcher) resume(
	ctx context.Context, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode, unresponsive ownership.Holder,
) (*runnerv1.Run, error) {
	h, at, err := l.locator.acquire(ctx, req.GetId(), unresponsive)
	if err != nil {
		return nil, err
	}
	var p *preparation
	if err = checkStartMode(mode, at); err == nil {
		p, err = l.preparer.resume(ctx, at.Run, req, mode, false)
	}
	if err == nil {
		l.warnOfDamage(ctx, p)
	}
	if err == nil && len(p.outsideChanges) > 0 {
		p.Script.Close()
		err = errOutsideChanges(p.outsideChanges, p.appliedNote)
	}
	if err != nil {
		l.held.release(h)
		return nil, err
	}
	return l.launch(ctx, h, p)
}

// warnOfDamage names the damaged rows that the resume has not needed so far. Reading one that it does need is an error.
func (l *Launcher) warnOfDamage(ctx context.Context, p *preparation) {
	const named = 10
	damage, _ := l.store.Checker.CheckRun(ctx, p.Run.GetId()) // a store that cannot be read fails the attempt soon enough
	for _, row := range damage[:min(len(damage), named)] {
		p.notice(true, "%v", row)
	}
}

func checkStartMode(mode runnerv1.StartMode, at location) error {
	flawless := at.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED && at.Run.GetFailureCount() == 0
	switch {
	case at.Damage != nil:
		return at.Damage
	case mode == runnerv1.StartMode_START_MODE_RECOVERY && !at.Recover:
		return errEnded
	case mode == runnerv1.StartMode_START_MODE_RETRY && flawless:
		return Refused.errorf("run %s completed with no failure, so there is nothing to retry; rerun starts it over", at.Run.GetId())
	}
	return nil
}

func (l *Launcher) launchNew(ctx context.Context, p *preparation) (*runnerv1.Run, error) {
	h, err := l.held.add(ctx, p.Run.GetId())
	if err != nil {
		p.Script.Close()
		return nil, err
	}
	return l.launch(ctx, h, p)
}

// launch stores a prepared attempt and runs it, or else releases the run.
func (l *Launcher) launch(ctx context.Context, h *holding, p *preparation) (*runnerv1.Run, error) {
	l.placement.admit(ctx, h, &p.Setup)
	if p.Definition.GetPath() == "" && p.NewDefinition {
		p.storeInline(ctx)
	}
	p.Journal = l.store.Begin(journal.Attempt{Lease: h.lease, Number: p.Run.GetAttempt(), Recover: l.server})
	p.Journal.OnSummary = l.feed.changed
	p.Held = !l.server && p.Run.GetOrigin().GetSessionId() == ""
	p.Audit = startEntry(ctx, p)
	var ended func(*runnerv1.Run)
	p.Context, ended = observe(ctx, l.log, p.Run)

	attempt, err := engine.Start(p.Setup)
	if err != nil {
		ended(&runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_FAILED})
		l.held.release(h)
		return nil, err
	}
	if p.Held {
		time.AfterFunc(watcherGrace, attempt.Release)
	}
	home := p.Home
	l.held.run(h, attempt, func(ending *runnerv1.Run) {
		if ended(ending); !ending.IsSuspended() {
			tidyCheckout(context.Background(), home, ending)
		}
	})
	l.placement.supervise(h)
	return attempt.Opening(), nil
}
