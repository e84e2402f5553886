package rest

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// qwenConn gives sessions the behaviour that hosts of Qwen Code's server count on.
type qwenConn struct{ grpc.ClientConnInterface }

func (c qwenConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	// There, a command expands to a prompt, and requests are put to the host.
	switch request := request.(type) {
	case *sessionv1.CreateSessionRequest:
		request.Mode = cmp.Or(request.Mode, "acp")
	case *sessionv1.LoadSessionRequest:
		request.Mode = cmp.Or(request.Mode, "acp")
	}
	err := c.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
	if status, ok := reply.(*sessionv1.GetStatusResponse); ok && status.Closed && status.State.GetParentSessionId() == "" {
		return rpc.Reasoned(codes.FailedPrecondition, "session_closed", "session "+status.SessionId+" is closed; load it to go on")
	}
	return err
}

func onQwenError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	httpStatus, body := describe(err)
	switch {
	case body.Code == "session_closed":
		// It is the 404 that makes such a host load a session again.
		httpStatus, body.Code = http.StatusNotFound, "session_not_found"
	case body.Code == "invalid_argument" && strings.HasSuffix(r.URL.Path, "/workflow-action"):
		body.Code = "workflow_invalid_params"
	}
	WriteJSON(w, httpStatus, body)
}

func qwenStatus(w http.ResponseWriter, reply proto.Message) {
	switch reply.(type) {
	case *sessionv1.PromptResponse:
		w.WriteHeader(http.StatusAccepted)
	case *sessionv1.CancelTurnResponse, *sessionv1.CloseSessionResponse:
		w.WriteHeader(http.StatusNoContent)
	}
}
