package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Events reads what a run told its watchers: its status, its calls and its log.
type Events struct{ streams *streams }

// eventPageBytes, with one more event, keeps a page within 32 KiB: gRPC's next size of buffer is 1 MiB.
const eventPageBytes = 24 << 10

// Page returns a page of the events after a cursor, and whether more may follow.
func (e *Events) Page(ctx context.Context, runID string, after int64) (events []*runnerv1.RunEvent, more bool, err error) {
	q := query[*runnerv1.RunEvent]{runID: runID, stream: streamEvents, after: after, fetchBytes: eventPageBytes / 2}
	q.wanted = func(event *runnerv1.RunEvent) bool { return event.GetCursor() > after }
	size := 0
	err = scan(ctx, e.streams, q, func(event *runnerv1.RunEvent) error {
		events, size = append(events, event), size+proto.Size(event)
		if more = size >= eventPageBytes; more {
			return db.ErrEnough
		}
		return nil
	})
	return events, more, err
}

// Call returns the latest state of one call of the run's latest attempt.
func (e *Events) Call(ctx context.Context, run *runnerv1.Run, id uint32) (*runnerv1.Call, error) {
	found, err := latest(ctx, e.streams, query[*runnerv1.RunEvent]{
		runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt()), covering: int64(id),
		wanted: func(event *runnerv1.RunEvent) bool { return event.GetCall() != nil && event.GetCall().GetId() == id },
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%w: %d in %s", ErrCallNotFound, id, run.GetId())
	}
	return found.GetCall(), err
}

// View folds the events of the run's latest attempt.
func (e *Events) View(ctx context.Context, run *runnerv1.Run) (*View, error) {
	view := &View{}
	q := query[*runnerv1.RunEvent]{runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt())}
	return view, scan(ctx, e.streams, q, func(event *runnerv1.RunEvent) error {
		view.apply(event)
		return nil
	})
}

// EarlierView folds the events of one attempt.
func (e *Events) EarlierView(ctx context.Context, runID string, attempt int32) (*View, error) {
	view := &View{}
	q := query[*runnerv1.RunEvent]{runID: runID, stream: streamEvents, after: AttemptStart(attempt)}
	return view, scan(ctx, e.streams, q, func(event *runnerv1.RunEvent) error {
		if event.GetCursor() > AttemptStart(attempt+1) {
			return db.ErrEnough
		}
		view.apply(event)
		return nil
	})
}

// View is an attempt's events, folded.
type View struct {
	// Run is the last summary among the events, which progress alone does not add to.
	Run    *runnerv1.Run
	Logs   []*runnerv1.LogLine
	Cursor int64
	calls  map[uint32]*runnerv1.Call
}

func (v *View) apply(event *runnerv1.RunEvent) {
	if run := event.GetRun(); v.calls == nil || run.GetAttempt() > v.Run.GetAttempt() {
		*v = View{calls: map[uint32]*runnerv1.Call{}}
	}
	v.Cursor = event.GetCursor()
	switch kind := event.GetKind().(type) {
	case *runnerv1.RunEvent_Run:
		v.Run = kind.Run
	case *runnerv1.RunEvent_Call:
		v.calls[kind.Call.GetId()] = kind.Call
	case *runnerv1.RunEvent_Log:
		v.Logs = append(v.Logs, kind.Log)
	}
}

// Calls returns the calls in the order in which the script made them.
func (v *View) Calls() []*runnerv1.Call {
	return slices.SortedFunc(maps.Values(v.calls), func(a, b *runnerv1.Call) int { return cmp.Compare(a.GetId(), b.GetId()) })
}
