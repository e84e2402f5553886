package runs

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/telemetry"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// shutdownCause is what a run shows when its process was told to stop.
const shutdownCause = "Skein was stopped"

// Placement decides where runs and their agents execute, and who takes over when a runner stops.
type Placement interface {
	// Register adds the services that other runners call.
	Register(grpc.ServiceRegistrar)
	// MovesRuns reports whether another runner takes up a run that was cut off, without waiting for a restart.
	MovesRuns() bool
	// Warning says what does not work although runs do; empty if all is well.
	Warning() string

	// sample adds its own metrics.
	sample(telemetry.Gauges)
	// place gives the run if another runner has started it, or else the id under which this one should.
	place(context.Context, *runnerv1.StartRunRequest) (id string, started *runnerv1.Run, err error)
	// admit is called before an attempt starts, and may change where its agents run.
	admit(context.Context, *holding, *engine.Setup)
	// supervise is called once the attempt has started, and does not wait.
	supervise(*holding)
	// routeTo says how to call the holder of a lease.
	routeTo(ownership.Holder) ownership.Route
	// recover sees to it that a run goes on which this runner, as it starts, finds unfinished.
	recover(context.Context, journal.Stored) error
	// shutDown interrupts this runner's attempts and waits for them.
	shutDown()
}

// singleMachine runs everything in the process that was asked.
type singleMachine struct {
	recovery *Recovery
	held     *holdings
}

func (*singleMachine) Register(grpc.ServiceRegistrar) {}

func (*singleMachine) MovesRuns() bool { return false }

func (*singleMachine) Warning() string { return "" }

func (*singleMachine) sample(telemetry.Gauges) {}

func (*singleMachine) place(context.Context, *runnerv1.StartRunRequest) (string, *runnerv1.Run, error) {
	return newRunID(), nil, nil
}

func (*singleMachine) admit(context.Context, *holding, *engine.Setup) {}

func (*singleMachine) supervise(*holding) {}

func (*singleMachine) routeTo(holder ownership.Holder) ownership.Route {
	return holder.Route()
}

func (p *singleMachine) recover(ctx context.Context, stored journal.Stored) error {
	return p.recovery.resume(ctx, stored.Run.GetId(), ownership.Holder{})
}

func (p *singleMachine) shutDown() {
	p.held.close(func(h *holding) { h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, shutdownCause) })
}

func newRunID() string { return runID(rand.Text()) }

func runID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return "wf_" + hex.EncodeToString(sum[:6])
}
