package acpagent

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"github.com/skein/skein/cmd/skein/internal/cli"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// settings are what an editor lets a person choose. One that knows configOptions ignores modes.
func settings(state *sessionv1.SessionState) object {
	var modes, modeValues, models []object
	for _, mode := range cli.Modes() {
		modes = append(modes, object{"id": mode.ID, "name": mode.Name, "description": mode.Description})
		modeValues = append(modeValues, object{"value": mode.ID, "name": mode.Name, "description": mode.Description})
	}
	options := []object{selector("mode", "Approval mode", state.ApprovalMode, modeValues)}
	if state.Model != "" {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(append([]string{state.Model}, state.AvailableModels...)))) {
			models = append(models, object{"value": id, "name": id})
		}
		options = append(options, selector("model", "Model", state.Model, models))
	}
	return object{"modes": object{"currentModeId": state.ApprovalMode, "availableModes": modes}, "configOptions": options}
}

func selector(id, name, current string, values []object) object {
	return object{"id": id, "category": id, "name": name, "type": "select", "currentValue": current, "options": values}
}

func (a *agent) setMode(ctx context.Context, request *acp.SetSessionModeRequest) (any, error) {
	choice := &sessionv1.SetApprovalModeRequest{SessionId: string(request.SessionId), Mode: string(request.ModeId)}
	_, err := a.Sessions.SetApprovalMode(ctx, choice)
	return object{}, err
}

func (a *agent) setOption(ctx context.Context, request *struct{ SessionID, ConfigID, Value string }) (any, error) {
	var err error
	switch request.ConfigID {
	case "mode":
		_, err = a.Sessions.SetApprovalMode(ctx, &sessionv1.SetApprovalModeRequest{SessionId: request.SessionID, Mode: request.Value})
	case "model":
		_, err = a.Sessions.SetModel(ctx, &sessionv1.SetModelRequest{SessionId: request.SessionID, Model: request.Value})
	default:
		err = invalid("%q is not an option; there are mode and model", request.ConfigID)
	}
	if err != nil {
		return nil, err
	}
	return a.configOptions(ctx, request.SessionID)
}

func (a *agent) configOptions(ctx context.Context, id string) (object, error) {
	now, err := a.Sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
	if err != nil {
		return nil, err
	}
	return object{"configOptions": settings(now.State)["configOptions"]}, nil
}
