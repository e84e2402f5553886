// Package intake bounds the memory that requests take while they are read and decoded.
package intake

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// MaxBytes leaves room for the largest args and script, both escaped as JSON strings.
	MaxBytes = 48 << 20
	// SmallBytes is the size up to which a request never waits.
	SmallBytes = 256 << 10
	// turnTime is how long a large request may keep the others waiting.
	turnTime = time.Minute
)

// ErrTooLarge is a body beyond MaxBytes.
var ErrTooLarge = fmt.Errorf("a request's body may hold %d MiB at most", MaxBytes>>20)

// Queue lets large requests in by turns, MaxBytes at a time. Decoding one takes several times its size.
type Queue struct{ bytes *semaphore.Weighted }

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{semaphore.NewWeighted(MaxBytes)} }

// Admit waits until there is room for a body of this size. Call done when the request has been answered.
func (q *Queue) Admit(ctx context.Context, size int64) (done func(), err error) {
	switch {
	case size <= SmallBytes:
		return func() {}, nil
	case size > MaxBytes:
		return nil, ErrTooLarge
	}
	if err := q.bytes.Acquire(ctx, size); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { q.bytes.Release(size) })
	timer := time.AfterFunc(turnTime, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
