package runs

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// observe logs, counts and traces an attempt. Its work belongs under the context, which never ends.
func observe(call context.Context, log *zap.Logger, run *runnerv1.Run) (_ context.Context, ended func(*runnerv1.Run)) {
	ctx, span := telemetry.StartRun(telemetry.Continue(context.Background(), call), run)
	log = logFor(log, run).WithLazy(zap.Int32("attempt", run.GetAttempt()), telemetry.TraceField(ctx))
	log.Info("run started", zap.String("name", run.GetName()), zap.String("mode", plaintext.EnumWord(run.GetStartMode())))
	began := time.Now()
	return ctx, func(run *runnerv1.Run) {
		span.End(run.GetStatus())
		// The run's error stays out: a script may have put a prompt or a result in it.
		log.Info("run ended", zap.String("status", plaintext.EnumWord(run.GetStatus())), zap.Duration("duration", time.Since(began)),
			zap.Int32("agents", run.GetAgents().GetDispatched()), zap.Int32("failures", run.GetFailureCount()),
			zap.Int64("tokens", model.TotalTokens(run.GetUsage())))
	}
}

func logFor(log *zap.Logger, run *runnerv1.Run) *zap.Logger {
	return log.WithLazy(zap.String("run", run.GetId()), telemetry.IDField("session", run.GetOrigin().GetSessionId()))
}

// sample counts the runs that this process owns, so the runners' figures add up.
func sample(live []*runnerv1.Run, gauges telemetry.Gauges) {
	var running, queued, approvals, checkpoints int
	for _, run := range live {
		running, queued = running+int(run.GetAgents().GetRunning()), queued+int(run.GetAgents().GetQueued())
		for _, request := range run.GetRequests() {
			if request.GetAction() != nil {
				approvals++
			} else {
				checkpoints++
			}
		}
	}
	gauges.Add("skein_runs_live", len(live))
	gauges.Add("skein_agents_running", running)
	gauges.Add("skein_agents_queued", queued)
	gauges.Add("skein_run_requests_pending", approvals, "kind", "approval")
	gauges.Add("skein_run_requests_pending", checkpoints, "kind", "checkpoint")
}
