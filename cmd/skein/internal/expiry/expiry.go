// Package expiry finds and removes old runs and sessions, for `skein rm` and for a server's own clean-up.
package expiry

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/rpc"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Filter says which runs are old.
type Filter struct {
	// Workspace is empty for all.
	Workspace string
	Before    time.Time
	// Paused and Unapplied take in the runs that are otherwise spared.
	Paused, Unapplied bool
}

// Spared is an old run that someone may still want.
type Spared struct {
	ID string `json:"id"`
	// Reason is "paused" or "unapplied".
	Reason string `json:"reason"`
}

// OldRuns gives the runs that stopped before the filter's time.
func OldRuns(ctx context.Context, runner runnerv1.RunnerServiceClient, f Filter) (ids []string, spared []Spared, _ error) {
	for run, err := range rpc.Runs(ctx, runner, &runnerv1.ListRunsRequest{Workspace: f.Workspace, Before: timestamppb.New(f.Before)}) {
		if err != nil {
			return nil, nil, err
		}
		// An old run that was resumed lately is still in use.
		usedLately := !run.GetAttemptTime().AsTime().Before(f.Before) || !run.GetEndTime().AsTime().Before(f.Before)
		switch {
		case run.IsLive(), usedLately:
		case run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED && !f.Paused:
			spared = append(spared, Spared{run.GetId(), "paused"})
		case !f.Unapplied && mayHoldWork(runner.GetChanges(ctx, changesv1.Addressed(&changesv1.GetChangesRequest{}, run.GetId()))):
			spared = append(spared, Spared{run.GetId(), "unapplied"})
		default:
			ids = append(ids, run.GetId())
		}
	}
	return ids, spared, nil
}

// mayHoldWork reports whether a run or a session has changes that were neither applied nor discarded. In doubt, it has.
func mayHoldWork(reply *changesv1.GetChangesResponse, err error) bool {
	settled := []changesv1.ChangeState{
		changesv1.ChangeState_CHANGE_STATE_APPLIED, changesv1.ChangeState_CHANGE_STATE_DISCARDED, changesv1.ChangeState_CHANGE_STATE_LOST,
	}
	isWaiting := func(c *changesv1.Change) bool { return !slices.Contains(settled, c.GetState()) }
	return err != nil || slices.ContainsFunc(reply.GetChanges(), isWaiting)
}
