// Package sessionevent follows and reads a session's events, for the service and its clients alike.
package sessionevent

import (
	"context"

	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// RefuseOption is the id of the option that refuses a request. It is always the last.
const RefuseOption = "cancel"

// CommandCallPrefix starts the id of a call that a slash command made, and not the model.
const CommandCallPrefix = "command_"

// Watch hands over a session's events until apply is done with them. It goes on from the last one when the connection to a server drops.
func Watch(ctx context.Context, sessions sessionv1.SessionServiceClient, request *sessionv1.WatchEventsRequest, apply func(*sessionv1.Event) (done bool)) error {
	return rpc.Follow(ctx, rpc.ReconnectFor, sessions.WatchEvents, request, func(batch *sessionv1.WatchEventsResponse) bool {
		for _, event := range batch.GetEvents() {
			if request.After = max(request.After, event.Id); apply(event) {
				return true
			}
		}
		return false
	})
}

// Interaction is the request that a permission_request event tells of.
func Interaction(data *sessionv1.EventData) *sessionv1.Interaction {
	return &sessionv1.Interaction{
		RequestId: data.RequestId, Kind: data.Kind, Action: data.ToolCall, Options: data.Options, Deadline: data.Deadline,
		TaskId: data.TaskId, AcceptsText: data.AcceptsText, PlanExecutionMode: data.PlanExecutionMode,
	}
}

// Text is what a tool call's content says.
func Text(content []*sessionv1.ToolContent) (text string) {
	for _, part := range content {
		text += part.GetContent().GetText()
	}
	return text
}

// Argument is a string that the model gave a tool, or empty.
func Argument(call *sessionv1.Update, name string) string {
	return call.GetRawInput().GetStructValue().GetFields()[name].GetStringValue()
}

// Ended reports whether an update is a tool call's last.
func Ended(u *sessionv1.Update) bool {
	return u.GetStatus() == "completed" || u.GetStatus() == "failed"
}

// Refuses reports whether a request ended in a no, or was dismissed.
func Refuses(outcome *sessionv1.Outcome) bool {
	return outcome.GetOutcome() != "selected" || outcome.GetOptionId() == RefuseOption
}
