package chatui

import (
	"context"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/status"
)

// callEnded carries what to do, on the screen's goroutine, now that a call to the service has returned.
type callEnded struct{ then func() }

// outbox holds calls to the service, which go one at a time so that they keep their order.
type outbox struct {
	ctx context.Context
	log *transcript

	calls   []func() (then func())
	calling bool
}

// ask queues a call to the service. Its error is shown, and then, if given, gets the reply: nil after an error.
func ask[Request, Reply, Option any](
	o *outbox, method func(context.Context, Request, ...Option) (*Reply, error), request Request, then func(*Reply),
) {
	o.calls = append(o.calls, func() func() {
		reply, err := method(o.ctx, request)
		return func() {
			if err != nil {
				o.log.fail(status.Convert(err).Message())
			}
			if then != nil {
				then(reply)
			}
		}
	})
}

// next gives the call that is due, or nil.
func (o *outbox) next() tea.Cmd {
	if o.calling || len(o.calls) == 0 {
		return nil
	}
	call := o.calls[0]
	o.calling, o.calls = true, o.calls[1:]
	return func() tea.Msg { return callEnded{call()} }
}

func (o *outbox) ended(call callEnded) {
	o.calling = false
	call.then()
}
