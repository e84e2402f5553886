package api

import (
	"context"

	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// GetChanges gives what isolated agents changed.
func (s *Server) GetChanges(ctx context.Context, req *changesv1.GetChangesRequest) (*changesv1.GetChangesResponse, error) {
	handler, err := s.runs.Changes.Of(ctx, req.GetRunId())
	if err != nil {
		return nil, toStatus(err)
	}
	return handler.Get(ctx, req)
}

// ApplyChanges merges changes into the checkout.
func (s *Server) ApplyChanges(ctx context.Context, req *changesv1.ApplyChangesRequest) (*changesv1.ApplyChangesResponse, error) {
	if err := s.runs.Changes.CheckApplicable(ctx, req.GetRunId()); err != nil {
		return nil, toStatus(err)
	}
	handler, err := s.runs.Changes.Of(ctx, req.GetRunId())
	if err != nil {
		return nil, toStatus(err)
	}
	return handler.Apply(ctx, req)
}

// DiscardChanges drops changes.
func (s *Server) DiscardChanges(ctx context.Context, req *changesv1.DiscardChangesRequest) (*changesv1.DiscardChangesResponse, error) {
	handler, err := s.runs.Changes.Of(ctx, req.GetRunId())
	if err != nil {
		return nil, toStatus(err)
	}
	return handler.Discard(ctx, req)
}
