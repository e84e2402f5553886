package transcript

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// Head is where a transcript ends at one moment.
type Head struct {
	Stored uint32
	// Streaming follows the stored events.
	Streaming []*sessionv1.Event
}

// Last is the cursor after all of it.
func (h Head) Last() uint32 {
	if n := len(h.Streaming); n > 0 {
		return h.Streaming[n-1].Id
	}
	return h.Stored
}

// Live gives the text that is being streamed, one event for each message.
func (h Head) Live() []*sessionv1.Event { return join(h.Streaming) }

// Page is a stretch of a transcript, oldest first.
type Page struct {
	Events []*sessionv1.Event
	// Next is the cursor for the next page in the same direction.
	Next uint32
	More bool
}

// Query says what to read.
type Query struct {
	ID       string
	Cursor   uint32
	Limit    int
	PlanOnly bool
}

// After reads forward from the cursor, up to a head that was taken with that cursor.
func After(ctx context.Context, s *store.Store, head Head, q Query) (Page, error) {
	page := Page{Next: max(q.Cursor, head.Last())}
	if q.Cursor < head.Stored {
		var err error
		wanted := store.Range{After: q.Cursor, Through: head.Stored, Limit: q.Limit, PlanOnly: q.PlanOnly}
		page.Events, page.More, err = s.Events(ctx, q.ID, wanted)
		if err != nil {
			return Page{}, err
		}
	}
	switch {
	case page.More:
		page.Next = page.Events[len(page.Events)-1].Id
	case !q.PlanOnly:
		page.Events = append(page.Events, head.Live()...)
	}
	if len(page.Events) > 0 {
		page.Events[0] = unseenPart(page.Events[0], q.Cursor)
	}
	return page.filtered(q), nil
}

// Before reads the stored events before the cursor, where 0 is the end.
func Before(ctx context.Context, s *store.Store, head Head, q Query) (Page, error) {
	through := head.Stored
	if q.Cursor > 0 {
		through = min(through, q.Cursor-1)
	}
	events, more, err := s.Events(ctx, q.ID, store.Range{Through: through, Limit: q.Limit, Latest: true, PlanOnly: q.PlanOnly})
	page := Page{Events: events, More: more, Next: q.Cursor}
	if len(events) > 0 {
		page.Next = events[0].Id
	}
	return page.filtered(q), err
}

func (p Page) filtered(q Query) Page {
	if q.PlanOnly {
		for _, event := range p.Events {
			if update := event.Data.GetUpdate(); update != nil {
				update.Content = nil
			}
		}
	}
	return p
}

// chunkText gives the text of an event that may be joined to its neighbours.
func chunkText(event *sessionv1.Event) (text string, streamed bool) {
	if kind := sessionevent.KindOf(event); kind == sessionevent.KindAgentText || kind == sessionevent.KindAgentThought {
		return event.Data.Update.Content.Text, true
	}
	return "", false
}

func withText(event *sessionv1.Event, text string) *sessionv1.Event {
	event = proto.CloneOf(event)
	event.Data.Update.Content.Text = text
	return event
}

// unseenPart drops the text that a watcher got while it was streamed.
func unseenPart(event *sessionv1.Event, cursor uint32) *sessionv1.Event {
	text, _ := chunkText(event)
	if unseen := int(event.Id - cursor); unseen < len(text) {
		// Only a made-up cursor falls inside a character.
		return withText(event, strings.ToValidUTF8(text[len(text)-unseen:], ""))
	}
	return event
}

// join makes one event of neighbouring chunks of a message, under the last one's id.
func join(events []*sessionv1.Event) []*sessionv1.Event {
	var joined []*sessionv1.Event
	for start := 0; start < len(events); {
		end := start + 1
		for end < len(events) && continues(events[start], events[end]) {
			end++
		}
		event := events[end-1]
		if end-start > 1 {
			var text strings.Builder
			for _, chunk := range events[start:end] {
				text.WriteString(chunk.Data.Update.Content.Text)
			}
			event = withText(event, text.String())
		}
		joined, start = append(joined, event), end
	}
	return joined
}

func continues(first, next *sessionv1.Event) bool {
	_, streamed := chunkText(first)
	a, b := first.Data.GetUpdate(), next.Data.GetUpdate()
	return streamed && a.SessionUpdate == b.GetSessionUpdate() && a.MessageId == b.GetMessageId()
}
