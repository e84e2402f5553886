package api

import (
	"context"

	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
)

// GetCapabilities tells Qwen Code's clients what they may call. They look a feature up here before they use it.
func (s *Service) GetCapabilities(context.Context, *gatewayv1.GetCapabilitiesRequest) (*gatewayv1.GetCapabilitiesResponse, error) {
	return &gatewayv1.GetCapabilitiesResponse{
		V: 1, Mode: "native", Transports: []string{"rest"}, WorkspaceCwd: s.Server.GetWorkspaces()[0],
		Features: []string{
			"health", "capabilities", "client_heartbeat",
			"session_create", "session_scope_override", "session_load", "session_resume", "session_list", "session_close",
			"session_prompt", "session_cancel", "session_events", "session_permission_vote",
			"session_status", "session_context", "session_stats", "session_tasks", "session_supported_commands",
			"session_set_model", "session_approval_mode_control", "session_metadata",
		},
	}, nil
}
