package engine

import (
	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// KeepJobs charges what the sandbox blocks after the agent's end to the agent's record, so that a resume lists it too.
func (h *host) KeepJobs(watch agent.JobWatch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.closed {
		return
	}
	h.life.jobs.Go(func() {
		watch(h.life.ctx, func(note *agentv1.Message) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.calls.keepRefusal(h.call, note.GetRefusal())
			h.calls.ledger.Save(h.call.record)
			showProgress(h.call.view, h.call.record)
			h.journal.Call(h.call.view)
		})
	})
}
