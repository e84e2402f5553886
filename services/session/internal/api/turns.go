package api

import (
	"cmp"
	"context"
	"strings"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/sessions"
	"github.com/skein/skein/services/session/internal/turns"
)

const (
	maxPromptBytes     = 4 << 20
	maxPromptIDBytes   = 64
	promptIDCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
)

func (s *Server) Prompt(ctx context.Context, r *sessionv1.PromptRequest) (*sessionv1.PromptResponse, error) {
	text, err := promptText(r.Prompt)
	if err != nil {
		return nil, err
	}
	if len(r.PromptId) > maxPromptIDBytes || strings.Trim(r.PromptId, promptIDCharacters) != "" {
		return nil, fault.Invalid("a promptId has up to %d letters, digits, - and _", maxPromptIDBytes)
	}
	prompt := turns.Prompt{ID: r.PromptId, Text: text, Shell: r.Shell, Mode: r.ApprovalMode, PlanFirst: r.PlanMode}
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.PromptResponse, error) {
		receipt, duplicate, err := session.Turns.Accept(ctx, prompt)
		return &sessionv1.PromptResponse{
			PromptId: receipt.PromptID, LastEventId: receipt.After, EventEpoch: eventEpoch, Duplicate: duplicate,
		}, err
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
		return session.Choices.SetModel(ctx, cmp.Or(r.Model, r.ModelId))
	})
}

func (s *Server) AnswerPermission(ctx context.Context, r *sessionv1.AnswerPermissionRequest) (*sessionv1.AnswerPermissionResponse, error) {
	return inSession(ctx, s, r.SessionId, func(session *sessions.Session) (*sessionv1.AnswerPermissionResponse, error) {
		return &sessionv1.AnswerPermissionResponse{}, session.Inbox.Answer(ctx, r)
	})
}
