package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
)

// errFull turns an agent away when the runner's own have taken the room since it polled. That is no reason to back off.
var errFull = temporal.NewApplicationErrorWithOptions("the runner is full", "", temporal.ApplicationErrorOptions{
	NextRetryDelay: retryDelay,
})

// work is the agent activity. Its error has Temporal send the agent to a runner again.
func (c *Cluster) work(activityCtx context.Context, id agentID) error {
	release := c.slots.tryPlaced()
	if release == nil {
		return errFull
	}
	defer release()
	defer beat(activityCtx)()
	g, err := c.guestFor(activityCtx, id.attemptID)
	if err != nil {
		c.Log.Warn("cannot reach the run's owner", zap.String("run", id.Run), zap.Error(err))
		return errors.New("cannot reach the run's owner; see the runner's log")
	} else if g == nil {
		return nil
	}
	// The agent outlives the activity's context: the owner says when it must stop.
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	stream, err := g.owner.Work(ctx)
	if err != nil {
		return withoutDetail(err)
	}
	h := &remoteHost{id: id, guest: g, stream: stream, replies: map[uint32]chan *workv1.Reply{}}
	hello := &workv1.Hello{RunId: id.Run, Attempt: id.Attempt, Call: id.Call, HasSnapshot: g.hasSnapshot()}
	h.send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Hello{Hello: hello}})
	first, err := stream.Recv()
	if err != nil {
		return withoutDetail(err)
	}

	halting, halt := context.WithCancel(c.leaving)
	defer halt()
	ended := make(chan error, 1)
	go func() {
		ended <- h.listen(halt)
		cancel()
	}()
	go func() {
		for wait(ctx, pulse) {
			h.send(&workv1.WorkRequest{})
		}
	}()
	outcome, err := c.runTask(ctx, h, first.GetTask(), halting.Done())
	if err := h.write.markEnd(); err != nil {
		c.Log.Warn("cannot mark the end of a write", zap.String("run", id.Run), zap.Error(err))
	}
	if ctx.Err() == nil {
		h.send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Done{Done: &workv1.Done{
			Text: outcome.Text, Json: outcome.JSON, Repaired: outcome.Repaired, Doubt: outcome.Doubt,
			Failure: outcome.Failure, AtEndpoint: outcome.AtEndpoint, Warnings: outcome.Warnings, Stop: stopOf(err),
		}}})
	}
	return withoutDetail(<-ended)
}

// withoutDetail turns the end of a stream into the activity's result, which Temporal stores.
func withoutDetail(err error) error {
	if errors.Is(err, io.EOF) || status.Code(err) == codes.NotFound {
		return nil
	}
	return errors.New("the stream to the run's owner ended: " + status.Code(err).String())
}

func (c *Cluster) runTask(ctx context.Context, h *remoteHost, task *workv1.Task, halt <-chan struct{}) (agent.Outcome, error) {
	kit, err := h.guest.kitFor(c, task.GetSnapshot())
	if err != nil {
		return agent.Outcome{}, err
	}
	h.guest.allow(task.GetAllow())
	prepared, warnings, err := kit.Prepare(ctx, task.GetCall().GetAgent())
	if err != nil {
		return agent.Outcome{Failure: err.Error()}, nil
	}
	ctx = telemetry.WithTraceParent(ctx, task.GetTraceParent())
	assigned := agent.Task{Call: task.GetCall(), Root: task.GetRoot(), History: task.GetHistory(), Stored: task.GetStored()}
	outcome, err := prepared.Run(ctx, assigned, h, halt)
	outcome.Warnings = append(outcome.Warnings, warnings...)
	return outcome, err
}

// remoteHost is the run's owner, as the agent loop sees it.
type remoteHost struct {
	id      agentID
	guest   *guest
	stream  workv1.WorkService_WorkClient
	sending sync.Mutex
	write   lastWrite

	mu       sync.Mutex
	asked    uint32
	replies  map[uint32]chan *workv1.Reply
	observed time.Time
}

func (h *remoteHost) send(request *workv1.WorkRequest) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = h.stream.Send(request) // listen learns why
}

