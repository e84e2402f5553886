package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ReconnectFor is how long a command waits for a server that has gone away.
const ReconnectFor = time.Minute

const reconnectEvery = 500 * time.Millisecond

// Follow hands a stream's messages to apply until that is done, and gives io.EOF if the stream ends first.
// When the connection drops it sends the request again, until patience runs out, so apply must move the request's cursor on.
func Follow[Request, Reply any](
	ctx context.Context, patience time.Duration,
	watch func(context.Context, *Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error),
	request *Request, apply func(*Reply) (done bool),
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var lost time.Time
	for {
		stream, err := watch(ctx, request)
		for err == nil {
			var reply *Reply
			if reply, err = stream.Recv(); err != nil {
				break
			}
			if apply(reply) {
				return nil
			}
			lost = time.Time{}
		}
		if lost.IsZero() {
			lost = time.Now()
		}
		if status.Code(err) != codes.Unavailable || time.Since(lost) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
	}
}
