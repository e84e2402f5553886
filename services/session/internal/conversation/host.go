package conversation

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// host joins the agent loop to a transcript, for one turn or one subagent.
type host struct {
	session  *Session
	log      *transcript.Log
	policy   *rules.Policy
	promptID string
	// subagent is nil for the conversation itself.
	subagent *subagent

	mu    sync.Mutex
	usage *agentv1.Usage
	// open are the calls that have no result yet.
	open []*agentv1.ToolCall
	// The answer that is being streamed.
	messageID                       string
	streamedText, streamedReasoning bool
}

func (h *host) add(batch store.Batch) {
	for _, e := range batch.Events {
		e.PromptId = h.promptID
	}
	h.log.Add(batch)
}

func (h *host) emit(events ...*sessionv1.Event) { h.add(store.Batch{Events: events}) }

// Append stores a message together with what clients see of it.
func (h *host) Append(m *agentv1.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.usage = model.AddUsage(h.usage, m.Usage)
	var batch store.Batch
	if h.subagent == nil {
		batch.Messages = []*agentv1.Message{m}
	} else {
		h.subagent.output(m) // it is never taken up again, so the store needs only its events
	}
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		if m.Reasoning != "" && !h.streamedReasoning {
			batch.Events = append(batch.Events, h.chunk("agent_thought_chunk", m.Reasoning))
		}
		if m.Text != "" && !h.streamedText {
			batch.Events = append(batch.Events, h.chunk("agent_message_chunk", m.Text))
		}
		for _, call := range m.ToolCalls {
			batch.Events = append(batch.Events, callBegan(call))
		}
		h.open = append(h.open, m.ToolCalls...)
		h.endMessage()
	case agentv1.Role_ROLE_TOOL:
		h.open = slices.DeleteFunc(h.open, func(call *agentv1.ToolCall) bool { return call.Id == m.ToolCallId })
		batch.Events = append(batch.Events, callEnded(m))
	case agentv1.Role_ROLE_SUMMARY:
		batch.Events = append(batch.Events, warning("The earlier conversation no longer fitted the model's context, so the model now sees a summary of it."))
		h.endMessage()
	}
	if h.subagent != nil && (m.Usage != nil || len(m.ToolCalls) > 0 || m.Refusal != nil) {
		batch.Agents = []*sessionv1.Task{h.subagent.count(h.usage, m)}
	}
	h.add(batch)
}

// chunk needs mu.
func (h *host) chunk(kind, text string) *sessionv1.Event {
	if h.messageID == "" {
		h.messageID = uuid.NewString()
	}
	return textUpdate(kind, h.messageID, text)
}

func (h *host) endMessage() { h.messageID, h.streamedText, h.streamedReasoning = "", false, false }

// Observe passes streamed text on.
func (h *host) Observe(a agent.Activity) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if a.Discard && h.messageID != "" {
		h.emit(update(&sessionv1.Update{SessionUpdate: "message_discarded", MessageId: h.messageID}))
		h.endMessage()
	}
	if a.ReasoningDelta != "" {
		h.streamedReasoning = true
		h.emit(h.chunk("agent_thought_chunk", a.ReasoningDelta))
	}
	if a.TextDelta != "" {
		h.streamedText = true
		h.emit(h.chunk("agent_message_chunk", a.TextDelta))
	}
}

// Commit stores what was appended.
func (h *host) Commit(_ context.Context, sync bool) error {
	if err := h.log.Commit(); err != nil || !sync {
		return err
	}
	return h.session.manager.Store.Sync()
}

// Admit sets no limit of its own.
func (h *host) Admit(ctx context.Context) error { return ctx.Err() }

// Authorize decides a call by the rules, and asks a person where they say so.
func (h *host) Authorize(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	decision := h.policy.Decide(action)
	progress := func(status string) {
		u := callUpdate(call.Id, call.Name, status)
		u.Title = plaintext.Valid(action.Summary)
		h.emit(update(u))
	}
	var refusal *agentv1.Refusal
	switch decision.Verdict {
	case rules.Deny:
		refusal = &agentv1.Refusal{Reason: decision.Reason}
	case rules.Ask:
		var err error
		if refusal, err = h.askAboutCall(ctx, call, action, decision); err != nil {
			return agent.Grant{}, err
		}
	}
	if refusal != nil {
		progress("pending")
		refusal.Action = action
		return agent.Grant{Refusal: refusal}, nil
	}
	progress("in_progress")
	if h.subagent != nil {
		h.subagent.did(call.Name, action.Summary)
	}
	// If a launch is cut off, the model must not be told that nothing happened.
	return agent.Grant{Writes: decision.Writes || call.Name == rules.ToolAgent || call.Name == rules.ToolWorkflow}, nil
}

// endOpenCalls shows the calls that were left without a result as failed. The agent loop tells the model.
func (h *host) endOpenCalls(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range h.open {
		h.emit(callCutOff(call.Id, call.Name, cause))
	}
	h.open = nil
}
