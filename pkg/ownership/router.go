package ownership

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/skein/skein/pkg/rpc"
)

// RetryInterval paces the tries to reach an owner that does not answer, until its death shows or it has a successor.
const RetryInterval = 50 * time.Millisecond

// greetingTimeout is how long an owner on this machine may take to accept a connection.
const greetingTimeout = 4 * time.Second

// Route says who is to answer a call. The zero value is this process.
type Route struct {
	// Address is that of the owner, if it is another process.
	Address string
	// Limit, if set, gives the context in which to call the owner, such as one that ends with its lease.
	Limit func(context.Context) (context.Context, context.CancelFunc)
	// Moving says that the owner is gone, and that a new one is about to take over.
	Moving bool

	owner string
}

// Router passes calls on to the process that owns what they name.
type Router struct {
	// Peers is how to call other machines.
	Peers rpc.Remote
	// Locate finds the route for a unary call, given its full method name.
	Locate func(ctx context.Context, method string, request any) (Route, error)
	// Contended recognizes the error of a handler that found another process to have become the owner since Locate looked.
	Contended func(error) bool
	// Patience is how long to wait for a new owner when one goes away, and then send the
	// call again. Leave it zero if a call may do harm when it takes effect twice.
	Patience time.Duration
}

// Wrap returns a service description to register, whose unary calls are routed. Streams use Call and Relay.
func (r *Router) Wrap(service grpc.ServiceDesc) *grpc.ServiceDesc {
	service.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		routed := func(impl any, ctx context.Context, decode func(any) error, outer grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(impl, ctx, decode, r.after(outer))
		}
		service.Methods[i].Handler = routed
	}
	return &service
}

// after routes a call once the server's own interceptors, if it has any, have let it through.
func (r *Router) after(outer grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, here grpc.UnaryHandler) (any, error) {
		routed := func(ctx context.Context, request any) (any, error) {
			return r.route(ctx, info.FullMethod, request, here)
		}
		if outer == nil {
			return routed(ctx, request)
		}
		return outer(ctx, request, info, routed)
	}
}

func (r *Router) route(ctx context.Context, method string, request any, here grpc.UnaryHandler) (answer any, err error) {
	deadline, lookedAgain := time.Now().Add(r.Patience), false
	for {
		route, err := r.Locate(ctx, method, request)
		if err != nil {
			return nil, err
		}
		patient := time.Now().Before(deadline)
		switch {
		case route.Address != "":
			if answer, err = r.forward(ctx, route, method, request); !patient || !Gone(err) {
				return answer, err
			}
		case !route.Moving || !patient:
			if answer, err = here(ctx, request); err == nil || lookedAgain || !r.Contended(err) {
				return answer, err
			}
			lookedAgain = true
			continue
		}
		if err := Backoff(ctx); err != nil {
			return nil, err
		}
	}
}

// Backoff waits for RetryInterval before the owner is looked for again. It fails if ctx ends first.
func Backoff(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(RetryInterval):
		return nil
	}
}

func (r *Router) forward(ctx context.Context, route Route, method string, request any) (any, error) {
	name := protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", "."))
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		return nil, err
	}
	answer := dynamicpb.NewMessage(descriptor.(protoreflect.MethodDescriptor).Output())
	return answer, r.Call(ctx, route, func(ctx context.Context, owner *grpc.ClientConn) error {
		if strings.HasPrefix(route.Address, unixScheme) && suspended(ctx, owner) {
			return errSuspended(route.owner)
		}
		return owner.Invoke(ctx, method, request, answer)
	})
}

// suspended reports whether a process on this machine leaves a connection unanswered. A dead one would refuse it.
func suspended(ctx context.Context, conn *grpc.ClientConn) bool {
	waiting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	conn.Connect()
	for state := conn.GetState(); state == connectivity.Idle || state == connectivity.Connecting; state = conn.GetState() {
		if !conn.WaitForStateChange(waiting, state) {
			return ctx.Err() == nil
		}
	}
	return false
}

func errSuspended(owner string) error {
	pid, named := processID(owner)
	if !named {
		return status.Error(codes.FailedPrecondition,
			"the process that works on it does not answer; if it is suspended, continue it or end it")
	}
	return status.Errorf(codes.FailedPrecondition,
		"process %d works on it and does not answer; if it is suspended, continue it (kill -CONT %[1]d) or end it", pid)
}

// Call gives call a connection to the route's address, for as long as it runs.
func (r *Router) Call(ctx context.Context, route Route, call func(context.Context, *grpc.ClientConn) error) error {
	conn, err := r.Dial(route.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if route.Limit != nil {
		var cancel context.CancelFunc
		ctx, cancel = route.Limit(ctx)
		defer cancel()
	}
	return call(ctx, conn)
}

// Dial connects to the address in a lease.
func (r *Router) Dial(address string) (*grpc.ClientConn, error) {
	socket, local := strings.CutPrefix(address, unixScheme)
	if !local {
		return r.Peers.Dial(address)
	}
	// A path is no URL, so gRPC is not given it as a target.
	return rpc.Dial("passthrough:///owner", grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}))
}

// Relay hands each message of the owner's stream to send, until the stream ends or either fails.
func Relay[T any](stream grpc.ServerStreamingClient[T], send func(*T) error) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := send(message); err != nil {
			return err
		}
	}
}

// Gone reports whether a call failed because the owner went away.
func Gone(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled
}
