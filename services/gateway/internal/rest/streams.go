package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/apijson"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// addStreams replaces the generated handlers of the streaming routes, which have neither ids nor heartbeats.
func addStreams(draining context.Context, conn grpc.ClientConnInterface, canonical, qwen *runtime.ServeMux) error {
	runs, sessions := runnerv1.NewRunnerServiceClient(conn), sessionv1.NewSessionServiceClient(conn)
	projection := projectionv1.NewProjectionServiceClient(conn)
	sessionEvents := stream(draining, sessions.WatchEvents, sessionFrames, namedClosing)
	workflowEvents := stream(draining, projection.WatchWorkflow, oneFrame, namedClosing)
	qwenEvents := stream(draining, sessions.WatchEvents, qwenFrames, qwenClosing)
	qwenEventsFromNow := func(w http.ResponseWriter, r *http.Request, fields map[string]string) {
		if r.Header.Get("Last-Event-ID") == "" && !r.URL.Query().Has("after") {
			fields["from_now"] = "true"
		}
		qwenEvents(w, r, fields)
	}
	return errors.Join(
		canonical.HandlePath(http.MethodGet, "/v1/runs/{id}/export", exportRun(runs)),
		canonical.HandlePath(http.MethodGet, "/v1/runs/{id}/report", reportOfRun(runs)),
		canonical.HandlePath(http.MethodGet, "/v1/runs/{id}/events", stream(draining, runs.WatchRun, runFrames, namedClosing)),
		canonical.HandlePath(http.MethodGet, "/v1/runs/{id}/calls", stream(draining, runs.ReadCalls, oneFrame, namedClosing)),
		canonical.HandlePath(http.MethodGet, "/v1/watch/runs", stream(draining, runs.WatchRuns, oneFrame, namedClosing)),
		canonical.HandlePath(http.MethodGet, "/v1/watch/sessions", stream(draining, sessions.WatchSessions, oneFrame, namedClosing)),
		canonical.HandlePath(http.MethodGet, "/v1/sessions/{session_id}/events", sessionEvents),
		canonical.HandlePath(http.MethodGet, "/v1/sessions/{session_id}/workflow/events", workflowEvents),
		qwen.HandlePath(http.MethodGet, "/session/{session_id}/events", qwenEventsFromNow),
	)
}

// stream serves a streaming RPC as server-sent events.
func stream[Request, Reply any](
	draining context.Context,
	call func(context.Context, *Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error),
	frames func(*Reply) ([]frame, error),
	last closing,
) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, fields map[string]string) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(draining, func() { cancel(context.Cause(draining)) })()

		request := new(Request)
		if err := populate(any(request).(proto.Message), r, fields); err != nil {
			WriteError(w, status.Error(codes.InvalidArgument, err.Error()))
			return
		}
		source, err := call(ctx, request)
		if err != nil {
			WriteError(w, err)
			return
		}
		sendEvents(ctx, w, func() ([]frame, error) {
			reply, err := source.Recv()
			if err != nil {
				return nil, err
			}
			return frames(reply)
		}, last)
	}
}

func populate(request proto.Message, r *http.Request, fields map[string]string) error {
	if err := runtime.PopulateQueryParameters(request, r.URL.Query(), utilities.NewDoubleArray(nil)); err != nil {
		return err
	}
	for name, value := range fields {
		if err := runtime.PopulateFieldFromPath(request, name, value); err != nil {
			return err
		}
	}
	id := r.Header.Get("Last-Event-ID")
	if id == "" || request.ProtoReflect().Descriptor().Fields().ByName("after") == nil {
		return nil
	}
	if watch, ok := request.(*sessionv1.WatchEventsRequest); ok {
		watch.FromNow = false // a client that reconnects repeats its first address
	}
	if runtime.PopulateFieldFromPath(request, "after", id) != nil {
		return errors.New("the Last-Event-ID header must hold the id of an event")
	}
	return nil
}

func oneFrame[Reply any](reply *Reply) ([]frame, error) {
	data, err := protojson.Marshal(any(reply).(proto.Message))
	return []frame{{data: data}}, err
}

func frameEach[Event proto.Message](
	events []Event, marshal func(proto.Message) ([]byte, error), head func(Event) frame,
) (frames []frame, err error) {
	for _, event := range events {
		f := head(event)
		if f.data, err = marshal(event); err != nil {
			return nil, err
		}
		frames = append(frames, f)
	}
	return frames, nil
}

func runFrames(reply *runnerv1.WatchRunResponse) ([]frame, error) {
	return frameEach(reply.GetEvents(), protojson.Marshal, func(e *runnerv1.RunEvent) frame { return frame{id: e.GetCursor()} })
}

func sessionFrames(reply *sessionv1.WatchEventsResponse) ([]frame, error) {
	return frameEach(reply.GetEvents(), protojson.Marshal, func(e *sessionv1.Event) frame { return frame{id: int64(e.GetId())} })
}

func qwenFrames(reply *sessionv1.WatchEventsResponse) ([]frame, error) {
	head := func(e *sessionv1.Event) frame { return frame{id: int64(e.GetId()), name: e.GetType()} }
	return frameEach(reply.GetEvents(), apijson.Marshal, head)
}

func namedClosing(err error) []frame {
	if err == nil {
		return []frame{{name: "end", data: []byte("{}")}}
	}
	_, body := describe(err)
	data, _ := json.Marshal(body) // plain data
	return []frame{{name: "error", data: data}}
}

func qwenClosing(err error) []frame {
	if err == nil {
		return nil
	}
	_, body := describe(err)
	data, _ := json.Marshal(map[string]any{"v": 1, "type": "stream_error", "data": body}) // plain data
	return []frame{{name: "stream_error", data: data}}
}
