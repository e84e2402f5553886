package api

import (
	"context"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func (s *Server) PreviewSession(ctx context.Context, r *sessionv1.PreviewSessionRequest) (*sessionv1.PreviewSessionResponse, error) {
	record, err := s.sessions.Preview(ctx, r.Cwd)
	if err != nil {
		return nil, err
	}
	shown, err := s.sessions.Settings.State(ctx, record)
	if err != nil {
		return nil, err
	}
	supported, err := s.sessions.Settings.SupportedCommands(ctx, record)
	return &sessionv1.PreviewSessionResponse{State: shown, AvailableCommands: supported.GetAvailableCommands()}, err
}
