// Package runstate tells how a run stands, and follows it until it stops.
package runstate

import runnerv1 "github.com/skein/skein/proto/skein/runner/v1"

// Live reports whether a process works on the run.
func Live(run *runnerv1.Run) bool {
	return run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_RUNNING || run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSING
}

// Resting reports whether the run has stopped short of an ending of its own.
func Resting(run *runnerv1.Run) bool {
	return run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED || run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
}
