package model

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// calmAfter is how long after the last 429 the limit may double with each round of requests.
	calmAfter = 30 * time.Second
	// longestHold makes a long wait try again now and then, in case someone has raised the limit.
	longestHold = 10 * time.Minute
)

// limiter decides when a request may go to an endpoint. It starts with no
// limit, halves the requests in flight on a 429, and regrows with each success.
type limiter struct {
	mu       sync.Mutex
	inFlight int
	limit    float64   // 0 is none
	queue    list.List // of chan struct{}, closed to hand over a place
	shrunk   time.Time
	answered time.Time

	heldUntil  time.Time
	holdReason string
}

// acquire waits for a place, and then for any hold to end. Unless it fails, the caller must release.
func (l *limiter) acquire(ctx context.Context, r *Request) error {
	if err := l.takePlace(ctx, r); err != nil {
		return err
	}
	l.mu.Lock()
	wait, reason := time.Until(l.heldUntil), l.holdReason
	l.mu.Unlock()
	if wait <= 0 {
		return nil
	}
	// The limit may shrink during the hold, so queue again afterwards.
	l.release()
	if err := r.sleep(ctx, wait, reason); err != nil {
		return err
	}
	return l.acquire(ctx, r)
}

func (l *limiter) takePlace(ctx context.Context, r *Request) error {
	l.mu.Lock()
	if l.queue.Len() == 0 && l.hasRoom() {
		l.inFlight++
		l.mu.Unlock()
		return nil
	}
	granted := make(chan struct{})
	place := l.queue.PushBack(granted)
	l.mu.Unlock()

	err := await(ctx, r, granted, "queued behind the endpoint's rate limit")
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		select {
		case <-granted:
			l.inFlight--
			l.handOver()
		default:
			l.queue.Remove(place)
		}
	}
	return err
}

func (l *limiter) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	l.handOver()
}

func (l *limiter) hasRoom() bool { return l.limit == 0 || l.inFlight < int(l.limit) }

func (l *limiter) handOver() {
	for l.queue.Len() > 0 && l.hasRoom() {
		l.inFlight++
		close(l.queue.Remove(l.queue.Front()).(chan struct{}))
	}
}

func (l *limiter) succeeded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = time.Now()
	switch {
	case l.limit == 0:
	case l.limit >= maxInFlight:
		l.limit = 0
	case l.answered.Sub(l.shrunk) > calmAfter:
		l.limit++
	default:
		l.limit += max(1/l.limit, 0.1)
	}
}

// throttled shrinks the limit once for all the requests that were sent under it.
func (l *limiter) throttled(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent.Before(l.shrunk) {
		return
	}
	current := float64(l.inFlight)
	if l.limit > 0 {
		current = min(current, l.limit)
	}
	l.limit, l.shrunk = max(current/2, 1), time.Now()
}

// hold keeps every request back, as the endpoint asked.
func (l *limiter) hold(wait time.Duration, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := time.Now().Add(min(wait, longestHold)); until.After(l.heldUntil) {
		l.heldUntil, l.holdReason = until, reason
	}
}

func (l *limiter) lastAnswer() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answered
}

func (r *Request) observe(activity Activity) {
	if r.Observe != nil {
		r.Observe(activity)
	}
}

func (r *Request) sleep(ctx context.Context, d time.Duration, reason string) error {
	return await(ctx, r, time.After(d), reason)
}

func await[T any](ctx context.Context, r *Request, event <-chan T, reason string) error {
	r.observe(Activity{Text: reason, Waiting: true})
	select {
	case <-event:
		return nil
	case <-r.Halt:
		return ErrHalted
	case <-ctx.Done():
		return ctx.Err()
	}
}
