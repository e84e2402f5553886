package engine

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// abandonOpen shows what never settled as cancelled. Their records stay open for a resume.
// If the script has returned, what it did not wait for is work left undone, unless it lost a race. It needs mu.
func (t *callTable) abandonOpen(e *ending) {
	var unawaited []uint32
	if e.status == statusCompleted {
		unawaited = e.outcome.GetUnawaited()
	}
	for _, id := range unawaited {
		t.listUnawaited(id)
	}
	losers := 0
	for _, c := range t.sorted() {
		if c.view == nil {
			continue
		}
		if _, listed := slices.BinarySearch(unawaited, c.view.GetId()); !listed && e.status == statusCompleted {
			losers++
		}
		c.view.EndTime = timestamppb.Now()
		t.tally.show(c.view, callCancelled)
	}
	clear(t.open)
	if losers > 0 {
		t.tally.log(&runnerv1.LogLine{Text: fmt.Sprintf("%d of the script's calls lost a race, and were stopped.", losers), System: true})
	}
}

func (t *callTable) listUnawaited(id uint32) {
	const advice = "; forEach() and map() do not wait, but parallel() does"
	failure := &runnerv1.Failure{Kind: runnerv1.FailureKind_FAILURE_KIND_UNAWAITED, Call: id}
	label, ended := t.labels[id]
	switch c := t.open[id]; {
	case ended:
		failure.Label, failure.Error = label, "its script returned without awaiting it, so the result leaves it out"+advice
	case c != nil && c.view != nil:
		c.view.Error = "the script returned without awaiting it, so it was stopped" + advice
		failure.Label, failure.Error = c.view.GetLabel(), c.view.GetError()
	default:
		failure.Call, failure.Label = 0, "setTimeout()"
		failure.Error = "the script returned without awaiting it, so the calls after it were never made" + advice
	}
	t.tally.fail(failure)
}