func (h *remoteHost) listen(halt func()) error {
	for {
		response, err := h.stream.Recv()
		if err != nil {
			return err
		}
		if response.GetHalt() {
			halt()
		}
		h.mu.Lock()
		if waiting := h.replies[response.GetReply().GetQuestion()]; waiting != nil {
			waiting <- response.GetReply()
			delete(h.replies, response.GetReply().GetQuestion())
		}
		h.mu.Unlock()
	}
}

func (h *remoteHost) ask(ctx context.Context, request *workv1.WorkRequest) (*workv1.Reply, error) {
	waiting := make(chan *workv1.Reply, 1)
	h.mu.Lock()
	h.asked++
	request.Question, h.replies[h.asked] = h.asked, waiting
	h.mu.Unlock()
	h.send(request)
	select {
	case reply := <-waiting:
		return reply, errorOf(reply.GetStop())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (h *remoteHost) Append(message *agentv1.Message) {
	if message.GetRole() == agentv1.Role_ROLE_TOOL {
		h.write.ended()
	}
	h.send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Append{Append: message}})
}

func (h *remoteHost) Commit(ctx context.Context, sync bool) error {
	return commitPromptly(ctx, h.guest.runs, h.guest.lease, sync, func(ctx context.Context, sync bool) error {
		_, err := h.ask(ctx, &workv1.WorkRequest{Kind: &workv1.WorkRequest_Commit{Commit: sync}})
		if err == nil {
			h.write.committed()
		}
		return err
	})
}

// MayStart asks the owner too, which may have kept the run and given only this agent to another runner.
func (h *remoteHost) MayStart(ctx context.Context) error {
	return confirm(ctx, h.guest.runs, h.guest.lease, func() error {
		_, err := h.ask(ctx, &workv1.WorkRequest{Kind: &workv1.WorkRequest_Start{Start: true}})
		return err
	})
}

func (h *remoteHost) Admit(ctx context.Context) error {
	defer h.Spent(nil)
	return h.Reserve(ctx, &agentv1.Usage{})
}

func (h *remoteHost) Reserve(ctx context.Context, estimate *agentv1.Usage) error {
	_, err := h.ask(ctx, &workv1.WorkRequest{Kind: &workv1.WorkRequest_Admit{Admit: true}, Estimate: estimate})
	return err
}

func (h *remoteHost) Spent(usage *agentv1.Usage) {
	h.send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Spent{Spent: cmp.Or(usage, &agentv1.Usage{})}})
}

func (h *remoteHost) Recall(ctx context.Context, request *agentv1.RequestDigest) ([]*agentv1.Message, error) {
	reply, err := h.ask(ctx, &workv1.WorkRequest{Kind: &workv1.WorkRequest_Recall{Recall: request}})
	return reply.GetRecording(), err
}

func (h *remoteHost) Authorize(ctx context.Context, _ *agentv1.ToolCall, action *agentv1.Action) (agent.Grant, error) {
	reply, err := h.ask(ctx, &workv1.WorkRequest{Kind: &workv1.WorkRequest_Authorize{Authorize: cmp.Or(action, &agentv1.Action{})}})
	if marker := reply.GetEndMarker(); marker != "" {
		h.write.granted(marker)
	}
	h.guest.allow(reply.GetAllow())
	if mode := reply.GetApprovalMode(); mode != "" {
		h.guest.policy.SetMode(mode)
	}
	return agent.Grant{Writes: reply.GetWrites(), Refusal: reply.GetRefusal()}, err
}

// Observe passes on what the agent does, and of its streamed words only that they are coming.
func (h *remoteHost) Observe(activity agent.Activity) {
	h.mu.Lock()
	news := activity.Text != "" || time.Since(h.observed) > pulse
	if news {
		h.observed = time.Now()
	}
	h.mu.Unlock()
	if news {
		observed := &workv1.Activity{Text: activity.Text, Waiting: activity.Waiting}
		h.send(&workv1.WorkRequest{Kind: &workv1.WorkRequest_Observe{Observe: observed}})
	}
}
