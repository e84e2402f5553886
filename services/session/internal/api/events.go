package api

import (
	"context"

	"google.golang.org/grpc"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/sessions"
	"github.com/skein/skein/services/session/internal/transcript"
)

func eventPageSize(requested int32) int { return pageSize(requested, sessions.EventsPerPage, 10_000) }

func (s *Server) GetTranscript(ctx context.Context, r *sessionv1.GetTranscriptRequest) (*sessionv1.GetTranscriptResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	read := transcript.After
	if r.Backward {
		read = transcript.Before
	}
	query := transcript.Query{ID: view.ID, Cursor: r.Cursor, Limit: eventPageSize(r.Limit), PlanOnly: r.PlanOnly}
	page, err := read(ctx, s.sessions.Store, view.Head(r.Cursor), query)
	return &sessionv1.GetTranscriptResponse{Events: page.Events, NextCursor: page.Next, HasMore: page.More}, err
}

func (s *Server) WatchEvents(r *sessionv1.WatchEventsRequest, stream grpc.ServerStreamingServer[sessionv1.WatchEventsResponse]) error {
	return s.sessions.Watch(stream.Context(), s.router, r, stream.Send)
}

func (s *Server) WatchSessions(
	r *sessionv1.WatchSessionsRequest, stream grpc.ServerStreamingServer[sessionv1.WatchSessionsResponse],
) error {
	return s.sessions.Directory.Watch(stream.Context(), workspaceFilter(r.Cwd), stream.Send)
}
