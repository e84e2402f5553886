// Package turns answers a session's prompts, one at a time: with the model, or with a command.
package turns

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/state"
)

const maxQueuedPrompts = 64

// turn answers one prompt or, with no text, the news of background work.
type turn struct {
	Prompt
	// call is the prompt's context, kept for its caller and its trace.
	call   context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func newTurn(call context.Context, p Prompt) *turn {
	p.ID = cmp.Or(p.ID, uuid.NewString())
	return &turn{Prompt: p, call: call, done: make(chan struct{})}
}

// Queue runs a session's turns in the order of their prompts.
type Queue struct {
	session   *state.Session
	responder *Responder

	// accepting lets one prompt in at a time, with its change of mode. It is taken before mu.
	accepting sync.Mutex

	mu      sync.Mutex
	active  *turn
	waiting []*turn
}

// NewQueue returns an empty queue, whose turns the responder answers.
func NewQueue(responder *Responder) *Queue {
	return &Queue{session: responder.Session, responder: responder}
}

// update is Session.Update for an edit of the queue. Afterwards, in the same change, it starts the next turn if one is due.
func (q *Queue) update(edit func(*state.Change)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.session.Update(func(c *state.Change) {
		edit(c)
		q.startNext(c)
		c.Activity.Turn, c.Activity.QueuedPrompts = q.active != nil, len(q.waiting)
	})
}

// Wake starts a turn if news of background work waits for one.
func (q *Queue) Wake() { q.update(func(*state.Change) {}) }

// Cancel stops the turn and drops those behind it. It returns once the turn has ended.
func (q *Queue) Cancel(ctx context.Context) error {
	var active *turn
	q.update(func(c *state.Change) {
		if active = q.active; active == nil {
			return
		}
		active.cancel(lifetime.CancelledBy(ctx))
		for _, dropped := range q.waiting {
			c.EmitInTurn(dropped.ID, recorder.PromptDropped(dropped.ID, lifetime.ErrCancelled))
		}
		q.waiting = nil
		// The user asked for quiet, so news that has already come waits for their next prompt.
		c.Notices = slices.Clone(c.Notices)
		for i := range c.Notices {
			c.Notices[i].Quiet = true
		}
	})
	if active == nil {
		return nil
	}
	select {
	case <-active.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) startNext(c *state.Change) {
	life := q.session.Lifetime
	if q.active == nil && len(q.waiting) == 0 && c.HasUrgentNotice() && !life.Stopped() {
		q.waiting = append(q.waiting, newTurn(context.Background(), Prompt{}))
	}
	for q.active == nil && len(q.waiting) > 0 {
		next := q.waiting[0]
		q.waiting = q.waiting[1:]
		ctx := rpc.OnBehalf(life.Context(), next.call)
		// What a member's model starts is that member's, and so confined, even if an admin or a notice began the turn.
		if owner := c.Owner(); owner.IsLimited() || rpc.CallerOf(ctx).Person == nil {
			ctx = rpc.WithPerson(ctx, owner)
		}
		ctx, cancel := context.WithCancelCause(ctx)
		if life.Go(func() { q.run(ctx, next) }) {
			next.cancel, q.active = cancel, next
			announce(c, next)
		} else {
			cancel(nil)
			c.EmitInTurn(next.ID, recorder.PromptDropped(next.ID, context.Cause(life.Context())))
		}
	}
}

// announce opens a turn in the transcript. The waiting news moves there in the same commit, so it is neither lost nor told twice.
func announce(c *state.Change, t *turn) {
	c.EmitInTurn(t.ID, sessionevent.TurnStarted{PromptID: t.ID})
	for _, n := range c.Notices {
		c.AddMessage(recorder.Message(agentv1.Role_ROLE_USER, n.Text))
		c.EmitInTurn(t.ID, sessionevent.TaskNotification{TaskID: n.TaskID, Summary: n.Summary})
	}
	c.Notices = nil
	if t.Text == "" {
		return
	}
	c.EmitInTurn(t.ID, sessionevent.UserMessage{Text: t.asTyped()})
	// A command such as /cost says nothing of what the session is about, so that waits until it is looked up.
	if _, _, slashed := command.Split(t.Text); !slashed {
		c.NameAfter(t.asTyped())
	}
}

// run's first step reads the session's record, and so waits for the change that announces the turn.
func (q *Queue) run(ctx context.Context, t *turn) {
	defer close(t.done)
	record := recorder.ForTurn(q.session, q.responder.Inbox, t.ID)
	ended, _ := record.Finish(ctx, q.responder.respond(ctx, record, t.Prompt))
	q.update(func(c *state.Change) {
		t.cancel(nil)
		q.active = nil
		c.EmitInTurn(t.ID, ended)
	})
}
