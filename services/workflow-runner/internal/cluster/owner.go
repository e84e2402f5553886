package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
)

// maxSilence is how long a worker that Temporal has replaced may say nothing before it is cut off.
const maxSilence = 3 * pulse

// ticket is an agent that waits for a worker, or has one. One goroutine, in Cluster.place, drives it.
type ticket struct {
	scope engine.Scope
	task  agent.Task
	host  engine.Host
	halt  <-chan struct{}
	// arrivals brings each worker that Temporal sends.
	arrivals chan *arrival
	over     chan struct{}
}

type arrival struct {
	hello  *workv1.Hello
	stream workv1.WorkService_WorkServer
	// dismissed ends the stream with its error, after which the worker can write nothing.
	dismissed chan error
}

var (
	errNoWork   = status.Error(codes.NotFound, "the agent needs no more work")
	errReplaced = status.Error(codes.Aborted, "the agent goes on elsewhere")
)

// serve is the host of one worker, until it is done or lost. Temporal may send a
// successor while it is well, as after Temporal's own restart; it then finishes
// its turn first, so that no command is cut off.
func (t *ticket) serve(ctx context.Context, worker *arrival) (done *workv1.Done, successor *arrival) {
	var answering sync.WaitGroup
	defer answering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests, send := pump(ctx, worker.stream)
	halt := func() { go send(&workv1.WorkResponse{Kind: &workv1.WorkResponse_Halt{Halt: true}}) }

	task := &workv1.Task{
		Call: t.task.Call, Root: t.task.Root, History: t.task.History, Stored: t.task.Stored,
		Allow: t.scope.Allowed(), TraceParent: telemetry.TraceParent(ctx),
	}
	if !worker.hello.GetHasSnapshot() {
		task.Snapshot = t.scope.Snapshot
	}
	send(&workv1.WorkResponse{Kind: &workv1.WorkResponse_Task{Task: task}})

	heard, pausing := time.Now(), t.halt
	for {
		var cutOff <-chan time.Time
		if successor != nil {
			// If this process was the silent one, the worker's words are still on their way.
			cutOff = time.After(max(time.Until(heard.Add(maxSilence)), pulse/2))
		}
		select {
		case request, open := <-requests:
			if heard = time.Now(); !open || request.GetDone() != nil {
				return request.GetDone(), successor
			}
			t.host.Heartbeat()
			if t.record(request); request.GetQuestion() != 0 {
				answering.Go(func() { send(&workv1.WorkResponse{Kind: &workv1.WorkResponse_Reply{Reply: t.answer(ctx, request)}}) })
			}
		case next := <-t.arrivals:
			if successor != nil {
				successor.dismissed <- errReplaced
			}
			successor = next
			halt()
		case <-pausing:
			pausing = nil
			halt()
		case <-cutOff:
			return nil, successor
		case <-ctx.Done():
			if successor != nil {
				successor.dismissed <- errNoWork
			}
			return nil, nil
		}
	}
}

// pump reads and writes a stream on goroutines of its own, so that a frozen peer blocks only those.
func pump(ctx context.Context, stream workv1.WorkService_WorkServer) (<-chan *workv1.WorkRequest, func(*workv1.WorkResponse)) {
	requests, responses := make(chan *workv1.WorkRequest), make(chan *workv1.WorkResponse, 1)
	go func() {
		defer close(requests)
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			select {
			case requests <- request:
			case <-ctx.Done():
				return
			}
		}
	}()
	go func() {
		for {
			select {
			case response := <-responses:
				_ = stream.Send(response) // Recv fails too
			case <-ctx.Done():
				return
			}
		}
	}()
	return requests, func(response *workv1.WorkResponse) {
		select {
		case responses <- response:
		case <-ctx.Done():
		}
	}
}

func (t *ticket) record(request *workv1.WorkRequest) {
	if message := request.GetAppend(); message != nil {
		t.task.History = append(t.task.History, message)
		t.host.Append(message)
	} else if activity := request.GetObserve(); activity != nil {
		t.host.Observe(agent.Activity{Text: activity.GetText(), Waiting: activity.GetWaiting()})
	} else if usage := request.GetSpent(); usage != nil {
		t.spent(usage)
	}
}

func (t *ticket) spent(usage *agentv1.Usage) {
	if model.TotalTokens(usage) == 0 {
		usage = nil
	}
	t.host.Spent(usage)
}

func (t *ticket) answer(ctx context.Context, request *workv1.WorkRequest) *workv1.Reply {
	reply := &workv1.Reply{Question: request.GetQuestion()}
	var err error
	switch kind := request.GetKind().(type) {
	case *workv1.WorkRequest_Commit:
		err = t.host.Commit(ctx, kind.Commit)
	case *workv1.WorkRequest_Start:
		err = t.host.MayStart(ctx)
	case *workv1.WorkRequest_Admit:
		err = t.host.Reserve(ctx, request.GetEstimate())
	case *workv1.WorkRequest_Recall:
		reply.Recording, err = t.host.Recall(ctx, kind.Recall)
		if err != nil && ctx.Err() == nil {
			return &workv1.Reply{Question: request.GetQuestion(), Stop: stopOf(err)}
		}
	case *workv1.WorkRequest_Authorize:
		var grant agent.Grant
		grant, reply.EndMarker, err = t.host.AuthorizeRemote(ctx, kind.Authorize, pulse)
		reply.Writes, reply.Refusal, reply.Allow = grant.Writes, grant.Refusal, t.scope.Allowed()
		reply.ApprovalMode = t.scope.Mode()
	}
	if err != nil {
		reply.Stop = &workv1.Stop{Halted: true} // the engine knows why, and ends the agent's Run
	}
	return reply
}

// Work hands a worker to the agent that it came for.
func (c *Cluster) Work(stream workv1.WorkService_WorkServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	t := c.offers.ticketFor(agentID{attemptID{hello.GetRunId(), hello.GetAttempt()}, hello.GetCall()})
	if t == nil {
		return errNoWork
	} else if hello.GetJobs() {
		return t.followJobs(stream)
	}
	worker := &arrival{hello: hello, stream: stream, dismissed: make(chan error, 1)}
	select {
	case t.arrivals <- worker:
		return <-worker.dismissed
	case <-t.over:
		return errReplaced // another agent may have the offer by now, so it must not end
	}
}

// Ping succeeds if this runner holds the run.
func (c *Cluster) Ping(_ context.Context, req *workv1.PingRequest) (*workv1.PingResponse, error) {
	if c.Runs.Holding(req.GetRunId()) == nil {
		return nil, status.Error(codes.NotFound, "this runner does not hold the run")
	}
	return &workv1.PingResponse{}, nil
}

// Answers tells a runner that is silent from one that Temporal only lost sight of.
func (c *Cluster) Answers(ctx context.Context, address, runID string) bool {
	conn, err := c.Peers.Dial(address)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err = workv1.NewWorkServiceClient(conn).Ping(ctx, &workv1.PingRequest{RunId: runID})
	return err == nil
}

func stopOf(err error) *workv1.Stop {
	if miss, ok := errors.AsType[*agent.Miss](err); ok {
		return &workv1.Stop{Cause: miss.Cause, MissDiff: &miss.Diff}
	}
	if outage, ok := errors.AsType[*model.Outage](err); ok {
		return &workv1.Stop{OutageKind: new(int32(outage.Kind)), Cause: outage.Cause}
	}
	if err == nil {
		return nil
	}
	return &workv1.Stop{Halted: errors.Is(err, agent.ErrHalted), Cause: err.Error()}
}

func errorOf(stop *workv1.Stop) error {
	switch {
	case stop == nil:
		return nil
	case stop.GetHalted():
		return agent.ErrHalted
	case stop.MissDiff != nil:
		return &agent.Miss{Cause: stop.GetCause(), Diff: stop.GetMissDiff()}
	case stop.OutageKind != nil:
		return &model.Outage{Kind: model.OutageKind(stop.GetOutageKind()), Cause: stop.GetCause()}
	}
	return errors.New(stop.GetCause())
}
