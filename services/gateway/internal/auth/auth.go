// Package auth finds out who makes a request.
package auth

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// RevokedReason marks the error that ends a call whose token has been revoked or has expired.
const RevokedReason = "token_revoked"

// idleCheck is how often an open request's token is checked while nothing is sent.
const idleCheck = 500 * time.Millisecond

// Proxy is a sign-in proxy, whose header names the person.
type Proxy struct {
	// From are the addresses that it connects from. With none, the header counts for nothing.
	From   []netip.Prefix
	Header string
	// Role is for people who have no token to take their role from.
	Role accessv1.Role
}

// Authenticator knows the server's token, and asks the config service about people's.
type Authenticator struct {
	ServerToken string
	Proxy       Proxy
	Config      configv1.ConfigServiceClient
}

// lookUp gives the person that one request's credential stands for at this moment, or nil.
type lookUp func(context.Context) (*accessv1.Person, error)

// validity is what an open request knows of its credential.
type validity struct {
	verify func(context.Context) error
	// watch ends when the credential stops counting, with that as its cause, or when the request has been answered.
	watch context.Context
}

type validityKey struct{}

// Identify gives the request its rpc.Caller, whose Person is nil for a stranger. Call done when the request has been answered.
func (a *Authenticator) Identify(r *http.Request) (_ *http.Request, done func(), err error) {
	done = func() {}
	find := a.credential(r)
	if find == nil {
		var person *accessv1.Person
		if rpc.Authorized(r.Header.Get("Authorization"), a.ServerToken) {
			person = &accessv1.Person{Name: accessv1.AdminName, Role: accessv1.Role_ROLE_ADMIN}
		}
		return rpc.WithHTTPCaller(r, person), done, nil
	}
	person, err := find(r.Context())
	if r = rpc.WithHTTPCaller(r, person); person == nil {
		return r, done, err
	}

	verify := func(ctx context.Context) error {
		now, err := find(ctx)
		if err == nil && !proto.Equal(now, person) {
			return rpc.Reasoned(codes.Unauthenticated, RevokedReason, "the token has been revoked, or has expired")
		}
		return err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	go func() {
		for ticks := time.Tick(idleCheck); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if err := verify(ctx); status.Code(err) == codes.Unauthenticated {
				cancel(err)
			}
		}
	}()
	return r.WithContext(context.WithValue(r.Context(), validityKey{}, validity{verify, ctx})), func() { cancel(nil) }, nil
}

// WhileValid gives a context for a call to a service, which ends if the credential of ctx's request stops counting.
// The request's own context must go on, since gRPC sends no status once that has ended.
func WhileValid(ctx context.Context) context.Context {
	v, ok := ctx.Value(validityKey{}).(validity)
	if !ok {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(v.watch, func() {
		if cause := context.Cause(v.watch); status.Code(cause) == codes.Unauthenticated {
			cancel(cause)
		}
	})
	return ctx
}

// Verify fails if the credential of ctx's request no longer counts. A stream calls it
// before each message, so that nothing is sent after a revocation.
func Verify(ctx context.Context) error {
	if v, ok := ctx.Value(validityKey{}).(validity); ok {
		return v.verify(context.WithoutCancel(ctx))
	}
	return nil
}

// credential is nil for a request with neither a person's token nor a name from the proxy.
func (a *Authenticator) credential(r *http.Request) lookUp {
	// The proxy's word comes first, as it may pass on a bearer token of its own.
	if names := r.Header.Values(a.Proxy.Header); len(names) > 0 && a.Proxy.connectsFrom(r.RemoteAddr) {
		return func(ctx context.Context) (*accessv1.Person, error) { return a.vouchedFor(ctx, names) }
	}
	secret := rpc.Bearer(r.Header.Get("Authorization"))
	if !strings.HasPrefix(secret, accessv1.TokenPrefix) || rpc.Authorized(r.Header.Get("Authorization"), a.ServerToken) {
		return nil
	}
	request := &configv1.AuthenticateRequest{Credential: &configv1.AuthenticateRequest_Digest{Digest: files.Digest([]byte(secret))}}
	return func(ctx context.Context) (*accessv1.Person, error) {
		found, err := a.Config.Authenticate(ctx, request)
		return found.GetPerson(), err
	}
}

func (a *Authenticator) vouchedFor(ctx context.Context, names []string) (*accessv1.Person, error) {
	const maxNameBytes = 200
	name := accessv1.FoldName(plaintext.Storable(names[0]))
	// With two values, the proxy has added its own to one that the client sent.
	isAmbiguous := len(names) > 1 || strings.Contains(name, ",")
	if isAmbiguous || name == "" || len(name) > maxNameBytes || accessv1.IsReservedName(name) {
		return nil, nil
	}
	found, err := a.Config.Authenticate(ctx, &configv1.AuthenticateRequest{Credential: &configv1.AuthenticateRequest_Name{Name: name}})
	if err != nil || found.GetPerson() != nil {
		return found.GetPerson(), err
	}
	return &accessv1.Person{Name: name, Role: a.Proxy.Role}, nil
}

func (p Proxy) connectsFrom(remote string) bool {
	address, err := netip.ParseAddrPort(remote)
	return err == nil && slices.ContainsFunc(p.From, func(from netip.Prefix) bool { return from.Contains(address.Addr().Unmap()) })
}
