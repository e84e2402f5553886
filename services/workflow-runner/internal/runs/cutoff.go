package runs

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// inferEnding shows a run whose process died, or could not store its ending. It changes nothing in the store.
func inferEnding(run, unstored *runnerv1.Run, lastSeen time.Time) {
	run.EndTime = timestamppb.New(lastSeen)
	run.Status, run.Error = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "its process died"
	if unstored.GetAttempt() == run.GetAttempt() {
		// The stored counts trail the work by a moment, and this process knows how it ended.
		ended := proto.CloneOf(unstored)
		run.Status, run.Error = ended.GetStatus(), ended.GetError()
		run.Agents, run.Usage, run.Phases = ended.GetAgents(), ended.GetUsage(), ended.GetPhases()
	}
	run.Cursor++
	// An approval is for an agent that is gone. A checkpoint can still be answered.
	run.Requests = slices.DeleteFunc(run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil })
	all := []*runnerv1.AgentCounts{run.GetAgents()}
	for _, phase := range run.GetPhases() {
		all = append(all, phase.GetAgents())
	}
	for _, counts := range all {
		counts.Cancelled, counts.Running, counts.Queued = counts.GetCancelled()+counts.GetRunning()+counts.GetQueued(), 0, 0
	}
}

// cancelOpenCalls marks the unfinished calls of a run that was cut off as cancelled, and returns them.
func cancelOpenCalls(calls []*runnerv1.Call) (open []*runnerv1.Call) {
	for _, call := range calls {
		if call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_QUEUED || call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_RUNNING {
			call.Status, call.Activity, call.Waiting = runnerv1.CallStatus_CALL_STATUS_CANCELLED, "", false
			call.EndTime = cmp.Or(call.GetActivityTime(), call.GetStartTime(), call.GetQueueTime())
			open = append(open, call)
		}
	}
	return open
}
