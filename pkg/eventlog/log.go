// Package eventlog is how a service writes a stream of events and tells its
// watchers: a Log numbers entries and commits them in groups, and a Hub passes on the news.
//
// Watchers keep a cursor and read what lies after it from the store, so a slow one delays nothing and misses nothing.
package eventlog

import (
	"context"
	"math"
	"sync"
	"time"
)

// Deadlines for Append, besides any other duration.
const (
	// Now starts a commit at once.
	Now time.Duration = 0
	// Never leaves the entry for a commit that something else brings about.
	Never time.Duration = math.MaxInt64
)

// With many writers, a commit that closely follows the last one first waits for others to join it, like PostgreSQL's commit_delay.
const (
	manyWriters = 8
	commitGap   = 5 * time.Millisecond
)

// Options say where a Log's batches go. B is the service's own type for what one commit stores.
type Options[B any] struct {
	// Cursor is that of the last entry that is stored already.
	Cursor int64
	// Store writes a batch, whole or not at all, and must not change it. Calls never overlap.
	Store func(*B) error
	// Done, if set, hears of each commit's outcome once the log shows it. No lock is held.
	Done func(error)
	// Group, if set, is locked while a batch is cut. Entries that are appended under it therefore
	// commit together, and a crash keeps or loses all of them. Never call Commit while holding it.
	Group sync.Locker
}

// Log gathers entries into batches, and stores those in order. Whoever first waits for a commit makes
// it for everyone, so concurrent writers share transactions. After one failure it stores nothing more,
// because a log with a gap would be read wrongly.
type Log[B any] struct {
	options Options[B]
	failed  chan struct{}

	mu    sync.Mutex
	state State[B]
	// appended and stored count calls of Append, since not every one moves the cursor.
	appended, stored int64
	committing       bool
	// writers counts those that have joined, and waiting the calls of Commit that the pending batch has.
	writers, waiting int
	// gathered ends the wait for company.
	gathered   chan struct{}
	lastCommit time.Time
	// advanced is closed and replaced after each commit.
	advanced chan struct{}
	timer    *time.Timer
	// due is when the timer fires; zero if it is not set.
	due time.Time
	err error
}

// State is a log at one moment.
type State[B any] struct {
	// Last is the cursor of the latest entry, and Stored that of the latest one in the store.
	Last, Stored int64
	// InFlight is the batch that is being stored, and Pending the one after it. Either may be empty.
	InFlight, Pending B
}

// New returns a log with nothing pending.
func New[B any](options Options[B]) *Log[B] {
	return &Log[B]{
		options: options, failed: make(chan struct{}), advanced: make(chan struct{}), gathered: make(chan struct{}, 1),
		state: State[B]{Last: options.Cursor, Stored: options.Cursor},
	}
}

// Append calls add with the log locked. It adds to Pending, moves Last on, and returns how soon to commit that
// if nobody waits for it. An error from add fails the log. Once the log has failed, add is no longer called.
func (l *Log[B]) Append(add func(*State[B]) (within time.Duration, err error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	l.appended++
	if within, err := add(&l.state); err != nil {
		l.fail(err)
	} else if within != Never {
		l.commitWithin(within)
	}
}

// Inspect calls look with the log locked. It may move Last on, to reserve cursors that no entry will have.
func (l *Log[B]) Inspect(look func(*State[B])) {
	l.mu.Lock()
	defer l.mu.Unlock()
	look(&l.state)
}

func (l *Log[B]) commitWithin(delay time.Duration) {
	due := time.Now().Add(delay)
	if !l.due.IsZero() && !due.Before(l.due) {
		return
	}
	l.due = due
	if l.timer != nil {
		l.timer.Reset(delay)
		return
	}
	l.timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		l.due = time.Time{}
		l.mu.Unlock()
		_ = l.Commit(context.Background()) // Failed and Done tell of an error
	})
}

// Join counts a goroutine that will commit again and again, until it calls leave.
func (l *Log[B]) Join() (leave func()) {
	l.countWriters(+1)
	return func() { l.countWriters(-1) }
}

func (l *Log[B]) countWriters(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers += change
}

// Commit returns once all that was appended is stored. If ctx ends, only the wait for another's commit does.
func (l *Log[B]) Commit(ctx context.Context) error {
	l.mu.Lock()
	wanted := l.appended
	if l.waiting++; l.hasCompany() {
		select {
		case l.gathered <- struct{}{}:
		default:
		}
	}
	for l.err == nil && l.stored < wanted {
		advanced, busy := l.advanced, l.committing
		l.committing = true
		l.mu.Unlock()
		if !busy {
			return l.commitPending()
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	return l.err
}

// commitPending is called by the one goroutine that has set committing.
func (l *Log[B]) commitPending() error {
	l.gather()
	appended, last := l.cut()
	err := l.options.Store(&l.state.InFlight)

	l.mu.Lock()
	if err != nil {
		l.fail(err)
	} else {
		var empty B
		l.stored, l.state.Stored, l.state.InFlight = appended, last, empty
	}
	l.committing = false
	close(l.advanced)
	l.advanced = make(chan struct{})
	l.mu.Unlock()

	if l.options.Done != nil {
		l.options.Done(err)
	}
	return err
}

// hasCompany needs mu.
func (l *Log[B]) hasCompany() bool { return l.writers < manyWriters || l.waiting >= l.writers/2 }

func (l *Log[B]) gather() {
	l.mu.Lock()
	wait := commitGap - time.Since(l.lastCommit)
	ready := wait <= 0 || l.hasCompany()
	select {
	case <-l.gathered: // left from an earlier batch
	default:
	}
	l.mu.Unlock()
	if !ready {
		select {
		case <-l.gathered:
		case <-time.After(wait):
		}
	}
}

// cut makes the pending batch the one in flight, and says how far it reaches.
func (l *Log[B]) cut() (appended, last int64) {
	if group := l.options.Group; group != nil {
		group.Lock()
		defer group.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var empty B
	l.state.InFlight, l.state.Pending = l.state.Pending, empty
	l.waiting, l.lastCommit = 0, time.Now()
	return l.appended, l.state.Last
}

// Fail stops the log for a cause that lies outside it.
func (l *Log[B]) Fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fail(err)
}

func (l *Log[B]) fail(err error) {
	if l.err == nil {
		l.err = err
		close(l.failed)
	}
}

// Failed is closed when the log fails. Commit then gives the cause.
func (l *Log[B]) Failed() <-chan struct{} { return l.failed }

// Stored returns the cursor up to which the store has the log, and a channel that is closed after the next commit.
func (l *Log[B]) Stored() (cursor int64, next <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Stored, l.advanced
}
