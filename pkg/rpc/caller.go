package rpc

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// These are gRPC metadata, and HTTP headers at the gateway.
const (
	actorKey   = "skein-actor"
	addressKey = "skein-address"
	personKey  = "skein-person"
	roleKey    = "skein-role"
	traceKey   = "traceparent"
)

// Caller is who a call is made for. It travels with the context from service to service, as the trace does.
type Caller struct {
	// Actor is the caller's own word.
	Actor string
	// Address is where the gateway saw the call come from.
	Address string
	// Person is whom the gateway has identified; nil if the call passed no gateway.
	Person *accessv1.Person
}

// Name is the person's, or else the caller's own word.
func (c Caller) Name() string { return cmp.Or(c.Person.GetName(), c.Actor) }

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

// WithPerson has the calls made with ctx stand for the owner of a run or a session, whoever set the work going.
func WithPerson(ctx context.Context, owner *accessv1.Person) context.Context {
	caller := CallerOf(ctx)
	caller.Person = owner
	return WithCaller(ctx, caller)
}

// OnBehalf gives ctx the caller and the trace of a call, for work that outlasts it.
func OnBehalf(ctx, call context.Context) context.Context {
	return WithCaller(telemetry.Continue(ctx, call), CallerOf(call))
}

// WithHTTPCaller gives a request its Caller. Only the actor is taken from its headers, whatever else they claim.
func WithHTTPCaller(r *http.Request, person *accessv1.Person) *http.Request {
	caller := Caller{Actor: unescape(r.Header.Get(actorKey)), Address: r.RemoteAddr, Person: person}
	for _, pair := range caller.pairs() {
		r.Header.Set(pair[0], url.PathEscape(pair[1])) // where a gRPC server behind the HTTP one looks
	}
	return r.WithContext(WithCaller(r.Context(), caller))
}

func (c Caller) pairs() [][2]string {
	return [][2]string{
		{actorKey, c.Actor}, {addressKey, c.Address}, {personKey, c.Person.GetName()}, {roleKey, plaintext.EnumWord(c.Person.GetRole())},
	}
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

func (c actorConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return c.ClientConnInterface.Invoke(WithCaller(ctx, c.caller), method, request, reply, options...)
}

func (c actorConn) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return c.ClientConnInterface.NewStream(WithCaller(ctx, c.caller), desc, method, options...)
}

func sendContext(ctx context.Context) context.Context {
	for _, pair := range append(CallerOf(ctx).pairs(), [2]string{traceKey, telemetry.TraceParent(ctx)}) {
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
	caller := Caller{Actor: value(actorKey), Address: value(addressKey)}
	if name := value(personKey); name != "" {
		caller.Person = &accessv1.Person{Name: name, Role: accessv1.ParseRole(value(roleKey))}
	}
	return WithCaller(telemetry.WithTraceParent(ctx, value(traceKey)), caller)
}

func sendUnary(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return invoke(sendContext(ctx), method, request, reply, conn, options...)
}

func sendStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return open(sendContext(ctx), desc, conn, method, options...)
}
