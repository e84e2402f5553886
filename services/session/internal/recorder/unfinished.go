package recorder

import (
	"context"
	"slices"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/store"
)

// Unfinished is what a stored transcript has begun and not ended: because its owner is still at work, or died.
type Unfinished struct {
	queued, turns []string
	calls         []inTurn[sessionevent.CallStarted]
	requests      []inTurn[*sessionv1.Interaction]
}

type inTurn[T any] struct {
	promptID string
	value    T
}

// ReadUnfinished reads the transcript from where its session last became busy.
func ReadUnfinished(ctx context.Context, stored *store.Store, record store.Record) (*Unfinished, error) {
	u := &Unfinished{}
	return u, stored.EachEvent(ctx, record.ID, record.BusyFrom, u.add)
}

func (u *Unfinished) add(e *sessionv1.Event) {
	thisPrompt := func(id string) bool { return id == e.PromptId }
	switch p := sessionevent.Decode(e).(type) {
	case sessionevent.PromptQueued:
		u.queued = append(u.queued, e.PromptId)
	case sessionevent.TurnStarted:
		u.queued, u.turns = slices.DeleteFunc(u.queued, thisPrompt), append(u.turns, e.PromptId)
	case sessionevent.TurnEnded:
		u.queued, u.turns = slices.DeleteFunc(u.queued, thisPrompt), slices.DeleteFunc(u.turns, thisPrompt)
	case sessionevent.RequestOpened:
		u.requests = append(u.requests, inTurn[*sessionv1.Interaction]{e.PromptId, p.Request})
	case sessionevent.RequestResolved:
		u.requests = slices.DeleteFunc(u.requests, func(r inTurn[*sessionv1.Interaction]) bool { return r.value.RequestId == p.RequestID })
	case sessionevent.CallStarted:
		u.calls = append(u.calls, inTurn[sessionevent.CallStarted]{e.PromptId, p})
	case sessionevent.CallUpdated:
		if p.Ended() {
			u.calls = slices.DeleteFunc(u.calls, func(call inTurn[sessionevent.CallStarted]) bool { return call.value.ID == p.ID })
		}
	}
}

// InTurn reports whether a turn has begun and not ended.
func (u *Unfinished) InTurn() bool { return len(u.turns) > 0 }

// Requests gives the requests that have no answer.
func (u *Unfinished) Requests() (open []*sessionv1.Interaction) {
	for _, r := range u.requests {
		open = append(open, r.value)
	}
	return open
}

// Endings are the events that close all of it as interrupted.
func (u *Unfinished) Endings() (events []*sessionv1.Event) {
	cause := lifetime.ErrInterrupted
	add := func(promptID string, p sessionevent.Payload) {
		events = append(events, sessionevent.InTurn(promptID, p))
	}
	for _, r := range u.requests {
		add(r.promptID, sessionevent.RequestResolved{
			RequestID: r.value.RequestId, Outcome: sessionevent.Dismissed(), Reason: requests.NotAnswered(cause),
		})
	}
	for _, call := range u.calls {
		add(call.promptID, calls.CutOff(call.value.ID, call.value.Tool, cause))
	}
	for _, id := range u.turns {
		add(id, TurnEnded(id, cause))
	}
	for _, id := range u.queued {
		add(id, PromptDropped(id, cause))
	}
	return events
}
