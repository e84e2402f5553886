package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/skein/skein/services/gateway/internal/auth"
)

type errorBody struct {
	Error   string            `json:"error"`
	Code    string            `json:"code,omitempty"`
	Details []json.RawMessage `json:"details,omitempty"`
}

// Refuse answers a request that went no further than its headers.
func Refuse(w http.ResponseWriter, httpStatus int, code, message string) {
	// Otherwise the server would wait for the rest of the body, however slowly it came.
	w.Header().Set("Connection", "close")
	WriteJSON(w, httpStatus, errorBody{Error: message, Code: code})
}

// WriteJSON answers with a value.
func WriteJSON(w http.ResponseWriter, httpStatus int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	body, _ := json.Marshal(value) // callers pass plain data
	_, _ = w.Write(body)           // no one is left to tell
}

// WriteError answers with a service's error.
func WriteError(w http.ResponseWriter, err error) {
	httpStatus, body := describe(err)
	WriteJSON(w, httpStatus, body)
}

func describe(err error) (int, errorBody) {
	s := status.Convert(err)
	body := errorBody{Error: s.Message(), Code: strings.ToLower(code.Code(s.Code()).String())}
	for _, detail := range s.Proto().GetDetails() {
		var info errdetails.ErrorInfo
		if detail.UnmarshalTo(&info) == nil {
			body.Code = info.GetReason()
		} else if encoded, err := protojson.Marshal(detail); err == nil {
			body.Details = append(body.Details, encoded)
		}
	}
	switch s.Code() {
	case codes.FailedPrecondition:
		return http.StatusConflict, body
	case codes.Unauthenticated:
		if body.Code == auth.RevokedReason {
			break
		}
		// The caller's token was good, or the call would not have got this far.
		const cause = "a service refused the gateway's token; all must share one"
		return http.StatusServiceUnavailable, errorBody{Error: cause, Code: "unavailable"}
	}
	return runtime.HTTPStatusFromCode(s.Code()), body
}

func onError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
	WriteError(w, err)
}

func onNoRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	word := strings.ReplaceAll(strings.ToLower(http.StatusText(httpStatus)), " ", "_")
	WriteJSON(w, httpStatus, errorBody{Error: "no route for " + r.Method + " " + r.URL.Path + "; /openapi.json lists them", Code: word})
}
