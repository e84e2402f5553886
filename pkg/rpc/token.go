package rpc

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// Authorized reports whether an Authorization header carries the token. Its
// timing reveals neither the token's content nor its length.
func Authorized(header, token string) bool {
	got, want := sha256.Sum256([]byte(Bearer(header))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != ""
}

// Bearer is the token of an Authorization header, or empty.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// ErrUnauthorized answers a gRPC call that lacks the token.
func ErrUnauthorized() error {
	return status.Error(codes.Unauthenticated, "the token is missing or wrong, or was revoked; set "+TokenVariable)
}

// Listening are the options of a server on a network: it refuses a call without
// the token before reading its message, and accepts the pings of a Remote.
// Health checks need no token, because orchestrators cannot send one.
func Listening(token string) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
			if !admits(call.FullMethodName, call.Header, token) {
				return nil, ErrUnauthorized()
			}
			return ctx, nil
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
		// A client looks a name up again only when a connection ends, so an age limit is what brings new replicas work. Open streams go on.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 3 * pingInterval, Timeout: pingInterval, MaxConnectionAge: time.Minute}),
	}
}

// admits reports whether a gRPC call may go ahead.
func admits(method string, header metadata.MD, token string) bool {
	return method == healthv1.Health_Check_FullMethodName || Authorized(strings.Join(header.Get("authorization"), ","), token)
}
