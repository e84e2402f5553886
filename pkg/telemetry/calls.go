package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Call is a gRPC call that this process answers.
type Call struct {
	work
	method string
	stream bool
}

// StartCall takes a method that the server has registered, so there are few of them.
func StartCall(ctx context.Context, method string, stream bool) (context.Context, Call) {
	c := Call{work{began: time.Now()}, strings.TrimPrefix(method, "/"), stream}
	// Health checks and the calls between runners would bury the traces that matter.
	if t := tracing.Load(); t != nil && !strings.HasPrefix(c.method, "grpc.") && !strings.HasPrefix(c.method, "skein.work.") {
		ctx, c.span = t.Start(ctx, c.method, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", c.method)))
	}
	return ctx, c
}

// End takes the status that the caller gets.
func (c Call) End(err error) {
	result := status.Code(err)
	name := code.Code(result).String()
	if r := measuring.Load(); r != nil {
		r.add(series("skein_grpc_calls_total", "method", c.method, "code", name), 1)
		if !c.stream {
			r.time(series("skein_grpc_call_duration_seconds", "method", c.method), r.quick, c.began)
		}
	}
	if c.span != nil {
		c.span.SetAttributes(attribute.String("rpc.response.status_code", name))
		ours := []codes.Code{codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss}
		finish(c.span, slices.Contains(ours, result), name)
	}
}

// ServeHTTP counts a request as next answers it, and with traced gives it a span.
func ServeHTTP(w http.ResponseWriter, r *http.Request, traced bool, next http.HandlerFunc) {
	method := r.Method
	if !slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, method) {
		method = "_OTHER"
	}
	began, reply := time.Now(), &statusWriter{ResponseWriter: w}
	var span trace.Span
	if t := tracing.Load(); t != nil && traced {
		var ctx context.Context
		// The query is left out, as it may hold the token.
		ctx, span = t.Start(WithTraceParent(r.Context(), r.Header.Get("Traceparent")), method, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("http.request.method", method), attribute.String("url.path", plain(r.URL.Path))))
		r = r.WithContext(ctx)
	}
	next(reply, r)

	result := cmp.Or(reply.status, http.StatusOK)
	if m := measuring.Load(); m != nil {
		m.add(series("skein_http_requests_total", "method", method, "code", strconv.Itoa(result)), 1)
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
			m.time(series("skein_http_request_duration_seconds", "method", method), m.quick, began)
		}
	}
	if span != nil {
		span.SetAttributes(attribute.Int("http.response.status_code", result))
		finish(span, result >= http.StatusInternalServerError, strconv.Itoa(result))
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController flush and set deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
