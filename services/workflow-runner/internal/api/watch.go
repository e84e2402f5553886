package api

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/skein/skein/pkg/sleep"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// watchPace is the least time between a watcher's reads, which makes a busy run cost it few.
const watchPace = 25 * time.Millisecond

// watcher follows one run through the journal, so a slow one holds up nothing and loses nothing.
type watcher struct {
	server *Server
	stream runnerv1.RunnerService_WatchRunServer
	id     string
	// after is the cursor of the last event sent, and summary that of the last summary.
	after, summary int64
}

// WatchRun sends the latest attempt's events until the run is not live.
func (s *Server) WatchRun(req *runnerv1.WatchRunRequest, stream runnerv1.RunnerService_WatchRunServer) error {
	ctx, w := stream.Context(), &watcher{server: s, stream: stream, id: req.GetId(), after: req.GetAfter(), summary: req.GetAfter()}
	for {
		at, err := s.locate(ctx, req.GetId())
		if err != nil {
			return toStatus(err)
		}
		w.after = max(w.after, journal.AttemptStart(at.Run.GetAttempt()))
		var over bool
		switch {
		case at.here != nil:
			over, err = w.follow(ctx, at.here)
		case at.owner != "":
			over, err = w.relay(ctx, at.Lease)
		case s.moving(at):
			over, err = !sleep.For(ctx, ownerRetry), ctx.Err()
		default:
			over, err = true, w.finish(ctx, at)
		}
		if over || err != nil {
			return err
		}
	}
}

// follow watches an attempt in this process. It is not over if the journal lacks the attempt's ending.
func (w *watcher) follow(ctx context.Context, h *holding) (over bool, err error) {
	h.attempt.Release()
	for {
		_, summary, changed := h.attempt.Journal().Committed()
		if w.server.handingOver(summary) {
			return true, errClosing
		}
		if !summary.IsLive() {
			// Waiting lets the watcher resume or remove the run as soon as it hears.
			if err := h.await(ctx); err != nil {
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

// finish sends what is left of a run that is at rest.
func (w *watcher) finish(ctx context.Context, at location) error {
	var abandoned []*runnerv1.Call
	if at.cutOff {
		view, err := w.server.store.View(ctx, at.Run)
		if err != nil {
			return err
		}
		abandoned = abandon(view.Calls())
	}
	return w.catchUp(ctx, at.Run, abandoned)
}

// catchUp sends the attempt's stored events, then calls, then the summary unless a newer one went out.
func (w *watcher) catchUp(ctx context.Context, summary *runnerv1.Run, calls []*runnerv1.Call) error {
	nextAttempt := journal.AttemptStart(summary.GetAttempt() + 1)
	for more := true; more; {
		events, hasMore, err := w.server.store.Events(ctx, w.id, w.after)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(events, func(e *runnerv1.RunEvent) bool { return e.GetCursor() > nextAttempt }); i >= 0 {
			events, hasMore = events[:i], false
		}
		// An ending goes out last and once, although answering a checkpoint stores another.
		events = slices.DeleteFunc(events, func(e *runnerv1.RunEvent) bool {
			if e.GetRun() == nil || e.GetRun().IsLive() {
				w.passed(e)
				return false
			}
			return true
		})
		if more = hasMore && len(events) > 0; !more {
			for _, call := range calls {
				events = append(events, &runnerv1.RunEvent{Cursor: w.after, Kind: &runnerv1.RunEvent_Call{Call: call}})
			}
			if summary.GetCursor() > w.summary || !summary.IsLive() {
				w.summary = summary.GetCursor()
				events = append(events, &runnerv1.RunEvent{Cursor: max(w.after, w.summary), Kind: &runnerv1.RunEvent_Run{Run: summary}})
			}
		}
		if len(events) > 0 {
			if err := w.stream.Send(&runnerv1.WatchRunResponse{Events: events}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watcher) passed(event *runnerv1.RunEvent) {
	w.after, w.summary = event.GetCursor(), max(w.summary, event.GetRun().GetCursor())
}

// relay passes on the owner's stream. It is not over if the owner goes away.
func (w *watcher) relay(ctx context.Context, lease journal.Lease) (over bool, err error) {
	var sendErr error
	err = w.server.callOwner(ctx, lease, func(ctx context.Context, owner runnerv1.RunnerServiceClient) error {
		stream, err := owner.WatchRun(ctx, &runnerv1.WatchRunRequest{Id: w.id, After: w.after})
		for err == nil && sendErr == nil {
			var batch *runnerv1.WatchRunResponse
			if batch, err = stream.Recv(); err == nil {
				for _, event := range batch.GetEvents() {
					w.passed(event)
					over = event.GetRun() != nil && !event.GetRun().IsLive()
				}
				sendErr = w.stream.Send(batch)
			}
		}
		return err
	})
	switch {
	case sendErr != nil, over, errors.Is(err, io.EOF):
		return true, sendErr
	case ownerGone(err) && sleep.For(ctx, ownerRetry):
		return false, nil
	}
	return true, err
}
