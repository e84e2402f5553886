package sessions

import (
	"cmp"
	"context"
	"errors"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/subagents"
	"github.com/skein/skein/services/session/internal/transcript"
)

// View reads a session or a subagent's transcript, whichever process owns it.
type View struct {
	store.Record
	manager *Manager
	// These are nil unless it is at work in this process. A subagent's transcript has only a log.
	session *Session
	log     *transcript.Log
}

// View reads a session without taking it, except to clear up after an owner that died at work.
func (m *Manager) View(ctx context.Context, id string) (View, error) {
	v, err := m.viewAsStored(ctx, id)
	mayBeAbandoned := !v.local() && !v.Closed && (v.Busy || v.ParentID != "")
	if err != nil || !mayBeAbandoned {
		return v, err
	}
	switch err := m.UseEvenIfClosed(ctx, cmp.Or(v.ParentID, id), func(*Session) error { return nil }); {
	case errors.Is(err, fault.InUse):
		return v, nil
	case err != nil:
		return View{}, err
	}
	return m.viewAsStored(ctx, id)
}

func (m *Manager) viewAsStored(ctx context.Context, id string) (v View, err error) {
	if s := m.slots.loaded(id); s != nil {
		return View{Record: s.State.Record(), manager: m, session: s, log: s.State.Log}, nil
	}
	v.manager = m
	if parentID, taskID, ok := subagents.SplitTranscriptID(id); ok {
		if parent := m.slots.loaded(parentID); parent != nil {
			v.log = parent.subagents.Log(taskID)
		}
	}
	v.Record, err = m.Store.Get(ctx, id)
	return v, err
}

// local reports whether this process announces the session's changes.
func (v View) local() bool { return v.log != nil }

// Head gives the end of the transcript for a reader at the cursor.
func (v View) Head(after uint32) transcript.Head {
	if v.log != nil {
		return v.log.Head(after)
	}
	return transcript.Head{Stored: v.LastEvent}
}

// reaches reports whether a watcher could have been given the cursor.
func (v View) reaches(cursor uint32) bool {
	last := v.LastEvent
	if v.log != nil {
		last = v.log.Last()
	}
	mayBeStreaming := v.Busy || v.ParentID != ""
	return cursor <= last || mayBeStreaming && cursor-last <= transcript.MaxUnstored
}

// endsAt reports whether the session is closed, with nothing after the cursor.
func (v View) endsAt(cursor uint32) bool {
	return v.Closed && (v.log == nil || v.log.Last() <= cursor)
}

// Status says what the session is doing and waiting for.
func (v View) Status(ctx context.Context) (*sessionv1.GetStatusResponse, error) {
	shown, err := v.manager.Settings.State(ctx, v.Record)
	if err != nil {
		return nil, err
	}
	now := &sessionv1.GetStatusResponse{
		V: 1, SessionId: v.ID, WorkspaceCwd: v.Workspace, DisplayName: v.Name,
		Closed: v.Closed, LastEventId: v.Head(0).Last(), State: shown,
		Owner: v.Owner(),
	}
	switch {
	case v.session != nil:
		activity := v.session.State.Activity()
		now.HasActivePrompt, now.HasBackgroundWork = activity.Turn, activity.Background()
		now.PendingInteractions = v.session.Inbox.Pending()
	case v.ParentID != "":
		now.HasActivePrompt = !v.Closed
	case v.Busy && !v.Closed:
		left, err := recorder.ReadUnfinished(ctx, v.manager.Store, v.Record)
		if err != nil {
			return nil, err
		}
		now.HasActivePrompt, now.HasBackgroundWork = left.InTurn(), !left.InTurn() || len(v.Runs) > 0
		now.PendingInteractions = left.Requests()
	}
	now.IsWaitingForPermission = len(now.PendingInteractions) > 0
	return now, nil
}
