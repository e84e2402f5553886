package runs

import (
	"context"
	"errors"

	"go.uber.org/zap"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// ResumeAnswered lets a server's paused run go on, now that a checkpoint has been answered, if that was its last.
// It gives the run as it then is, and why it could not be resumed.
func (l *Launcher) ResumeAnswered(ctx context.Context, run *runnerv1.Run) (_ *runnerv1.Run, warning string) {
	if !l.server || len(run.GetRequests()) > 0 {
		return run, ""
	}
	// The answer is stored, so a caller who hangs up now must not leave the run paused.
	ctx = context.WithoutCancel(ctx)
	// A pause that has no cause is one that a person has just asked for.
	if run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSING && run.GetError() != "" {
		go l.resumeOncePaused(ctx, run)
	}
	if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_PAUSED {
		return run, ""
	}
	resumed, err := l.resumeUnchanged(ctx, run)
	if errors.Is(err, ErrLive) {
		// The attempt may have paused just after it took the answer, and not have let go of the run yet.
		go l.resumeOncePaused(ctx, run)
		return run, ""
	} else if err != nil {
		return run, "the answer is stored, but the run stays paused: " + messageOf(err)
	}
	return resumed, ""
}

// resumeOncePaused is for an answer that came while other agents were still finishing their turn.
func (l *Launcher) resumeOncePaused(ctx context.Context, pausing *runnerv1.Run) {
	if h := l.held.get(pausing.GetId()); h != nil {
		<-h.released
	}
	run, err := l.locator.stopped(ctx, pausing.GetId())
	if err != nil || run.GetAttempt() != pausing.GetAttempt() {
		return // someone else has resumed it, or removed it
	}
	if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_PAUSED || len(run.GetRequests()) > 0 {
		return
	}
	if _, err := l.resumeUnchanged(ctx, run); err != nil && !errors.Is(err, ErrLive) {
		logFor(l.log, run).Warn("an answered run was not resumed", zap.String("cause", messageOf(err)))
	}
}

func (l *Launcher) resumeUnchanged(ctx context.Context, run *runnerv1.Run) (*runnerv1.Run, error) {
	return l.Resume(ctx, &runnerv1.ResumeRunRequest{Id: run.GetId(), Unchanged: true})
}
