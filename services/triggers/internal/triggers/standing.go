package triggers

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

// standing says whether a trigger may start a run now.
type standing struct {
	// script is the workflow as it is on disk; nil if it cannot be read.
	script *configv1.LoadWorkflowResponse
	// ownerLeft is set if the owner is an admin no more.
	ownerLeft bool
	// blocked is empty if it may.
	blocked string
}

func standingOf(ctx context.Context, config configv1.ConfigServiceClient, t store.Trigger) (s standing, err error) {
	s.script, err = loadScript(ctx, config, t.GetTrigger().GetWorkspace(), t.Spec().GetWorkflow())
	if isRefusal(err) {
		return standing{blocked: status.Convert(err).Message()}, nil
	} else if err != nil {
		return s, err
	}
	if owner := t.GetTrigger().GetOwner(); t.GetOwnerHasToken() {
		isAdmin, err := hasAdminToken(ctx, config, owner)
		if err != nil {
			return s, err
		}
		if s.ownerLeft = !isAdmin; s.ownerLeft {
			s.blocked = "its owner " + owner.GetName() + " is no longer an admin; whoever confirms it takes it over"
		}
	}
	if s.script.GetWorkflow().GetDigest() != t.GetTrigger().GetDigest() && !s.ownerLeft {
		s.blocked = "the script has changed since it was confirmed"
	}
	return s, nil
}

func loadScript(ctx context.Context, config configv1.ConfigServiceClient, workspace, name string) (*configv1.LoadWorkflowResponse, error) {
	byName := &configv1.LoadWorkflowRequest_Name{Name: name}
	return config.LoadWorkflow(ctx, &configv1.LoadWorkflowRequest{Workspace: workspace, Target: byName})
}

func hasAdminToken(ctx context.Context, config configv1.ConfigServiceClient, person *accessv1.Person) (bool, error) {
	if person == nil {
		return false, nil
	}
	byName := &configv1.AuthenticateRequest_Name{Name: person.GetName()}
	found, err := config.Authenticate(ctx, &configv1.AuthenticateRequest{Credential: byName})
	return found.GetPerson().GetRole() == accessv1.Role_ROLE_ADMIN, err
}

// isRefusal reports whether another service has said no, as opposed to failing to answer.
func isRefusal(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.FailedPrecondition, codes.NotFound, codes.PermissionDenied, codes.DataLoss:
		return true
	}
	return false
}
