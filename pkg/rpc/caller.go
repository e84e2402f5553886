package rpc

import (
	"context"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/skein/skein/pkg/telemetry"
)

// These are gRPC metadata, and HTTP headers at the gateway.
const (
	actorKey   = "skein-actor"
	addressKey = "skein-address"
	traceKey   = "traceparent"
)

// Caller is who a call is made for. It travels with the context from service to service, as the trace does.
type Caller struct {
	// Actor is the caller's own word.
	Actor string
	// Address is where the gateway saw the call come from.
	Address string
}

type callerKey struct{}

// WithCaller has the calls made with ctx name their caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf is empty for work that Skein does of its own accord.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// OnBehalf gives ctx the caller and the trace of a call, for work that outlasts it.
func OnBehalf(ctx, call context.Context) context.Context {
	return WithCaller(telemetry.Continue(ctx, call), CallerOf(call))
}

// WithHTTPCaller gives a request its Caller: the actor from its header, and the address from its connection, whatever it claims.
func WithHTTPCaller(r *http.Request) *http.Request {
	r.Header.Set(addressKey, url.PathEscape(r.RemoteAddr)) // where a gRPC server behind the HTTP one looks
	return r.WithContext(WithCaller(r.Context(), Caller{Actor: unescape(r.Header.Get(actorKey)), Address: r.RemoteAddr}))
}

func unescape(value string) string {
	if plain, err := url.PathUnescape(value); err == nil {
		return plain
	}
	return value
}

// As makes every call on a connection for one actor.
func As(conn grpc.ClientConnInterface, actor string) grpc.ClientConnInterface {
	return actorConn{conn, Caller{Actor: actor}}
}

type actorConn struct {
	grpc.ClientConnInterface
	caller Caller
}

// Invoke is enough, because streams change nothing.
func (c actorConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return c.ClientConnInterface.Invoke(WithCaller(ctx, c.caller), method, request, reply, options...)
}

func sendContext(ctx context.Context) context.Context {
	caller := CallerOf(ctx)
	for _, pair := range [...][2]string{{actorKey, caller.Actor}, {addressKey, caller.Address}, {traceKey, telemetry.TraceParent(ctx)}} {
		if pair[1] != "" {
			// Metadata is ASCII, and a name need not be.
			ctx = metadata.AppendToOutgoingContext(ctx, pair[0], url.PathEscape(pair[1]))
		}
	}
	return ctx
}

func receiveContext(ctx context.Context) context.Context {
	value := func(key string) string {
		if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
			return unescape(values[0])
		}
		return ""
	}
	return WithCaller(telemetry.WithTraceParent(ctx, value(traceKey)), Caller{Actor: value(actorKey), Address: value(addressKey)})
}

func sendUnary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(sendContext(ctx), method, request, reply, conn, options...)
}

func sendStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return open(sendContext(ctx), desc, conn, method, options...)
}
