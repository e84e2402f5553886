package conversation

import (
	"context"
	"math"
	"slices"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// unfinished is what a transcript has begun and not ended.
type unfinished struct {
	queued   []string
	turns    []string
	calls    []*sessionv1.Event
	requests []*sessionv1.Event
}

func (m *Manager) unfinished(ctx context.Context, record store.Record) (u unfinished, err error) {
	for after, more := record.BusyFrom, true; more; {
		var events []*sessionv1.Event
		if events, more, err = m.Store.Events(ctx, record.ID, store.Range{After: after, Through: math.MaxUint32, Limit: 1000}); err != nil {
			return u, err
		}
		for _, e := range events {
			u.add(e)
			after = e.Id
		}
	}
	return u, nil
}

func (u *unfinished) add(e *sessionv1.Event) {
	same := func(id string) bool { return id == e.PromptId }
	switch update := e.Data.Update; {
	case e.Type == "prompt_queued":
		u.queued = append(u.queued, e.PromptId)
	case e.Type == "turn_started":
		u.queued, u.turns = slices.DeleteFunc(u.queued, same), append(u.turns, e.PromptId)
	case e.Type == "turn_complete", e.Type == "turn_error":
		u.queued, u.turns = slices.DeleteFunc(u.queued, same), slices.DeleteFunc(u.turns, same)
	case e.Type == "permission_request":
		u.requests = append(u.requests, e)
	case e.Type == "permission_resolved":
		u.requests = slices.DeleteFunc(u.requests, func(r *sessionv1.Event) bool { return r.Data.RequestId == e.Data.RequestId })
	case update.GetSessionUpdate() == "tool_call":
		u.calls = append(u.calls, e)
	case sessionevent.Ended(update):
		u.calls = slices.DeleteFunc(u.calls, func(call *sessionv1.Event) bool { return call.Data.Update.ToolCallId == update.ToolCallId })
	}
}

// endings close it all, as cut off.
func (u unfinished) endings() (events []*sessionv1.Event) {
	for _, r := range u.requests {
		events = append(events, inTurn(r.PromptId, event("permission_resolved", &sessionv1.EventData{
			RequestId: r.Data.RequestId, Outcome: withdrawn(), Message: notAnswered(errInterrupted),
		})))
	}
	for _, call := range u.calls {
		events = append(events, inTurn(call.PromptId, callCutOff(call.Data.Update.ToolCallId, call.Data.Update.Meta.GetToolName(), errInterrupted)))
	}
	for _, id := range u.turns {
		events = append(events, turnEnded(id, errInterrupted, nil))
	}
	for _, id := range u.queued {
		events = append(events, turnDropped(id, errInterrupted))
	}
	return events
}

// repair ends the turn, the requests and the subagents that a dead owner left. It repeats none of their work.
func (s *Session) repair(ctx context.Context) error {
	m := s.manager
	left, err := m.unfinished(ctx, s.record)
	if err != nil {
		return err
	}
	tasks, err := m.Store.Agents(ctx, s.id)
	if err != nil {
		return err
	}
	var notices []store.Notice
	for _, task := range tasks {
		if task.Status != "running" {
			continue
		}
		if err := s.repairAgent(ctx, task); err != nil {
			return err
		}
		if task.IsBackgrounded {
			notices = append(notices, agentNotice(task, answerText(task, ""), true))
		}
	}

	s.log.Skip()
	s.mu.Lock()
	for _, n := range notices {
		s.notify(n)
	}
	s.save(left.endings()...)
	s.mu.Unlock()
	return s.log.Commit()
}

func (s *Session) repairAgent(ctx context.Context, task *sessionv1.Task) error {
	own, err := s.manager.Store.Get(ctx, task.TranscriptSessionId)
	if err != nil {
		return err
	}
	left, err := s.manager.unfinished(ctx, own)
	if err != nil {
		return err
	}
	// It ended when it was last heard from, not now.
	endTask(task, max(task.StartTime, float64(own.Updated.UnixMilli())), errInterrupted)
	own.Closed = true
	log := s.openLog(own.ID, own.LastEvent)
	log.Skip()
	log.Add(store.Batch{State: &own.State, Agents: []*sessionv1.Task{task}, Events: append(left.endings(), event("session_closed", &sessionv1.EventData{}))})
	s.manager.Transcripts.Publish(s.id, task.Id, task)
	return log.Commit()
}

func notAnswered(cause error) string { return "Not answered: " + cause.Error() + "." }
