package api

import (
	"context"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// GetChanges gives what isolated agents changed.
func (s *Server) GetChanges(ctx context.Context, req *sessionv1.GetChangesRequest) (*sessionv1.GetChangesResponse, error) {
	handler, err := s.sessions.Changes(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	changes, err := handler.Get(ctx, req.GetCalls(), req.GetPatches())
	return &sessionv1.GetChangesResponse{Changes: changes}, err
}

// ApplyChanges merges changes into the checkout.
func (s *Server) ApplyChanges(ctx context.Context, req *sessionv1.ApplyChangesRequest) (*sessionv1.ApplyChangesResponse, error) {
	handler, err := s.sessions.Changes(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	outcome, err := handler.Apply(ctx, req)
	return &sessionv1.ApplyChangesResponse{Outcome: outcome}, err
}

// DiscardChanges drops changes.
func (s *Server) DiscardChanges(ctx context.Context, req *sessionv1.DiscardChangesRequest) (*sessionv1.DiscardChangesResponse, error) {
	handler, err := s.sessions.Changes(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	discarded, err := handler.Discard(ctx, req.GetCalls())
	return &sessionv1.DiscardChangesResponse{Discarded: discarded}, err
}
