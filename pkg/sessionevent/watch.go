package sessionevent

import (
	"context"

	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Watch hands over a session's events until apply is done with them.
// It goes on from the last one when the connection to a server drops.
func Watch(
	ctx context.Context, sessions sessionv1.SessionServiceClient, request *sessionv1.WatchEventsRequest,
	apply func(*sessionv1.Event) (done bool),
) error {
	return rpc.Follow(ctx, rpc.ReconnectFor, sessions.WatchEvents, request, func(batch *sessionv1.WatchEventsResponse) bool {
		for _, event := range batch.GetEvents() {
			request.After = max(request.After, event.Id)
			if apply(event) {
				return true
			}
		}
		return false
	})
}
