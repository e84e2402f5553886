package api

import (
	"context"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// GetChanges gives what isolated agents changed.
func (s *Server) GetChanges(ctx context.Context, req *runnerv1.GetChangesRequest) (*runnerv1.GetChangesResponse, error) {
	handler, err := s.runs.Changes.Of(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	changes, err := handler.Get(ctx, req.GetCalls(), req.GetPatches())
	return &runnerv1.GetChangesResponse{Changes: changes}, err
}

// ApplyChanges merges changes into the checkout.
func (s *Server) ApplyChanges(ctx context.Context, req *runnerv1.ApplyChangesRequest) (*runnerv1.ApplyChangesResponse, error) {
	if err := s.runs.Changes.CheckApplicable(ctx, req.GetId()); err != nil {
		return nil, toStatus(err)
	}
	handler, err := s.runs.Changes.Of(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	outcome, err := handler.Apply(ctx, req)
	return &runnerv1.ApplyChangesResponse{Outcome: outcome}, err
}

// DiscardChanges drops changes.
func (s *Server) DiscardChanges(ctx context.Context, req *runnerv1.DiscardChangesRequest) (*runnerv1.DiscardChangesResponse, error) {
	handler, err := s.runs.Changes.Of(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	discarded, err := handler.Discard(ctx, req.GetCalls())
	return &runnerv1.DiscardChangesResponse{Discarded: discarded}, err
}
