// Package rest turns HTTP requests into calls to the services.
package rest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/proto/openapi"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/gateway/internal/intake"
)

// Owns reports whether a path is the API's, and so never a page. `/session/ID` is both: a page to GET, and a route to DELETE.
func Owns(urlPath string) bool {
	first, rest, _ := strings.Cut(strings.TrimPrefix(urlPath, "/"), "/")
	switch first {
	case "v1", "workspace", "capabilities", "openapi.json":
		return true
	}
	return first == "session" && strings.Contains(strings.TrimSuffix(rest, "/"), "/")
}

// New returns the routes, for requests whose token has been checked. Streams end when draining does.
func New(draining context.Context, conn grpc.ClientConnInterface, queue *intake.Queue) (http.Handler, error) {
	bodies := runtime.WithMiddlewares(bodyReader{queue, sessionv1.NewSessionServiceClient(conn)}.before)
	canonical, canonicalErr := newMux(conn, bodies, canonicalCodec(), onError, artifactHeaders)
	qwen, qwenErr := newMux(qwenConn{conn}, bodies, qwenCodec(), onQwenError, qwenStatus)
	if err := errors.Join(canonicalErr, qwenErr); err != nil {
		return nil, err
	}
	if err := addStreams(draining, conn, canonical, qwen); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/openapi.json" && r.Method == http.MethodGet:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, openapi.Document)
		case r.URL.Path == importPath && r.Method == http.MethodPost:
			importRun(runnerv1.NewRunnerServiceClient(conn), w, r)
		case strings.HasPrefix(r.URL.Path, "/v1/"):
			canonical.ServeHTTP(w, r)
		default:
			qwen.ServeHTTP(w, r)
		}
	}), nil
}

func newMux(
	conn grpc.ClientConnInterface, bodies runtime.ServeMuxOption, codec *codec,
	failed runtime.ErrorHandlerFunc, beforeReply func(http.ResponseWriter, proto.Message),
) (*runtime.ServeMux, error) {
	noHeaders := func(string) (string, bool) { return "", false }
	mux := runtime.NewServeMux(
		bodies,
		runtime.WithMarshalerOption(runtime.MIMEWildcard, codec),
		runtime.WithErrorHandler(failed),
		runtime.WithRoutingErrorHandler(onNoRoute),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved), // a workspace's path is one segment
		runtime.WithDisablePathLengthFallback(),
		runtime.WithIncomingHeaderMatcher(noHeaders),
		runtime.WithOutgoingHeaderMatcher(noHeaders),
		runtime.WithForwardResponseOption(func(_ context.Context, w http.ResponseWriter, reply proto.Message) error {
			beforeReply(w, reply)
			return nil
		}),
	)
	ctx := context.Background() // the generated code does not use it
	return mux, errors.Join(
		gatewayv1.RegisterGatewayServiceHandlerClient(ctx, mux, gatewayv1.NewGatewayServiceClient(conn)),
		configv1.RegisterConfigServiceHandlerClient(ctx, mux, configv1.NewConfigServiceClient(conn)),
		runnerv1.RegisterRunnerServiceHandlerClient(ctx, mux, runnerv1.NewRunnerServiceClient(conn)),
		sessionv1.RegisterSessionServiceHandlerClient(ctx, mux, sessionv1.NewSessionServiceClient(conn)),
		projectionv1.RegisterProjectionServiceHandlerClient(ctx, mux, projectionv1.NewProjectionServiceClient(conn)),
		triggersv1.RegisterTriggerServiceHandlerClient(ctx, mux, triggersv1.NewTriggerServiceClient(conn)),
	)
}

// artifactHeaders make a file that a model wrote a download.
func artifactHeaders(w http.ResponseWriter, reply proto.Message) {
	if file, ok := reply.(*sessionv1.ReadArtifactResponse); ok {
		name := path.Base(file.GetArtifact().GetWorkspacePath())
		setDownloadHeaders(w, name, cmp.Or(file.GetArtifact().GetMimeType(), "application/octet-stream"))
	}
}
