// Package transcript writes a session's events in order, and reads them from any cursor.
//
// Streamed text reaches watchers from memory, and is stored as one event with
// the next commit. So that a cursor inside that text stays good, a chunk
// advances the id by its length in bytes.
package transcript

import (
	"context"
	"time"

	"github.com/skein/skein/pkg/eventlog"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// MaxUnstored is how far the ids that watchers have seen can be ahead of the
// store. Whoever takes over from a dead owner skips that many.
const MaxUnstored = 64 << 10

// Log is the writer of one transcript. Apart from streamed text, watchers see an event only once it is stored.
type Log struct {
	id  string
	log *eventlog.Log[store.Batch]
	// changed is called with no lock held.
	changed func()
	// gap is how many ids the next event skips. The log's lock guards it.
	gap int64
}

type logState = eventlog.State[store.Batch]

// NewLog goes on after the event last. Once a commit fails, it calls broken and stores nothing more.
func NewLog(lease *store.Lease, id string, last uint32, changed func(), broken func(error)) *Log {
	return &Log{id: id, changed: changed, log: eventlog.New(eventlog.Options[store.Batch]{
		Cursor: int64(last),
		Store: func(b *store.Batch) error {
			batch := *b
			batch.Events = join(batch.Events)
			// No caller's context: a batch holds the work of others too.
			return lease.Commit(context.Background(), id, batch)
		},
		Done: func(err error) {
			if err != nil {
				broken(err)
			}
			changed()
		},
	})}
}

// Last is the id of the latest event added.
func (l *Log) Last() (last uint32) {
	l.log.Inspect(func(s *logState) { last = uint32(s.Last + l.gap) })
	return last
}

// Skip leaves the ids unused that a dead owner's watchers may have seen.
func (l *Log) Skip() { l.log.Inspect(func(*logState) { l.gap += MaxUnstored }) }

// Add numbers a batch's events and queues it without waiting. Nobody may change its parts afterwards.
func (l *Log) Add(b store.Batch) {
	urgent := b.State != nil || len(b.Agents) > 0
	l.log.Append(func(s *logState) (time.Duration, error) {
		for _, event := range b.Events {
			text, streamed := chunkText(event)
			s.Last, l.gap = s.Last+l.gap+int64(max(1, len(text))), 0
			event.Id, event.V, event.At, event.Data.SessionId = uint32(s.Last), 1, float64(time.Now().UnixMilli()), l.id
			urgent = urgent || !streamed
		}
		s.Pending.Merge(b)
		if urgent || s.Last-s.Stored > MaxUnstored/2 {
			return eventlog.Now, nil
		}
		return eventlog.Never, nil
	})
	if !urgent {
		l.changed()
	}
}

// Commit returns once all that was added is stored.
func (l *Log) Commit() error { return l.log.Commit(context.Background()) }

// Head gives the end of the transcript, leaving out streamed text up to the cursor after.
func (l *Log) Head(after uint32) (head Head) {
	l.log.Inspect(func(s *logState) {
		head.Stored = uint32(s.Stored)
		for _, unstored := range [...][]*sessionv1.Event{s.InFlight.Events, s.Pending.Events} {
			for _, event := range unstored {
				if _, streamed := chunkText(event); !streamed || event.Id-head.Stored > MaxUnstored {
					return
				}
				if event.Id > after {
					head.Streaming = append(head.Streaming, event)
				}
			}
		}
	})
	return head
}
