package approval

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/rules"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Store shows and keeps what happens in a broker.
//
// The broker calls it with its own mutex held, so that a request is never seen closed before it
// is seen open. So a Store must not call the broker, nor the broker be called under a lock that
// the Store takes.
type Store[T any] interface {
	// Opened gives the request its ID and shows it.
	Opened(r *Request[T])
	// Closed takes the request down. It is called before the asker goes on.
	Closed(r *Request[T], outcome Outcome)
	// Granted puts allow rules in force in every policy of the run or session.
	// It stores those of a Lasting answer; those of Always are in the settings already.
	Granted(scope Scope, allow []string)
	// Audit signs an entry with ctx's caller, and records it.
	Audit(ctx context.Context, entry *auditv1.Entry)
}

// Options configure a Broker.
type Options struct {
	// Span is the audit record's word for a Lasting answer: "run" or "session".
	Span string
	// Config and Workspace say where the rules of an Always answer go.
	Config    configv1.ConfigServiceClient
	Workspace string
	// Attended reports whether there is a person to ask. If there is none, the answer is no.
	Attended func() bool
	// Timeout is how long an action waits for an answer; 0 for ever. Other kinds of request never expire.
	Timeout time.Duration
	// MaxOpen bounds the actions that are shown at once; 0 for no bound. The others wait for a place.
	MaxOpen int
	// Halt, when closed, ends every Authorize with agent.ErrHalted. It may be nil.
	Halt <-chan struct{}
}

// Broker holds the open requests of one run or session. It is safe for concurrent use.
type Broker[T any] struct {
	options Options
	store   Store[T]
	// places is nil without Options.MaxOpen.
	places chan struct{}

	mu     sync.Mutex
	open   []*Request[T]
	closed bool
}

// NewBroker returns a broker with no request open.
func NewBroker[T any](store Store[T], options Options) *Broker[T] {
	b := &Broker[T]{options: options, store: store}
	if options.MaxOpen > 0 {
		b.places = make(chan struct{}, options.MaxOpen)
	}
	return b
}

// Close freezes the broker: its Store hears nothing more, and answers fail with ErrClosed.
// So a run's open checkpoints stay in its stored state, to be answered while it is paused.
func (b *Broker[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

// Pending gives the open requests, the oldest first.
func (b *Broker[T]) Pending() []*Request[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.open)
}

// Post opens a request and returns at once. Store.Closed tells of its end.
func (b *Broker[T]) Post(r *Request[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(r)
}

// Ask opens a request and waits for its end. If ctx ends first, it withdraws the request and fails.
func (b *Broker[T]) Ask(ctx context.Context, r *Request[T]) (Outcome, error) {
	b.Post(r)
	select {
	case <-r.done:
		return r.outcome, nil
	case <-ctx.Done():
		b.Withdraw(r, context.Cause(ctx))
		return Outcome{}, ctx.Err()
	}
}

// Withdraw closes a request unanswered. It does nothing to one that is closed already.
func (b *Broker[T]) Withdraw(r *Request[T], cause error) {
	b.end(r, Outcome{Ending: Withdrawn, Cause: cause})
}

// end waits for an answer that is under way, which then stands. It reports whether the request was still unanswered.
func (b *Broker[T]) end(r *Request[T], outcome Outcome) bool {
	r.answering.Lock()
	defer r.answering.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.open, r) {
		return false
	}
	b.remove(r, outcome)
	return true
}

// Answer settles a request, and releases the others that its grant covers.
func (b *Broker[T]) Answer(ctx context.Context, id string, answer Answer) error {
	return b.Resolve(ctx, id, func(*Request[T]) (Answer, error) { return answer, nil })
}

// Resolve is Answer for an answer that depends on the request, or that has an effect which may fail.
// While apply runs, the request cannot be answered again or withdrawn. If apply fails, the request stays open.
func (b *Broker[T]) Resolve(ctx context.Context, id string, apply func(*Request[T]) (Answer, error)) error {
	r, err := b.find(id)
	if err != nil {
		return err
	}
	r.answering.Lock()
	defer r.answering.Unlock()
	if _, err := b.find(id); err != nil {
		return err // another answer came first
	}
	answer, err := apply(r)
	if err != nil {
		return err
	}
	if answer, err = r.check(answer); err != nil {
		return err
	}
	if err := r.checkRole(ctx, answer); err != nil {
		return err
	}
	if r.Kind == Action && answer.Scope == Always {
		if err := b.saveToSettings(ctx, r.AllowRule); err != nil {
			return err
		}
	}
	return b.settle(audit.Declared(ctx, answer.Actor), r, answer)
}

func (b *Broker[T]) find(id string) (*Request[T], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lookup(id)
}

// lookup needs mu.
func (b *Broker[T]) lookup(id string) (*Request[T], error) {
	if b.closed {
		return nil, ErrClosed
	}
	i := slices.IndexFunc(b.open, func(r *Request[T]) bool { return r.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoRequest, id)
	}
	return b.open[i], nil
}

func (b *Broker[T]) saveToSettings(ctx context.Context, allowRule string) error {
	for _, rule := range rules.Split(allowRule) {
		if _, err := b.options.Config.Grant(ctx, &configv1.GrantRequest{Workspace: b.options.Workspace, Rule: rule}); err != nil {
			return err
		}
	}
	return nil
}

// settle grants and releases under one hold of the mutex, so that no covered request can open in between and be missed.
func (b *Broker[T]) settle(ctx context.Context, r *Request[T], answer Answer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, err := b.lookup(r.ID); err != nil {
		return err
	}
	if entry := b.describe(r, answer); entry != nil {
		b.store.Audit(ctx, entry)
	}
	grants := r.Kind == Action && answer.Scope.addsRule()
	if grants {
		b.store.Granted(answer.Scope, rules.Split(r.AllowRule))
	}
	b.remove(r, Outcome{Ending: Answered, Answer: answer})
	if !grants {
		return nil
	}
	for _, other := range slices.Clone(b.open) {
		if other.nowAllowed() {
			b.remove(other, Outcome{Ending: Covered, Answer: answer})
		}
	}
	return nil
}

func (r *Request[T]) nowAllowed() bool {
	return r.policy != nil && r.policy.Decide(r.Action).Verdict == rules.Allow
}

// describe gives the audit entry for an answer. A relayed request has none here, as its own broker records it.
func (b *Broker[T]) describe(r *Request[T], answer Answer) *auditv1.Entry {
	switch r.Kind {
	case Action:
		return audit.Approval(r.Action, answer.Scope.Word(b.options.Span), r.AllowRule)
	case Checkpoint:
		return CheckpointEntry(r.Question, answer.Text)
	case Plan:
		return planEntry(r.Question, answer.Scope)
	default:
		return nil
	}
}

// add needs mu.
func (b *Broker[T]) add(r *Request[T]) {
	r.done = make(chan struct{})
	b.open = append(b.open, r)
	if !b.closed {
		b.store.Opened(r)
	}
}

// remove needs mu.
func (b *Broker[T]) remove(r *Request[T], outcome Outcome) {
	b.open = slices.DeleteFunc(b.open, func(other *Request[T]) bool { return other == r })
	if !b.closed {
		b.store.Closed(r, outcome)
	}
	r.outcome = outcome
	close(r.done)
}
