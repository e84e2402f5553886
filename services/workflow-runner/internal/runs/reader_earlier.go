package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// earlierAttempt reports whether a request is for an attempt before the latest.
func earlierAttempt(run *runnerv1.Run, attempt int32) (bool, error) {
	if attempt < 0 || attempt > run.GetAttempt() {
		return false, Invalid.errorf("run %s has no attempt %d; its latest is %d", run.GetId(), attempt, run.GetAttempt())
	}
	return attempt != 0 && attempt < run.GetAttempt(), nil
}

// earlierView gives the calls and logs of an attempt before the latest.
func (r *Reader) earlierView(ctx context.Context, id string, attempt int32) (*runnerv1.GetRunViewResponse, error) {
	view, err := r.store.Events.EarlierView(ctx, id, attempt)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunViewResponse{Run: view.Run, Calls: view.Calls(), Logs: view.Logs, Cursor: view.Cursor}
	if view.Run.IsLive() { // its process died
		view.Run.Status = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
		cancelOpenCalls(response.GetCalls())
	}
	return response, nil
}

// findCall gives a call of any attempt, with the value that it had then.
func (r *Reader) findCall(ctx context.Context, at location, id uint32, attempt int32) (call *runnerv1.Call, value string, err error) {
	runID := at.Run.GetId()
	earlier, err := earlierAttempt(at.Run, attempt)
	if err != nil {
		return nil, "", err
	}
	if earlier {
		call, err = r.earlierCall(ctx, runID, id, attempt)
	} else if call, err = r.store.Events.Call(ctx, at.Run, id); err == nil && at.cutOff {
		cancelOpenCalls([]*runnerv1.Call{call})
	}
	if err != nil || !hasResult(call) {
		return call, "", err
	}
	value, err = r.store.History.ValueBefore(ctx, runID, call.GetRecord(), journal.AttemptStart(cmp.Or(attempt, at.Run.GetAttempt())+1))
	return call, value, err
}

func (r *Reader) earlierCall(ctx context.Context, runID string, id uint32, attempt int32) (*runnerv1.Call, error) {
	view, err := r.earlierView(ctx, runID, attempt)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(view.GetCalls(), func(call *runnerv1.Call) bool { return call.GetId() == id })
	if i < 0 {
		return nil, fmt.Errorf("%w: %d in attempt %d of %s", journal.ErrCallNotFound, id, attempt, runID)
	}
	return view.GetCalls()[i], nil
}

// addBackground adds a call's system message, and the answer that it replaced.
func (r *Reader) addBackground(ctx context.Context, runID string, full *runnerv1.GetCallResponse) error {
	if full.GetCall().GetRecord() == 0 {
		return nil
	}
	record, err := r.store.History.Record(ctx, runID, full.GetCall().GetRecord())
	if err != nil {
		return err
	}
	if full.System, err = r.store.History.SystemMessage(ctx, runID, record.GetSystem()); err != nil {
		return err
	}
	full.PreviousResultJson, err = r.store.History.PreviousValue(ctx, runID, record)
	return err
}
