// Package projection is the service that shows a session's plan and agents as a Session Workflow.
package projection

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session-projection/internal/fold"
)

// Service implements skein.projection.v1. It keeps nothing between calls, so any number of replicas agree.
type Service struct {
	projectionv1.UnimplementedProjectionServiceServer
	sessions sessionv1.SessionServiceClient
}

// New returns the service.
func New(sessions sessionv1.SessionServiceClient) *Service { return &Service{sessions: sessions} }

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	projectionv1.RegisterProjectionServiceServer(server, s)
}

// GetWorkflow gives the view as it is now.
func (s *Service) GetWorkflow(ctx context.Context, req *projectionv1.GetWorkflowRequest) (*projectionv1.GetWorkflowResponse, error) {
	var whole *projectionv1.GetWorkflowResponse
	err := s.follow(ctx, req.GetSessionId(), func(first *projectionv1.WatchWorkflowResponse) error {
		whole = &projectionv1.GetWorkflowResponse{Plan: first.Plan, Agents: first.Agents, Deliverables: first.Deliverables}
		return io.EOF
	})
	return whole, err
}

// WatchWorkflow sends the whole view, then what changes.
func (s *Service) WatchWorkflow(
	req *projectionv1.WatchWorkflowRequest, stream grpc.ServerStreamingServer[projectionv1.WatchWorkflowResponse],
) error {
	return s.follow(stream.Context(), req.GetSessionId(), stream.Send)
}

// follow folds a session's events, and sends the changes once it has reached the
// present. It stops when the session closes, or when send returns io.EOF.
func (s *Service) follow(ctx context.Context, sessionID string, send func(*projectionv1.WatchWorkflowResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	source, err := s.sessions.WatchEvents(ctx, &sessionv1.WatchEventsRequest{SessionId: sessionID, PlanOnly: true, WithTasks: true})
	if err != nil {
		return err
	}
	view, present := fold.New(), false
	for closed := false; !closed; {
		batch, err := source.Recv()
		if closed = errors.Is(err, io.EOF); err != nil && !closed {
			return err
		}
		for _, event := range batch.GetEvents() {
			view.Apply(event)
			present = present || sessionevent.KindOf(event) == sessionevent.KindReplayComplete
		}
		if !present && !closed {
			continue
		}
		if changes := view.Changes(); changes != nil {
			if err := send(changes); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
