package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// maxRefusals is how many distinct refused calls a record keeps.
	maxRefusals = 20
	// pulse is how often a long answer shows that it is still coming.
	pulse = 5 * time.Second
)

// host is the attempt as one call's agent loop sees it. The attempt's lock guards it.
type host struct {
	attempt *Attempt
	call    *call
	// writing holds the tool calls that have started to write and not ended.
	writing []string
	// unshown says that the transcript has grown since watchers last heard of the call.
	unshown bool
}

func (h *host) Append(message *agentv1.Message) {
	a, c, record := h.attempt, h.call, h.call.record
	a.mu.Lock()
	defer a.mu.Unlock()
	a.journal.Message(record.GetId(), message)
	h.unshown = true

	if usage := message.GetUsage(); usage != nil {
		record.Usage = model.AddUsage(record.GetUsage(), usage)
		a.spent += usage.GetOutputTokens()
		a.tally.spend(c.view, usage)
	}
	switch message.GetRole() {
	case agentv1.Role_ROLE_ASSISTANT:
		record.Turns++
	case agentv1.Role_ROLE_TOOL:
		record.ToolCalls++
		if refusal := message.GetRefusal(); refusal != nil {
			a.keepRefusal(c, refusal)
		}
	}
	// A write counts from its start, in case it is cut off, and lasts until its end.
	switch at := slices.Index(h.writing, message.GetToolCallId()); {
	case message.GetRole() == agentv1.Role_ROLE_TOOL_START && message.GetWrites():
		h.writing = append(h.writing, message.GetToolCallId())
		a.wrote(c)
	case message.GetRole() == agentv1.Role_ROLE_TOOL && at >= 0:
		h.writing = slices.Delete(h.writing, at, at+1)
		a.wrote(c)
	case message.GetUsage() != nil || message.GetRefusal() != nil:
		a.ledger.Save(record)
	}
	mirror(c.view, record)
}

func (a *Attempt) keepRefusal(c *call, refusal *agentv1.Refusal) {
	known := slices.ContainsFunc(c.record.GetRefusals(), func(r *agentv1.Refusal) bool {
		return r.GetAction().GetTool() == refusal.GetAction().GetTool() && r.GetAction().GetSummary() == refusal.GetAction().GetSummary()
	})
	if known || len(c.record.GetRefusals()) >= maxRefusals {
		return
	}
	refusal = proto.CloneOf(refusal)
	if refusal.GetAction() != nil {
		refusal.Action.Detail = ""
	}
	c.record.Refusals = append(c.record.Refusals, refusal)
	a.tally.refused(c.view, refusal)
}

func (h *host) Commit(ctx context.Context, sync bool) error {
	if sync {
		return h.attempt.journal.Sync(ctx)
	}
	return h.attempt.journal.Commit(ctx)
}

func (h *host) Admit(context.Context) error {
	a := h.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	caps, usage := a.tally.run.GetCaps(), a.tally.run.GetUsage()
	if tokens, limit := a.tally.tokens(), caps.GetMaxTotalTokens(); limit > 0 && tokens >= limit {
		a.pause(fmt.Sprintf("the run has used %d tokens, and its cap is %d; resume with a higher --max-total-tokens", tokens, limit))
	}
	if limit := caps.GetMaxCost(); limit > 0 && usage.GetCost() >= limit {
		a.pause(fmt.Sprintf("the run has cost %.4g, and its cap is %g; resume with a higher --max-cost", usage.GetCost(), limit))
	}
	if a.pausing() {
		return agent.ErrHalted
	}
	return nil
}

func (h *host) Authorize(ctx context.Context, _ *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	return h.attempt.authorize(ctx, h.call.view, action)
}

func (h *host) Observe(activity agent.Activity) {
	a, view := h.attempt, h.call.view
	a.mu.Lock()
	defer a.mu.Unlock()
	text, waiting := plaintext.ClipBytes(activity.Text, previewBytes), activity.Waiting
	if text == "" {
		text, waiting = view.GetActivity(), false
	}
	if h.unshown || text != view.GetActivity() || waiting != view.GetWaiting() || time.Since(view.GetActivityTime().AsTime()) >= pulse {
		h.unshown = false
		a.showActivity(view, text, waiting)
	}
}

func (a *Attempt) showActivity(view *runnerv1.Call, text string, waiting bool) {
	view.Activity, view.Waiting, view.ActivityTime = text, waiting, timestamppb.Now()
	a.journal.Call(view)
}
