package runs

import (
	"context"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// DryRun executes a script on made-up answers, and stores nothing.
func (l *Launcher) DryRun(ctx context.Context, req *runnerv1.DryRunRequest) (*runnerv1.DryRunResponse, error) {
	p, err := l.prepareDryRun(ctx, req)
	if err != nil {
		return nil, err
	}
	var view *journal.View
	p.Journal, view = journal.Scratch(p.Run.GetAttempt())
	attempt, err := engine.Start(p.Setup)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "") })()
	<-attempt.Done()
	dry := &runnerv1.DryRunResponse{
		Run: attempt.Summary(), Calls: view.Calls(), Logs: view.Logs, OutsideChanges: p.outsideChanges, ResultJson: attempt.ResultJSON(),
	}
	dry.Estimate, err = estimate(ctx, l.store, dry.GetRun(), dry.GetCalls())
	return dry, err
}

func (l *Launcher) prepareDryRun(ctx context.Context, req *runnerv1.DryRunRequest) (*preparation, error) {
	if req.GetStart() != nil {
		return l.preparer.start(ctx, newRunID(), req.GetStart(), true)
	}
	if req.GetResume() == nil {
		return nil, Invalid.errorf("give a start or a resume to try")
	}
	last, err := l.locator.stopped(ctx, req.GetResume().GetId())
	if err != nil {
		return nil, err
	}
	return l.preparer.resume(ctx, last, req.GetResume(), runnerv1.StartMode_START_MODE_RESUME, true)
}
