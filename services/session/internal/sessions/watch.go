package sessions

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/eventlog"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/transcript"
)

// EventsPerPage is how many events are read from the store at once, unless a caller says otherwise.
const EventsPerPage = 1000

// otherOwnerDelay is how often a watcher reads the store while this process does not own the session.
// Only an owner can announce a change.
const otherOwnerDelay = time.Second

// watcher is one client that follows a transcript.
type watcher struct {
	manager   *Manager
	box       *eventlog.Mailbox[*sessionv1.Task]
	send      func(*sessionv1.WatchEventsResponse) error
	query     transcript.Query
	withTasks bool
	// replayed is set once the client has been told that it has caught up.
	replayed bool
}

// Watch sends the events after a cursor, then ReplayComplete, then events as they happen, until the session is closed.
// If another replica has or takes the session, the watch goes on there through the router.
func (m *Manager) Watch(
	ctx context.Context, router *ownership.Router, r *sessionv1.WatchEventsRequest, send func(*sessionv1.WatchEventsResponse) error,
) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	box, stop := m.transcripts.Subscribe(r.SessionId)
	defer stop()
	view, err := m.View(ctx, r.SessionId)
	if err != nil {
		return err
	}
	w := &watcher{
		manager: m, box: box, send: send, withTasks: r.WithTasks && view.ParentID == "",
		query: transcript.Query{ID: view.ID, Cursor: r.After, Limit: EventsPerPage, PlanOnly: r.PlanOnly},
	}
	if r.FromNow {
		w.query.Cursor = view.Head(0).Last()
	} else if !view.reaches(r.After) {
		return fault.Invalid("the cursor %d lies beyond the end of the session", r.After)
	}
	if w.withTasks && !r.PlanOnly {
		if err := runs.Watch(ctx, m.Runner, view.Record, func(task *sessionv1.Task) { box.Put(task.Id, task) }, fail); err != nil {
			return err
		}
	}

	for {
		if owner, err := m.Directory.Replica(ctx, view.ID); err != nil {
			return err
		} else if owner != "" {
			return router.Call(ctx, ownership.Route{Address: owner}, func(ctx context.Context, conn *grpc.ClientConn) error {
				return w.relay(ctx, conn, r.FromNow && !w.replayed)
			})
		}
		if err := w.catchUp(ctx, view); err != nil || view.endsAt(w.query.Cursor) {
			return err
		}
		if view, err = w.awaitChange(ctx, view); err != nil {
			return err
		}
	}
}

func (w *watcher) awaitChange(ctx context.Context, view View) (View, error) {
	var poll <-chan time.Time
	if !view.local() {
		poll = time.After(otherOwnerDelay)
	}
	select {
	case <-w.box.Ready:
	case <-poll:
	case <-ctx.Done():
		return view, context.Cause(ctx)
	case <-w.manager.running.Done():
		return view, fault.ErrStopping
	}
	return w.manager.View(ctx, view.ID)
}

// catchUp sends all that is new.
func (w *watcher) catchUp(ctx context.Context, view View) error {
	from := w.query.Cursor
	for more := true; more; {
		page, err := transcript.After(ctx, w.manager.Store, view.Head(w.query.Cursor), w.query)
		if err != nil {
			return err
		}
		if err := w.sendAny(page.Events); err != nil {
			return err
		}
		w.query.Cursor, more = page.Next, page.More
	}

	var news []*sessionv1.Event
	if tasks := w.box.Take(); w.withTasks {
		// The mailbox hears only of agents that change in this process.
		changedElsewhere := !view.local() && (view.Busy || w.query.Cursor != from)
		if !w.replayed || changedElsewhere {
			agents, err := view.Agents(ctx)
			if err != nil {
				return err
			}
			tasks = append(tasks, agents...)
		}
		for _, task := range tasks {
			news = append(news, w.unstored(sessionevent.TaskChanged{Task: task}))
		}
	}
	if !w.replayed {
		w.replayed, news = true, append(news, w.unstored(sessionevent.ReplayComplete{}))
	}
	return w.sendAny(news)
}

// unstored makes an event that is not in the transcript, and so has no id.
func (w *watcher) unstored(p sessionevent.Payload) *sessionv1.Event {
	e := sessionevent.New(p)
	e.V, e.At, e.Data.SessionId = 1, sessionevent.Now(), w.query.ID
	return e
}

func (w *watcher) sendAny(events []*sessionv1.Event) error {
	if len(events) == 0 {
		return nil
	}
	return w.send(&sessionv1.WatchEventsResponse{Events: events})
}

// relay goes on from the watcher's cursor with the owner's stream, which has the text that is not stored yet.
func (w *watcher) relay(ctx context.Context, owner *grpc.ClientConn, fromNow bool) error {
	stream, err := sessionv1.NewSessionServiceClient(owner).WatchEvents(ctx, &sessionv1.WatchEventsRequest{
		SessionId: w.query.ID, After: w.query.Cursor, FromNow: fromNow, PlanOnly: w.query.PlanOnly, WithTasks: w.withTasks,
	})
	if err != nil {
		return err
	}
	repeated := func(e *sessionv1.Event) bool {
		return w.replayed && sessionevent.KindOf(e) == sessionevent.KindReplayComplete
	}
	return ownership.Relay(stream, func(batch *sessionv1.WatchEventsResponse) error {
		return w.sendAny(slices.DeleteFunc(batch.Events, repeated))
	})
}
