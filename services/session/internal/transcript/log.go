// Package transcript writes a session's events in order, and reads them from any cursor.
//
// Streamed text reaches watchers from memory, and is stored as one event with
// the next commit. So that a cursor inside that text stays good, a chunk
// advances the id by its length in bytes.
package transcript

import (
	"context"
	"slices"
	"sync"
	"time"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// MaxUnstored is how far the ids that watchers have seen can be ahead of the
// store. Whoever takes over from a dead owner skips that many.
const MaxUnstored = 64 << 10

const commitTimeout = time.Minute

// Log is the writer of one transcript. Apart from streamed text, watchers see an event only once it is stored.
type Log struct {
	id    string
	lease *store.Lease
	// changed and broken are called with no lock held.
	changed func()
	broken  func(error)

	// committing keeps batches in order.
	committing sync.Mutex

	mu           sync.Mutex
	last, stored uint32
	// unstored holds the events of the commit in flight, then those of queued.
	unstored []*sessionv1.Event
	queued   store.Batch
	dirty    bool
	flushing bool
	err      error
}

// NewLog goes on after the event last. Once a commit fails, it calls broken and stores nothing more.
func NewLog(lease *store.Lease, id string, last uint32, changed func(), broken func(error)) *Log {
	return &Log{id: id, lease: lease, last: last, stored: last, changed: changed, broken: broken}
}

// Last is the id of the latest event added.
func (l *Log) Last() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// Skip leaves the ids unused that a dead owner's watchers may have seen.
func (l *Log) Skip() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last += MaxUnstored
}

// Add numbers a batch's events and queues it without waiting. Nobody may change its parts afterwards.
func (l *Log) Add(b store.Batch) {
	l.mu.Lock()
	urgent := b.State != nil || len(b.Agents) > 0
	for _, event := range b.Events {
		text, streamed := chunkText(event)
		l.last += uint32(max(1, len(text)))
		event.Id, event.V, event.At, event.Data.SessionId = l.last, 1, float64(time.Now().UnixMilli()), l.id
		urgent = urgent || !streamed
	}
	q := &l.queued
	if b.Rewrite {
		q.Rewrite, q.Messages = true, nil
	}
	l.unstored, q.Events = append(l.unstored, b.Events...), append(q.Events, b.Events...)
	q.Messages, q.Agents, q.Artifacts = append(q.Messages, b.Messages...), append(q.Agents, b.Agents...), append(q.Artifacts, b.Artifacts...)
	q.Audit = append(q.Audit, b.Audit...)
	if b.State != nil {
		q.State = b.State
	}
	l.dirty = true
	if !l.flushing && (urgent || l.last-l.stored > MaxUnstored/2) {
		l.flushing = true
		go func() { _ = l.Commit() }() // a failure goes to broken
	}
	l.mu.Unlock()
	if !urgent {
		l.changed()
	}
}

// Commit returns once all that was added is stored.
func (l *Log) Commit() error {
	l.committing.Lock()
	defer l.committing.Unlock()
	l.mu.Lock()
	batch, dirty, err := l.queued, l.dirty, l.err
	l.queued, l.dirty, l.flushing = store.Batch{}, false, false
	l.mu.Unlock()
	if !dirty || err != nil {
		return err
	}

	count := len(batch.Events)
	batch.Events = join(batch.Events)
	// No caller's context: a batch holds the work of others too.
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	err = l.lease.Commit(ctx, l.id, batch)

	l.mu.Lock()
	if l.err = err; err == nil && count > 0 {
		l.stored = l.unstored[count-1].Id
		l.unstored = slices.Clone(l.unstored[count:])
	}
	l.mu.Unlock()
	if err != nil {
		l.broken(err)
	}
	l.changed()
	return err
}

// Head gives the end of the transcript, leaving out streamed text up to the cursor after.
func (l *Log) Head(after uint32) Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	head := Head{Stored: l.stored}
	for _, event := range l.unstored {
		if _, streamed := chunkText(event); !streamed || event.Id-l.stored > MaxUnstored {
			break
		}
		if event.Id > after {
			head.Streaming = append(head.Streaming, event)
		}
	}
	return head
}
