package runs

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// watchPace is the least time between a watch's reads, which makes a busy run cost it few.
const watchPace = 25 * time.Millisecond

// Watcher follows runs through the journal, so a slow client holds up nothing and loses nothing.
type Watcher struct {
	store   *journal.Store
	held    *holdings
	locator *Locator
	peers   *ownership.Router
}

// watch is one client's place in one run.
type watch struct {
	*Watcher
	id   string
	send func(*runnerv1.WatchRunResponse) error
	// after is the cursor of the last event sent, and summary that of the last summary.
	after, summary int64
}

// Watch sends the latest attempt's events after a cursor, until the run is not live.
func (wr *Watcher) Watch(ctx context.Context, id string, after int64, send func(*runnerv1.WatchRunResponse) error) error {
	w := &watch{Watcher: wr, id: id, send: send, after: after, summary: after}
	for {
		at, err := w.locator.locate(ctx, id)
		if err != nil {
			return err
		}
		w.after = max(w.after, journal.AttemptStart(at.Run.GetAttempt()))
		var over bool
		switch {
		case at.here != nil:
			over, err = w.follow(ctx, at.here)
		case at.elsewhere:
			over, err = w.relay(ctx, w.locator.routeTo(at))
		case at.moving:
			err = ownership.Backoff(ctx)
		default:
			over, err = true, w.finish(ctx, at)
		}
		if over || err != nil {
			return err
		}
	}
}

// follow watches an attempt in this process. It is not over if the journal lacks the attempt's ending.
func (w *watch) follow(ctx context.Context, h *holding) (over bool, err error) {
	h.attempt.Release()
	for {
		_, summary, changed := h.attempt.Journal().Committed()
		if w.held.handingOver(summary) {
			return true, errClosing
		}
		if !summary.IsLive() {
			// Waiting lets the client resume or remove the run as soon as it hears.
			if err := h.awaitRelease(ctx); err != nil {
				return true, err
			}
			return true, w.catchUp(ctx, summary, nil)
		}
		if err := w.catchUp(ctx, summary, nil); err != nil {
			return true, err
		}
		select {
		case <-time.After(watchPace):
		case <-h.released:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return true, ctx.Err()
		case <-h.released:
			if h.attempt.Unstored() != nil {
				return false, nil
			}
		}
	}
}

// relay passes on the owner's stream. It is not over if the owner goes away.
func (w *watch) relay(ctx context.Context, route ownership.Route) (over bool, err error) {
	var sendErr error
	err = w.peers.Call(ctx, route, func(ctx context.Context, owner *grpc.ClientConn) error {
		stream, err := runnerv1.NewRunnerServiceClient(owner).WatchRun(ctx, &runnerv1.WatchRunRequest{Id: w.id, After: w.after})
		if err != nil {
			return err
		}
		return ownership.Relay(stream, func(batch *runnerv1.WatchRunResponse) error {
			for _, event := range batch.GetEvents() {
				w.advance(event)
				over = isEnding(event)
			}
			sendErr = w.send(batch)
			return sendErr
		})
	})
	switch {
	case err == nil, over, sendErr != nil:
		return true, sendErr
	case ownership.Gone(err):
		return false, ownership.Backoff(ctx)
	}
	return true, err
}

// finish sends what is left of a run that is at rest.
func (w *watch) finish(ctx context.Context, at location) error {
	var cancelled []*runnerv1.Call
	if at.cutOff {
		view, err := w.store.Events.View(ctx, at.Run)
		if err != nil {
			return err
		}
		cancelled = cancelOpenCalls(view.Calls())
	}
	return w.catchUp(ctx, at.Run, cancelled)
}

// catchUp sends the attempt's stored events, then calls, then the summary unless a newer one went out.
func (w *watch) catchUp(ctx context.Context, summary *runnerv1.Run, calls []*runnerv1.Call) error {
	nextAttempt := journal.AttemptStart(summary.GetAttempt() + 1)
	for more := true; more; {
		events, hasMore, err := w.store.Events.Page(ctx, w.id, w.after)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(events, func(e *runnerv1.RunEvent) bool { return e.GetCursor() > nextAttempt }); i >= 0 {
			events, hasMore = events[:i], false
		}
		// An ending goes out last and once, although answering a checkpoint stores another.
		events = slices.DeleteFunc(events, isEnding)
		for _, event := range events {
			w.advance(event)
		}
		if more = hasMore && len(events) > 0; !more {
			events = append(events, w.closingEvents(summary, calls)...)
		}
		if len(events) > 0 {
			if err := w.send(&runnerv1.WatchRunResponse{Events: events}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watch) closingEvents(summary *runnerv1.Run, calls []*runnerv1.Call) (events []*runnerv1.RunEvent) {
	for _, call := range calls {
		events = append(events, &runnerv1.RunEvent{Cursor: w.after, Kind: &runnerv1.RunEvent_Call{Call: call}})
	}
	if summary.GetCursor() > w.summary || !summary.IsLive() {
		w.summary = summary.GetCursor()
		events = append(events, &runnerv1.RunEvent{Cursor: max(w.after, w.summary), Kind: &runnerv1.RunEvent_Run{Run: summary}})
	}
	return events
}

func (w *watch) advance(event *runnerv1.RunEvent) {
	w.after, w.summary = event.GetCursor(), max(w.summary, event.GetRun().GetCursor())
}

func isEnding(event *runnerv1.RunEvent) bool {
	return event.GetRun() != nil && !event.GetRun().IsLive()
}
