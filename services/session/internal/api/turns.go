package api

import (
	"context"
	"strings"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/sessions"
)

const maxPromptBytes = 4 << 20

func (s *Server) Prompt(ctx context.Context, r *sessionv1.PromptRequest) (*sessionv1.PromptResponse, error) {
	text, err := promptText(r.Prompt)
	if err != nil {
		return nil, err
	}
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.PromptResponse, error) {
		id, after, err := session.Turns.Prompt(ctx, text)
		return &sessionv1.PromptResponse{PromptId: id, LastEventId: after, EventEpoch: eventEpoch}, err
	})
}

func promptText(blocks []*sessionv1.ContentBlock) (string, error) {
	var parts []string
	for _, block := range blocks {
		if block.Type != "" && block.Type != "text" {
			return "", fault.Invalid("a prompt holds only text, not %q", block.Type)
		}
		parts = append(parts, block.Text)
	}
	text := strings.Join(parts, "\n\n")
	if strings.TrimSpace(text) == "" {
		return "", fault.Invalid("the prompt is empty")
	}
	if len(text) > maxPromptBytes {
		return "", fault.Invalid("the prompt is over %d MiB; put the material in a file, and name it", maxPromptBytes>>20)
	}
	return text, nil
}

func (s *Server) CancelTurn(ctx context.Context, r *sessionv1.CancelTurnRequest) (*sessionv1.CancelTurnResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.CancelTurnResponse, error) {
		return &sessionv1.CancelTurnResponse{}, session.Turns.Cancel(ctx)
	})
}

func (s *Server) SetApprovalMode(ctx context.Context, r *sessionv1.SetApprovalModeRequest) (*sessionv1.SetApprovalModeResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.SetApprovalModeResponse, error) {
		return session.Choices.SetMode(ctx, r.Mode, r.PlanMode)
	})
}

func (s *Server) SetModel(ctx context.Context, r *sessionv1.SetModelRequest) (*sessionv1.SetModelResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.SetModelResponse, error) {
		return session.Choices.SetModel(ctx, r.Model)
	})
}

func (s *Server) AnswerPermission(ctx context.Context, r *sessionv1.AnswerPermissionRequest) (*sessionv1.AnswerPermissionResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.AnswerPermissionResponse, error) {
		return &sessionv1.AnswerPermissionResponse{}, session.Inbox.Answer(ctx, r)
	})
}
