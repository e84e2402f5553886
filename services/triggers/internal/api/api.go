// Package api is the service's gRPC handlers.
package api

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/signature"
	"github.com/skein/skein/services/triggers/internal/store"
	"github.com/skein/skein/services/triggers/internal/triggers"
)

// Server implements skein.triggers.v1.TriggerService.
type Server struct {
	triggersv1.UnimplementedTriggerServiceServer
	Reader  *triggers.Reader
	Editor  *triggers.Editor
	Starter *triggers.Starter
	Inbox   triggers.Inbox
}

// CreateTrigger adds or replaces a trigger.
func (s *Server) CreateTrigger(ctx context.Context, req *triggersv1.CreateTriggerRequest) (*triggersv1.CreateTriggerResponse, error) {
	id, err := s.Editor.Create(ctx, req)
	if err != nil {
		return nil, toStatus(err)
	}
	shown, err := s.Reader.Get(ctx, id)
	return &triggersv1.CreateTriggerResponse{Trigger: shown.GetTrigger()}, toStatus(err)
}

// ListTriggers gives a workspace's triggers.
func (s *Server) ListTriggers(ctx context.Context, req *triggersv1.ListTriggersRequest) (*triggersv1.ListTriggersResponse, error) {
	all, err := s.Reader.List(ctx, req.GetWorkspace())
	return &triggersv1.ListTriggersResponse{Triggers: all}, toStatus(err)
}

// GetTrigger gives one.
func (s *Server) GetTrigger(ctx context.Context, req *triggersv1.GetTriggerRequest) (*triggersv1.GetTriggerResponse, error) {
	return s.showAfter(ctx, req, func(store.Trigger) error { return nil })
}

// RunTrigger fires one now.
func (s *Server) RunTrigger(ctx context.Context, req *triggersv1.RunTriggerRequest) (*triggersv1.RunTriggerResponse, error) {
	t, err := s.Reader.Find(ctx, req.GetWorkspace(), req.GetName())
	if err != nil {
		return nil, toStatus(err)
	}
	firing, err := s.Starter.RunNow(ctx, t, req.ArgsJson)
	return &triggersv1.RunTriggerResponse{Firing: firing}, toStatus(err)
}

// PauseTrigger pauses one, or lets it go on.
func (s *Server) PauseTrigger(ctx context.Context, req *triggersv1.PauseTriggerRequest) (*triggersv1.PauseTriggerResponse, error) {
	shown, err := s.showAfter(ctx, req, func(t store.Trigger) error { return s.Editor.SetPaused(ctx, t, !req.GetResume()) })
	return &triggersv1.PauseTriggerResponse{Trigger: shown.GetTrigger()}, err
}

// ConfirmTrigger accepts an edited script.
func (s *Server) ConfirmTrigger(ctx context.Context, req *triggersv1.ConfirmTriggerRequest) (*triggersv1.ConfirmTriggerResponse, error) {
	shown, err := s.showAfter(ctx, req, func(t store.Trigger) error { return s.Editor.Confirm(ctx, t, req.GetDigest()) })
	return &triggersv1.ConfirmTriggerResponse{Trigger: shown.GetTrigger()}, err
}

// DeleteTrigger removes one.
func (s *Server) DeleteTrigger(ctx context.Context, req *triggersv1.DeleteTriggerRequest) (*triggersv1.DeleteTriggerResponse, error) {
	t, err := s.Reader.Find(ctx, req.GetWorkspace(), req.GetName())
	if err == nil {
		err = s.Editor.Delete(ctx, t)
	}
	return &triggersv1.DeleteTriggerResponse{}, toStatus(err)
}

// DeliverWebhook stores a delivery.
func (s *Server) DeliverWebhook(ctx context.Context, req *triggersv1.DeliverWebhookRequest) (*triggersv1.DeliverWebhookResponse, error) {
	outcome, err := s.Inbox.Deliver(ctx, req)
	return &triggersv1.DeliverWebhookResponse{Outcome: outcome}, toStatus(err)
}

type namesTrigger interface {
	GetWorkspace() string
	GetName() string
}

// showAfter does something to the trigger that a request names, and gives it as it then is.
func (s *Server) showAfter(ctx context.Context, req namesTrigger, do func(store.Trigger) error) (*triggersv1.GetTriggerResponse, error) {
	t, err := s.Reader.Find(ctx, req.GetWorkspace(), req.GetName())
	if err == nil {
		err = do(t)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	shown, err := s.Reader.Get(ctx, t.ID())
	return shown, toStatus(err)
}

// toStatus passes on another service's status, and leaves what it does not know to the interceptor, which logs it.
func toStatus(err error) error {
	var code codes.Code
	switch {
	case errors.Is(err, triggers.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, triggers.ErrNotFound), errors.Is(err, store.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, triggers.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, triggers.ErrRefused):
		code = codes.FailedPrecondition
	case errors.Is(err, triggers.ErrTooMany):
		code = codes.ResourceExhausted
	case errors.Is(err, signature.ErrMismatch):
		code = codes.PermissionDenied
	default:
		return err
	}
	return status.Error(code, err.Error())
}
