// Package feed follows a session's events.
package feed

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	reconnectFor   = time.Minute
	reconnectEvery = 500 * time.Millisecond
)

// Watch hands over a session's events until apply is done with them. It goes on from the last one when the connection to a server drops.
func Watch(ctx context.Context, sessions sessionv1.SessionServiceClient, request *sessionv1.WatchEventsRequest, apply func(*sessionv1.Event) (done bool)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for heard := time.Now(); ; {
		stream, err := sessions.WatchEvents(ctx, request)
		for connected := false; err == nil; connected = true {
			var batch *sessionv1.WatchEventsResponse
			if batch, err = stream.Recv(); connected {
				heard = time.Now()
			}
			for _, event := range batch.GetEvents() {
				if request.After = max(request.After, event.Id); apply(event) {
					return nil
				}
			}
		}
		if status.Code(err) != codes.Unavailable || time.Since(heard) > reconnectFor {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
	}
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

// Refuses reports whether a request ended in a no.
func Refuses(outcome *sessionv1.Outcome) bool {
	return outcome.GetOutcome() != "selected" || outcome.GetOptionId() == "cancel"
}
