package chatui

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// session is what the screen knows of the session, and the calls that change it.
type session struct {
	id     string
	client sessionv1.SessionServiceClient
	outbox *outbox

	workspace string
	state     *sessionv1.SessionState
	// wantedMode is a change of mode that is on its way.
	wantedMode string
	commands   []*sessionv1.Command
	tasks      map[string]*sessionv1.Task
	tokens     int64
	// busySince is zero between turns.
	busySince time.Time
	// queued are the prompts whose turns have not begun.
	queued []string
	// used is set once it has had a prompt.
	used bool
}

func (s *session) busy() bool { return !s.busySince.IsZero() || len(s.queued) > 0 }

func (s *session) hasBackgroundWork() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.tasks)), (*sessionv1.Task).GetIsBackgrounded)
}

func (s *session) apply(payload sessionevent.Payload) {
	switch p := payload.(type) {
	case sessionevent.TurnStarted:
		s.busySince, s.used = time.Now(), true
	case sessionevent.TurnEnded:
		s.busySince = time.Time{}
		s.tokens += model.TotalTokens(p.Usage)
	case sessionevent.UserMessage:
		s.unqueue(p.Text)
	case sessionevent.ModeChanged:
		s.state.ApprovalMode = p.Next
		if s.wantedMode == p.Next {
			s.wantedMode = ""
		}
	case sessionevent.ModelChanged:
		s.state.Model = p.Next
	case sessionevent.TaskChanged:
		if p.Task.Status == sessionevent.TaskRunning || p.Task.Status == sessionevent.TaskPausing {
			s.tasks[p.Task.Id] = p.Task
		} else {
			delete(s.tasks, p.Task.Id)
		}
	}
}

// send queues a prompt, or with a leading ! a shell command. refused is called if the service does not take it.
func (s *session) send(text string, refused func()) {
	// A change of mode that is on its way goes with the prompt too, so that the prompt fails if the change does.
	prompt := &sessionv1.PromptRequest{SessionId: s.id, ApprovalMode: s.wantedMode}
	line, isShell := strings.CutPrefix(text, "!")
	prompt.Prompt, prompt.Shell = []*sessionv1.ContentBlock{sessionevent.TextBlock(line)}, isShell
	s.queued, s.used = append(s.queued, text), true
	ask(s.outbox, s.client.Prompt, prompt, func(sent *sessionv1.PromptResponse) {
		if sent == nil && s.unqueue(text) {
			refused()
		}
	})
}

func (s *session) unqueue(text string) bool {
	i := slices.Index(s.queued, text)
	if i >= 0 {
		s.queued = slices.Delete(s.queued, i, i+1)
	}
	return i >= 0
}

// interrupt stops the turn, and gives the prompts behind it, which are dropped too.
func (s *session) interrupt() (dropped []string) {
	dropped, s.queued = s.queued, nil
	ask(s.outbox, s.client.CancelTurn, &sessionv1.CancelTurnRequest{SessionId: s.id}, nil)
	return dropped
}

func (s *session) setMode(mode string) {
	s.wantedMode = mode
	request := &sessionv1.SetApprovalModeRequest{SessionId: s.id, Mode: mode}
	ask(s.outbox, s.client.SetApprovalMode, request, func(set *sessionv1.SetApprovalModeResponse) {
		if s.wantedMode == mode && (set.GetMode() != mode || set.GetPrevious() == mode) {
			s.wantedMode = "" // no event will name it
		}
	})
}

func (s *session) setModel(id string) {
	ask(s.outbox, s.client.SetModel, &sessionv1.SetModelRequest{SessionId: s.id, Model: id}, nil)
}

func (s *session) answer(r *request, outcome *sessionv1.Outcome) {
	if outcome == nil {
		return
	}
	r.answered = true
	ask(s.outbox, s.client.AnswerPermission, &sessionv1.AnswerPermissionRequest{
		SessionId: s.id, RequestId: r.RequestId, Outcome: outcome, ExpectedPlanExecutionMode: r.PlanExecutionMode,
	}, func(taken *sessionv1.AnswerPermissionResponse) {
		r.answered, r.shown = taken != nil, time.Time{}
	})
}

// loadCommands calls loaded once it has the session's commands.
func (s *session) loadCommands(loaded func()) {
	s.outbox.calls = append(s.outbox.calls, func() func() {
		supported, err := s.client.GetSupportedCommands(s.outbox.ctx, &sessionv1.GetSupportedCommandsRequest{SessionId: s.id})
		return func() {
			if err == nil { // else the settings are broken, which the next turn says
				s.commands = supported.AvailableCommands
				loaded()
			}
		}
	})
}
