package turns

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// keptReceipts is how many prompts back one that is sent again is still recognized.
const keptReceipts = 64

// Prompt is what a client sends.
type Prompt struct {
	// ID is the client's own, or empty. With one, sending the prompt again has no effect.
	ID   string
	Text string
	// Shell makes the text a command for the shell.
	Shell bool
	// Mode, if not empty, is the approval mode to switch to first. PlanFirst is as in Choices.SetMode.
	Mode      string
	PlanFirst bool
}

func (p Prompt) asTyped() string {
	if p.Shell {
		return "!" + p.Text
	}
	return p.Text
}

// Accept queues a prompt's turn. The receipt gives the cursor that its events follow.
// duplicate means that the session had the prompt already, and that nothing has changed.
func (q *Queue) Accept(ctx context.Context, p Prompt) (receipt store.Receipt, duplicate bool, err error) {
	q.accepting.Lock()
	defer q.accepting.Unlock()
	record, activity := q.session.Snapshot()
	checksum := crc32.ChecksumIEEE([]byte(p.asTyped()))
	if i := slices.IndexFunc(record.Prompts, func(r store.Receipt) bool { return r.PromptID == p.ID }); i >= 0 {
		if record.Prompts[i].Checksum != checksum {
			return receipt, false, fault.Invalid("the promptId %s was used for another text", p.ID)
		}
		return record.Prompts[i], true, nil
	}
	if activity.QueuedPrompts >= maxQueuedPrompts {
		return receipt, false, fault.TooMany.Errorf("%d prompts are waiting already", maxQueuedPrompts)
	}
	if p.Mode != "" || p.PlanFirst {
		if _, err := q.responder.Choices.SetMode(ctx, cmp.Or(p.Mode, rules.ModePlan), p.PlanFirst); err != nil {
			return receipt, false, err
		}
	}

	t := newTurn(ctx, p)
	q.update(func(c *state.Change) {
		if q.session.Lifetime.Stopped() {
			err = fault.ErrStopping
			return
		}
		receipt = store.Receipt{PromptID: t.ID, Checksum: checksum, After: q.session.Log.Last()}
		if p.ID != "" {
			kept := c.Prompts[max(0, len(c.Prompts)+1-keptReceipts):]
			c.Prompts = append(slices.Clip(kept), receipt)
		}
		q.waiting = append(q.waiting, t)
		if q.active != nil {
			// Stored, so that it gets an ending even if the process dies first.
			c.EmitInTurn(t.ID, sessionevent.PromptQueued{PromptID: t.ID, Text: t.asTyped()})
		}
	})
	return receipt, false, err
}
