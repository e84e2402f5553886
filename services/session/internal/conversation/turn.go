package conversation

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

const (
	maxQueuedPrompts = 64
	maxNameLength    = 80
)

// turn answers one prompt, or with no text, the news of background work.
type turn struct {
	id, text string
	// call is the prompt's, for its caller and its trace.
	call   context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func newTurn(text string) *turn {
	return &turn{id: uuid.NewString(), text: text, call: context.Background(), done: make(chan struct{})}
}

// turnError is a failure that the transcript may tell of.
type turnError struct{ code, message string }

func (e *turnError) Error() string { return e.message }

// Prompt queues a turn, and gives the cursor that its events follow.
func (s *Session) Prompt(ctx context.Context, text string) (promptID string, after uint32, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return "", 0, ErrStopping
	}
	if len(s.queue) >= maxQueuedPrompts {
		return "", 0, status.Errorf(codes.ResourceExhausted, "%d prompts are waiting already", maxQueuedPrompts)
	}
	t, after := newTurn(text), s.log.Last()
	t.call = ctx
	s.queue = append(s.queue, t)
	if s.active != nil {
		// Stored, so that it gets an ending even if the process dies first.
		s.save(inTurn(t.id, event("prompt_queued", &sessionv1.EventData{PromptId: t.id, Message: text})))
	}
	s.advance()
	return t.id, after, nil
}

// CancelTurn stops the turn and drops those behind it.
func (s *Session) CancelTurn(ctx context.Context) error {
	s.mu.Lock()
	active := s.active
	if active == nil {
		s.mu.Unlock()
		return nil
	}
	active.cancel(cancelledBy(ctx))
	for _, dropped := range s.queue {
		s.save(turnDropped(dropped.id, errCancelled))
	}
	s.queue = nil
	// The user asked for quiet, so news that has already come waits for their next prompt.
	s.record.Notices = slices.Clone(s.record.Notices)
	for i := range s.record.Notices {
		s.record.Notices[i].Quiet = true
	}
	s.mu.Unlock()

	select {
	case <-active.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin needs mu. It fails once the session has stopped.
func (s *Session) begin(t *turn) bool {
	ctx, cancel := context.WithCancelCause(rpc.OnBehalf(s.ctx, t.call))
	if !s.spawn(func() { s.run(ctx, t) }) {
		cancel(nil)
		return false
	}
	t.cancel, s.active = cancel, t
	batch := s.takeNotices(t.id)
	batch.Events = slices.Insert(batch.Events, 0, inTurn(t.id, event("turn_started", &sessionv1.EventData{PromptId: t.id})))
	if t.text != "" {
		batch.Events = append(batch.Events, inTurn(t.id, textUpdate("user_message_chunk", "", t.text)))
		if s.record.Name == "" {
			s.record.Name = plaintext.ClipRunes(plaintext.OneLine(plaintext.ClipRunes(t.text, 10*maxNameLength)), maxNameLength)
		}
	}
	s.saveWith(batch)
	return true
}

func (s *Session) run(ctx context.Context, t *turn) {
	h := &host{session: s, log: s.log, promptID: t.id}
	err := h.conclude(ctx, s.respond(ctx, h, t.text))
	t.cancel(nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = nil
	s.save(turnEnded(t.id, err, h.usage))
	s.advance()
	close(t.done)
}

// conclude turns whatever ended the work into nil, errCancelled, errInterrupted or a *turnError.
func (h *host) conclude(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case err == nil:
		return nil
	case errors.Is(cause, errCancelled), errors.Is(cause, errInterrupted):
		err = cause
	default:
		err = h.session.explain(err)
	}
	h.endOpenCalls(err)
	return err
}

// explain keeps an unexpected cause out of the transcript: it may hold SQL.
func (s *Session) explain(err error) *turnError {
	if told, ok := errors.AsType[*turnError](err); ok {
		return told
	}
	if outage, ok := errors.AsType[*model.Outage](err); ok {
		return &turnError{"model_unavailable", outage.Error()}
	}
	if st, ok := status.FromError(err); ok {
		if st.Code() == codes.FailedPrecondition {
			return &turnError{"invalid_settings", st.Message()}
		}
		return &turnError{"internal", st.Message()}
	}
	s.manager.Log.Error("turn failed", zap.String("session", s.id), zap.Error(err))
	return &turnError{"internal", "internal error; see the server log"}
}

func turnEnded(promptID string, err error, usage *agentv1.Usage) *sessionv1.Event {
	data := &sessionv1.EventData{PromptId: promptID, Usage: usage}
	kind := "turn_complete"
	switch failed, told := errors.AsType[*turnError](err); {
	case err == nil:
		data.StopReason = "end_turn"
	case errors.Is(err, errCancelled):
		data.StopReason = "cancelled"
	case told:
		kind, data.Code, data.Message = "turn_error", failed.code, plaintext.Valid(failed.message)
	default:
		kind, data.Code, data.Message = "turn_error", "interrupted", "The turn was cut off: "+errInterrupted.Error()+"."
	}
	return inTurn(promptID, event(kind, data))
}

// turnDropped ends a prompt that never started. Run later, it would follow work that was cut off, perhaps with nobody there.
func turnDropped(promptID string, cause error) *sessionv1.Event {
	if !errors.Is(cause, errCancelled) {
		cause = &turnError{"interrupted", "A prompt that was waiting never started: " + errInterrupted.Error() + ". Send it again."}
	}
	return turnEnded(promptID, cause, nil)
}

// notify leaves news for the model, which starts a turn unless it is quiet. It needs mu; the caller saves and advances.
func (s *Session) notify(n store.Notice) {
	n.Summary, n.Text = plaintext.Valid(n.Summary), plaintext.Valid(n.Text)
	s.record.Notices = append(slices.Clip(s.record.Notices), n)
}

// takeNotices moves the news into the transcript, so it is neither lost nor told twice. It needs mu.
func (s *Session) takeNotices(promptID string) (batch store.Batch) {
	for _, n := range s.record.Notices {
		batch.Messages = append(batch.Messages, message(agentv1.Role_ROLE_USER, n.Text))
		batch.Events = append(batch.Events, inTurn(promptID, update(&sessionv1.Update{
			SessionUpdate: "task_notification", Content: textBlock(n.Summary), Meta: &sessionv1.Meta{TaskId: n.TaskID},
		})))
	}
	s.record.Notices = nil
	return batch
}

func message(role agentv1.Role, text string) *agentv1.Message {
	return &agentv1.Message{Role: role, Text: plaintext.Valid(text), Time: timestamppb.Now()}
}
