package cluster

import (
	"context"
	"sync"

	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
)

// KeepJobs opens a stream that outlasts the agent's own, for what the sandbox blocks in its background commands.
// It waits until the owner has taken the stream, so that the run cannot end without hearing from it.
func (h *remoteHost) KeepJobs(watch agent.JobWatch) {
	life, end := context.WithCancel(h.guest.ctx)
	stream, err := h.guest.owner.Work(life)
	if err == nil {
		hello := &workv1.Hello{RunId: h.id.Run, Attempt: h.id.Attempt, Call: h.id.Call, Jobs: true}
		_ = stream.Send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Hello{Hello: hello}}) // Recv fails too
		_, err = stream.Recv()
	}
	running, stop := context.WithCancel(life)
	if err != nil {
		// With no one to report to, they must not go on.
		stop()
		watch(running, h.Append)
		end()
		return
	}
	go func() {
		defer end()
		for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
			stop()
		}
	}()
	go func() {
		var sending sync.Mutex
		watch(running, func(note *agentv1.Message) {
			sending.Lock()
			defer sending.Unlock()
			_ = stream.Send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Append{Append: note}}) // the owner has gone
		})
		_ = stream.CloseSend()
	}()
}

// followJobs is the owner's end of that stream. At the attempt's end it has the worker end the commands, and hears the rest.
func (t *ticket) followJobs(stream workv1.WorkService_WorkServer) error {
	following, stop := context.WithCancel(stream.Context())
	defer stop()
	requests, send := pump(following, stream)
	t.host.KeepJobs(func(ctx context.Context, report func(*agentv1.Message)) {
		defer stop()
		send(&workv1.WorkResponse{})
		defer context.AfterFunc(ctx, func() {
			send(&workv1.WorkResponse{Kind: &workv1.WorkResponse_Halt{Halt: true}})
			wait(following, maxSilence) // a frozen worker must not hold up the run's end
			stop()
		})()
		for {
			select {
			case request, open := <-requests:
				if !open {
					return
				} else if note := request.GetAppend(); note.GetRefusal() != nil {
					report(note)
				}
			case <-following.Done():
				return
			}
		}
	})
	<-following.Done()
	return nil
}
