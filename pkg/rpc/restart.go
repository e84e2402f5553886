package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	// restartTime is how long a call waits for a neighbour that is starting or restarting.
	restartTime = 10 * time.Second
	// callTime is the deadline of a unary call that has none.
	callTime = 2 * time.Minute
)

// Patient are the options of a service that calls its neighbour. A call is never
// repeated, since it may have taken effect, and a broken stream is for its caller to resume.
func Patient() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(patientCall), grpc.WithChainStreamInterceptor(patientStream)}
}

func patientCall(
	ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if _, has := ctx.Deadline(); !has {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTime)
		defer cancel()
	}
	if method != healthv1.Health_Check_FullMethodName {
		awaitRestart(ctx, conn)
	}
	return invoke(ctx, method, req, reply, conn, options...)
}

func patientStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	awaitRestart(ctx, conn)
	return open(ctx, desc, conn, method, options...)
}

// awaitRestart differs from grpc.WaitForReady in that the call then fails as UNAVAILABLE, with the cause.
func awaitRestart(ctx context.Context, conn *grpc.ClientConn) {
	if conn.GetState() == connectivity.Ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, restartTime)
	defer cancel()
	Await(ctx, conn)
}

// Await reports true once the connection is up, and false if ctx ends or the connection is closed first.
func Await(ctx context.Context, conn *grpc.ClientConn) bool {
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		conn.Connect()
		if state == connectivity.Shutdown || !conn.WaitForStateChange(ctx, state) {
			return false
		}
	}
	return true
}

// ErrDraining tells a stream's reader to come back.
func ErrDraining() error { return status.Error(codes.Unavailable, "the server is shutting down") }

// EndStreams makes a server's streams fail with ErrDraining once draining is done. A graceful stop would wait for them for ever.
func EndStreams(draining context.Context) grpc.ServerOption {
	return grpc.ChainStreamInterceptor(func(
		service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler,
	) error {
		if !info.IsServerStream {
			return next(service, stream)
		}
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(draining, cancel)()
		err := next(service, streamWithContext{stream, ctx})
		if draining.Err() != nil {
			return ErrDraining()
		}
		return err
	})
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }
