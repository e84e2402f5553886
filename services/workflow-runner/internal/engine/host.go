package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
)

// activityInterval is how often a long answer shows that it is still coming.
const activityInterval = 5 * time.Second

// projectWasMissing ends a tool's result that the model first sees on a resume.
const projectWasMissing = "\n\nThe project's folder was moved away while this ran, which may be the cause of any error above. " +
	"The folder is in place now. Look at the present state, and do again what failed."

// host is the attempt as one agent sees it. mu guards its state.
type host struct {
	*agents
	call *call
	// writing holds the tool calls that have started to write and not ended.
	writing []string
	// write is the one that was last granted, until it ends. No other tool runs beside it.
	write atomic.Pointer[filewatch.Write]
	// unshown says that the transcript has grown since watchers last heard of the call.
	unshown bool
}

func (h *host) Append(message *agentv1.Message) {
	c, record := h.call, h.call.record
	if message.GetRole() == agentv1.Role_ROLE_TOOL {
		h.EndWrite()
		if h.project.present() != nil {
			message.Text += projectWasMissing
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.journal.Message(record.GetId(), message)
	h.unshown = true

	if usage := message.GetUsage(); usage != nil {
		h.spending.add(c, usage)
	}
	h.spending.charge(message, record.GetModel())
	if message.GetReused() != nil {
		h.spending.save(c, message)
	}
	if h.setup.Replay != nil {
		record.Model = cmp.Or(message.GetModel(), record.GetModel())
	}
	record.MissCause = cmp.Or(clip(message.GetMissCause()), record.GetMissCause())
	c.replies.Add(message)
	switch message.GetRole() {
	case agentv1.Role_ROLE_ASSISTANT:
		record.Turns++
	case agentv1.Role_ROLE_TOOL:
		record.ToolCalls++
	}
	if refusal := message.GetRefusal(); refusal != nil {
		h.calls.keepRefusal(c, refusal)
	}
	// A write counts from its start, in case it is cut off, and lasts until its end.
	switch at := slices.Index(h.writing, message.GetToolCallId()); {
	case message.GetRole() == agentv1.Role_ROLE_TOOL_START && message.GetWrites():
		h.writing = append(h.writing, message.GetToolCallId())
		h.calls.wrote(c)
	case message.GetRole() == agentv1.Role_ROLE_TOOL && at >= 0:
		h.writing = slices.Delete(h.writing, at, at+1)
		h.calls.wrote(c)
	case message.GetUsage() != nil, message.GetReused() != nil, message.GetRefusal() != nil, record.GetExecutor() != "":
		h.calls.ledger.Save(record)
	}
	showProgress(c.view, record)
}

func (h *host) Commit(ctx context.Context, sync bool) error {
	if sync {
		return h.journal.Sync(ctx)
	}
	return h.journal.Commit(ctx)
}

func (h *host) MayStart(ctx context.Context) error { return h.project.mayStart(ctx, h.write.Load()) }

// Admit serves an agent that does not say when its requests end.
func (h *host) Admit(ctx context.Context) error {
	defer h.Spent(nil)
	return h.Reserve(ctx, &agentv1.Usage{})
}

func (h *host) Reserve(ctx context.Context, estimate *agentv1.Usage) error {
	if err := h.project.present(); err != nil {
		return err
	}
	const activity = "waiting for requests in flight, to keep within a limit on spend"
	for {
		if err := h.spending.followDailyCeiling(ctx); err != nil {
			return err
		}
		h.mu.Lock()
		wait, err := h.spending.reserve(h.call, estimate)
		if !wait {
			h.mu.Unlock()
			return err
		}
		if h.call.view.GetActivity() != activity {
			h.calls.showActivity(h.call, activity, true)
		}
		changed, probeOver := h.spending.inFlight.next()
		h.mu.Unlock()
		select {
		case <-changed:
		case <-probeOver:
		case <-h.life.halted:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *host) Spent(usage *agentv1.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spending.inFlight.end(h.call, usage)
}

// Recall counts a reply that cannot be read as none, since the model can still be asked.
func (h *host) Recall(ctx context.Context, request *agentv1.RequestDigest) ([]*agentv1.Message, error) {
	recording, err := h.call.replies.Recall(ctx, request)
	if err == nil || ctx.Err() != nil || h.setup.Replay != nil {
		return recording, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tally.warn("A stored reply could not be read, so the model was asked: " + err.Error())
	return nil, nil
}

func (h *host) Authorize(ctx context.Context, _ *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	return h.authorize(ctx, action, 0)
}

func (h *host) AuthorizeRemote(ctx context.Context, action *agentv1.Action, heartbeat time.Duration) (agent.Grant, string, error) {
	grant, err := h.authorize(ctx, action, heartbeat)
	return grant, h.write.Load().EndMarker(), err
}

func (h *host) authorize(ctx context.Context, action *agentv1.Action, remoteHeartbeat time.Duration) (agent.Grant, error) {
	grant, err := h.approvals.authorize(ctx, h.call, action)
	if err == nil {
		err = h.project.before(ctx, action, grant)
	}
	if err != nil || grant.Refusal != nil {
		return grant, err
	}
	if write := h.project.newWrite(h.call, action, grant, remoteHeartbeat); grant.Writes {
		h.write.Swap(write).End(ctx)
		// A command begins in MayStart, unless an executor starts it.
		if action.GetKind() != agentv1.ActionKind_ACTION_KIND_COMMAND || h.call.record.GetExecutor() != "" {
			if err := write.Begin(ctx); err != nil {
				return grant, err
			}
		}
	}
	if action.GetOutsideSandbox() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.calls.liftBlock(h.call, action)
	}
	return grant, nil
}

func (h *host) Heartbeat() { h.write.Load().Heartbeat() }

// EndWrite may wait a moment, so it is called without mu.
func (h *host) EndWrite() { h.write.Swap(nil).End(h.life.ctx) }

func (h *host) Observe(activity agent.Activity) {
	view := h.call.view
	h.mu.Lock()
	defer h.mu.Unlock()
	text, waiting := clip(activity.Text), activity.Waiting
	if text == "" {
		text, waiting = view.GetActivity(), false
	}
	changed := h.unshown || text != view.GetActivity() || waiting != view.GetWaiting()
	if changed || time.Since(view.GetActivityTime().AsTime()) >= activityInterval {
		h.unshown = false
		h.calls.showActivity(h.call, text, waiting)
	}
}
