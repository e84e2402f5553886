package doctorcmd

import (
	"context"

	runner "github.com/skein/skein/services/workflow-runner"
)

// checkTemporal is relevant only on a runner of a cluster.
func checkTemporal(ctx context.Context) (_ check, relevant bool) {
	const name = "temporal"
	temporal := runner.TemporalFromEnv()
	if temporal.Address == "" {
		return check{}, false
	}
	if err := temporal.Check(ctx); err != nil {
		const fix = "Start Temporal, or check SKEIN_TEMPORAL_ADDRESS and SKEIN_TEMPORAL_NAMESPACE. Until then, runners share no work."
		return check{name, failed, temporal.Address + ": " + err.Error(), fix}, true
	}
	return check{Name: name, Status: passed, Detail: temporal.Address + " answers, and has the namespace"}, true
}
