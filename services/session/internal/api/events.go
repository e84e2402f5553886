package api

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/conversation"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/transcript"
)

// otherOwnerDelay is how often a watcher reads the store while this process does not own the session. Only an owner can announce a change.
const otherOwnerDelay = time.Second

const replayComplete = "replay_complete"

func eventPageSize(requested int32) int { return pageSize(requested, 1000, 10_000) }

func (s *Server) GetTranscript(ctx context.Context, r *sessionv1.GetTranscriptRequest) (*sessionv1.GetTranscriptResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	read := transcript.After
	if r.Backward {
		read = transcript.Before
	}
	page, err := read(ctx, s.sessions.Store, view.Head(r.Cursor), transcript.Query{ID: view.ID, Cursor: r.Cursor, Limit: eventPageSize(r.Limit), PlanOnly: r.PlanOnly})
	return &sessionv1.GetTranscriptResponse{Events: page.Events, NextCursor: page.Next, HasMore: page.More}, err
}

func (s *Server) WatchEvents(r *sessionv1.WatchEventsRequest, stream grpc.ServerStreamingServer[sessionv1.WatchEventsResponse]) error {
	ctx, fail := context.WithCancelCause(stream.Context())
	defer fail(nil)
	box, stop := s.sessions.Transcripts.Subscribe(r.SessionId)
	defer stop()
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return err
	}
	w := &watch{Server: s, box: box, stream: stream, withTasks: r.WithTasks && view.ParentID == "",
		query: transcript.Query{ID: view.ID, Cursor: r.After, Limit: eventPageSize(0), PlanOnly: r.PlanOnly}}
	if r.FromNow {
		w.query.Cursor = view.Head(0).Last()
	} else if !view.Reaches(r.After) {
		return fault.Invalid("the cursor %d lies beyond the end of the session", r.After)
	}
	if w.withTasks && !r.PlanOnly {
		if err := w.relayRuns(ctx, view, fail); err != nil {
			return err
		}
	}

	for {
		if owner, err := s.dialOwner(ctx, view.ID); err != nil {
			return err
		} else if owner != nil {
			return w.relay(ctx, owner, r.FromNow && !w.replayed)
		}
		ended, err := w.catchUp(ctx, view)
		if ended || err != nil {
			return err
		}
		var again <-chan time.Time
		if !view.Local() {
			again = time.After(otherOwnerDelay)
		}
		select {
		case <-box.Ready:
		case <-again:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.sessions.Stopped():
			return conversation.ErrStopping
		}
		if view, err = s.sessions.View(ctx, r.SessionId); err != nil {
			return err
		}
	}
}

// watch is one call of WatchEvents.
type watch struct {
	*Server
	box       *transcript.Mailbox[*sessionv1.Task]
	stream    grpc.ServerStreamingServer[sessionv1.WatchEventsResponse]
	query     transcript.Query
	withTasks bool
	replayed  bool
}

// catchUp sends all that is new, and reports whether the session has ended.
func (w *watch) catchUp(ctx context.Context, view conversation.View) (ended bool, err error) {
	from := w.query.Cursor
	for more := true; more; {
		page, err := transcript.After(ctx, w.sessions.Store, view.Head(w.query.Cursor), w.query)
		if err != nil {
			return false, err
		}
		if err := w.send(page.Events); err != nil {
			return false, err
		}
		w.query.Cursor, more = page.Next, page.More
	}

	var news []*sessionv1.Event
	if tasks := w.box.Take(); w.withTasks {
		if !w.replayed || !view.Local() && (view.Busy || w.query.Cursor != from) {
			agents, err := view.Agents(ctx)
			if err != nil {
				return false, err
			}
			tasks = append(tasks, agents...)
		}
		for _, task := range tasks {
			news = append(news, w.unstored("task_changed", task))
		}
	}
	if !w.replayed {
		w.replayed, news = true, append(news, w.unstored(replayComplete, nil))
	}
	return view.EndsAt(w.query.Cursor), w.send(news)
}

func (w *watch) unstored(kind string, task *sessionv1.Task) *sessionv1.Event {
	return &sessionv1.Event{V: 1, Type: kind, At: conversation.Now(), Data: &sessionv1.EventData{SessionId: w.query.ID, Task: task}}
}

func (w *watch) send(events []*sessionv1.Event) error {
	if len(events) == 0 {
		return nil
	}
	return w.stream.Send(&sessionv1.WatchEventsResponse{Events: events})
}

// relayRuns puts the session's runs in the mailbox, now and as they change.
func (w *watch) relayRuns(ctx context.Context, view conversation.View, fail func(error)) error {
	changes, err := w.sessions.Runner.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: view.Workspace, SessionId: view.ID})
	if err != nil {
		return err
	}
	// The first message shows that the watch has begun, so the list leaves no gap.
	if _, err := changes.Recv(); err != nil {
		return err
	}
	runs, err := view.OwnRuns(ctx)
	put := func(runs []*runnerv1.Run) {
		for _, run := range runs {
			w.box.Put(run.Id, conversation.RunTask(run))
		}
	}
	put(runs)
	go func() {
		for {
			changed, err := changes.Recv()
			if err != nil {
				fail(status.Errorf(codes.Unavailable, "the session's runs can no longer be watched: %s", status.Convert(err).Message()))
				return
			}
			put(changed.Runs)
		}
	}()
	return err
}

func (s *Server) WatchSessions(r *sessionv1.WatchSessionsRequest, stream grpc.ServerStreamingServer[sessionv1.WatchSessionsResponse]) error {
	box, stop := s.sessions.Summaries.Subscribe("")
	defer stop()
	workspace := workspaceFilter(r.Cwd)
	for first := true; ; first = false {
		news := &sessionv1.WatchSessionsResponse{}
		for _, change := range box.Take() {
			switch {
			case workspace != "" && change.Summary.WorkspaceCwd != workspace:
			case change.Deleted:
				news.DeletedIds = append(news.DeletedIds, change.Summary.SessionId)
			default:
				news.Sessions = append(news.Sessions, change.Summary)
			}
		}
		if first || len(news.Sessions)+len(news.DeletedIds) > 0 {
			if err := stream.Send(news); err != nil {
				return err
			}
		}
		select {
		case <-box.Ready:
		case <-stream.Context().Done():
			return stream.Context().Err()
		case <-s.sessions.Stopped():
			return conversation.ErrStopping
		}
	}
}
