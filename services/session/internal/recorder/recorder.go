// Package recorder joins the agent loop to a transcript: it is the agent.Host of a turn or a subagent.
package recorder

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// Subagent hears what a subagent does, to keep its task up to date.
type Subagent interface {
	// Appended gives the task's new state if the message changed it, and otherwise nil. usage is the total so far.
	Appended(m *agentv1.Message, usage *agentv1.Usage) *sessionv1.Task
	CallAllowed(tool, summary string)
	// Waiting is told why the model has not answered yet, and "" once it does.
	Waiting(reason string)
}

// Recorder writes one turn, or one subagent's work, to its transcript.
type Recorder struct {
	// Policy decides the tool calls, and Model is the id of the model that is asked. Both are set before the agent runs.
	Policy *rules.Policy
	Model  string

	session *state.Session
	inbox   *requests.Inbox
	log     *transcript.Log
	source  requests.Source
	// subagent is nil for a turn.
	subagent Subagent

	mu    sync.Mutex
	meter meter
	// waiting is the last reason given for why the model has not answered.
	waiting string
	// unreported is spend that the runner has not been told of.
	unreported []*spendv1.Spend
	// open are the calls that have no result yet.
	open     []*agentv1.ToolCall
	streamed streamedMessage
}

// streamedMessage is the model's answer while it arrives.
type streamedMessage struct {
	id                    string
	hasText, hasReasoning bool
}

// ForTurn records a prompt's turn in the session's own transcript.
func ForTurn(session *state.Session, inbox *requests.Inbox, promptID string) *Recorder {
	return &Recorder{session: session, inbox: inbox, log: session.Log, source: requests.Source{PromptID: promptID}}
}

// ForSubagent records a subagent in a transcript of its own, as one turn with the task's id.
func ForSubagent(session *state.Session, inbox *requests.Inbox, log *transcript.Log, taskID string, subagent Subagent) *Recorder {
	source := requests.Source{PromptID: taskID, TaskID: taskID}
	return &Recorder{session: session, inbox: inbox, log: log, source: source, subagent: subagent}
}

// PromptID names the turn.
func (r *Recorder) PromptID() string { return r.source.PromptID }

// Add queues a batch with more events, all of which belong to this turn.
func (r *Recorder) Add(batch store.Batch, events ...sessionevent.Payload) {
	for _, p := range events {
		batch.Events = append(batch.Events, sessionevent.InTurn(r.source.PromptID, p))
	}
	r.log.Add(batch)
}

// Emit queues events of this turn.
func (r *Recorder) Emit(events ...sessionevent.Payload) { r.Add(store.Batch{}, events...) }

// Warn shows the warnings that are not empty.
func (r *Recorder) Warn(warnings ...string) {
	for _, text := range warnings {
		if text != "" {
			r.Emit(sessionevent.Warning{Text: text})
		}
	}
}

// Message makes an entry of the model's history.
func Message(role agentv1.Role, text string) *agentv1.Message {
	return &agentv1.Message{Role: role, Text: plaintext.Valid(text), Time: timestamppb.Now()}
}

// Append stores a message together with what clients see of it.
func (r *Recorder) Append(m *agentv1.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.received(m.Usage)
	r.noteSpend(m)
	r.setWaiting("")
	var batch store.Batch
	// A subagent is never continued, so the store needs only its events.
	if r.subagent == nil {
		batch.Messages = []*agentv1.Message{m}
	} else if task := r.subagent.Appended(m, r.meter.usage); task != nil {
		batch.Agents = []*sessionv1.Task{task}
	}
	r.Add(batch, r.show(m)...)
}

// show needs mu.
func (r *Recorder) show(m *agentv1.Message) (events []sessionevent.Payload) {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		if m.Reasoning != "" && !r.streamed.hasReasoning {
			events = append(events, sessionevent.AgentThought{MessageID: r.messageID(), Text: m.Reasoning})
		}
		if m.Text != "" && !r.streamed.hasText {
			events = append(events, sessionevent.AgentText{MessageID: r.messageID(), Text: m.Text})
		}
		for _, call := range m.ToolCalls {
			events = append(events, calls.Started(call))
		}
		r.open, r.streamed = append(r.open, m.ToolCalls...), streamedMessage{}
	case agentv1.Role_ROLE_TOOL:
		r.forget(m.ToolCallId)
		events = append(events, calls.Ended(m))
	case agentv1.Role_ROLE_NOTE:
		if m.Refusal != nil {
			events = blockedJob(uuid.NewString(), m)
		}
	case agentv1.Role_ROLE_SUMMARY:
		const text = "The earlier conversation no longer fitted the model's context, so the model now sees a summary of it."
		events, r.streamed = append(events, sessionevent.Warning{Text: text}), streamedMessage{}
	}
	return events
}

// messageID needs mu.
func (r *Recorder) messageID() string {
	if r.streamed.id == "" {
		r.streamed.id = uuid.NewString()
	}
	return r.streamed.id
}

// forget needs mu.
func (r *Recorder) forget(callID string) {
	r.open = slices.DeleteFunc(r.open, func(call *agentv1.ToolCall) bool { return call.Id == callID })
}

// Observe passes on streamed text, and the reason for a wait.
func (r *Recorder) Observe(a agent.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.Waiting {
		r.setWaiting(a.Text)
	} else if a.TextDelta != "" || a.ReasoningDelta != "" {
		r.setWaiting("")
	}
	if a.Discard && r.streamed.id != "" {
		r.Emit(sessionevent.MessageDiscarded{MessageID: r.streamed.id})
		r.streamed = streamedMessage{}
	}
	if a.ReasoningDelta != "" {
		r.streamed.hasReasoning = true
		r.Emit(sessionevent.AgentThought{MessageID: r.messageID(), Text: a.ReasoningDelta})
	}
	if a.TextDelta != "" {
		r.streamed.hasText = true
		r.Emit(sessionevent.AgentText{MessageID: r.messageID(), Text: a.TextDelta})
	}
}

// setWaiting needs mu. The end of a wait needs no event of its own, as one with the model's words follows.
func (r *Recorder) setWaiting(reason string) {
	if reason == r.waiting {
		return
	}
	r.waiting = reason
	if reason != "" {
		r.Emit(sessionevent.ModelWaiting{Reason: reason})
	}
	if r.subagent != nil {
		r.subagent.Waiting(reason)
	}
}

// Commit stores what was appended.
func (r *Recorder) Commit(ctx context.Context, sync bool) error {
	r.reportSpend(ctx)
	if err := r.log.Commit(); err != nil || !sync {
		return err
	}
	return r.session.Store.Sync()
}

// Admit counts a request, unless the owner has nothing left for today.
func (r *Recorder) Admit(ctx context.Context) error {
	if err := r.checkDailyCost(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.sent()
	return ctx.Err()
}

// Authorize decides a call by the rules, and asks a person where they say so.
func (r *Recorder) Authorize(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	grant, err := r.inbox.Authorize(ctx, r.Policy, r.source, call, action)
	if err != nil {
		return grant, err
	}
	if grant.Refusal != nil {
		r.Emit(calls.Decided(call, action, sessionevent.CallPending))
		return grant, nil
	}
	r.Emit(calls.Decided(call, action, sessionevent.CallInProgress))
	if r.subagent != nil {
		r.subagent.CallAllowed(call.Name, action.Summary)
	}
	// If a launch is cut off, the model must not be told that nothing happened.
	grant.Writes = grant.Writes || call.Name == rules.ToolAgent || call.Name == rules.ToolWorkflow
	return grant, nil
}
