// Package scope is the one way from the gateway to the services, for REST and
// gRPC alike. It lets through only the calls that declare a role in the contracts,
// that the caller may make, and that stay inside the workspaces that the server was given.
package scope

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/gateway/internal/auth"
)

// Conn is a connection to every service.
type Conn struct {
	workspaces []string
	methods    []protoreflect.MethodDescriptor
	// routes is keyed by the path of a public method.
	routes map[string]route

	config                 configv1.ConfigServiceClient
	runner                 runnerv1.RunnerServiceClient
	sessions               sessionv1.SessionServiceClient
	runCache, sessionCache resourceCache
}

// route is where a call goes, and the role that it needs.
type route struct {
	backend grpc.ClientConnInterface
	role    accessv1.Role
}

// New takes the connections by the full names of their services.
func New(workspaces []string, services map[string]grpc.ClientConnInterface) (*Conn, error) {
	c := &Conn{
		workspaces: workspaces,
		routes:     map[string]route{},
		config:     configv1.NewConfigServiceClient(services[configv1.ConfigService_ServiceDesc.ServiceName]),
		runner:     runnerv1.NewRunnerServiceClient(services[runnerv1.RunnerService_ServiceDesc.ServiceName]),
		sessions:   sessionv1.NewSessionServiceClient(services[sessionv1.SessionService_ServiceDesc.ServiceName]),
	}
	for name, backend := range services {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
		service, isService := found.(protoreflect.ServiceDescriptor)
		if !isService {
			return nil, fmt.Errorf("find the service %s: %w", name, err)
		}
		for i := range service.Methods().Len() {
			if method := service.Methods().Get(i); accessv1.RoleOf(method) != accessv1.Role_ROLE_UNSPECIFIED {
				c.methods, c.routes[Path(method)] = append(c.methods, method), route{backend, accessv1.RoleOf(method)}
			}
		}
	}
	return c, nil
}

// Path is a method's name in gRPC.
func Path(method protoreflect.MethodDescriptor) string {
	return path.Join("/", string(method.Parent().FullName()), string(method.Name()))
}

// Methods are those that may be called.
func (c *Conn) Methods() []protoreflect.MethodDescriptor { return c.methods }

// Invoke implements grpc.ClientConnInterface. It fills in the request's defaults.
func (c *Conn) Invoke(ctx context.Context, method string, req, reply any, options ...grpc.CallOption) error {
	ctx, to, err := c.route(ctx, method)
	if err != nil {
		return err
	}
	if err := c.confine(ctx, req.(proto.Message), to.role); err != nil {
		return err
	}
	return to.backend.Invoke(ctx, method, req, reply, options...)
}

// NewStream implements grpc.ClientConnInterface.
func (c *Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, to, err := c.route(ctx, method)
	if err != nil {
		return nil, err
	}
	stream, err := to.backend.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, err
	}
	return confinedStream{
		ClientStream: stream,
		confine:      func(req proto.Message) error { return c.confine(ctx, req, to.role) },
		verify:       func() error { return auth.Verify(ctx) },
	}, nil
}

// route also drops the caller's metadata, which would otherwise speak to the services as the gateway.
func (c *Conn) route(ctx context.Context, method string) (context.Context, route, error) {
	to, public := c.routes[method]
	if !public {
		return nil, to, status.Errorf(codes.Unimplemented, "a server does not offer %s", method)
	}
	return metadata.NewOutgoingContext(auth.WhileValid(ctx), nil), to, checkRole(ctx, to.role, path.Base(method))
}

type confinedStream struct {
	grpc.ClientStream
	confine func(proto.Message) error
	verify  func() error
}

func (s confinedStream) SendMsg(req any) error {
	if err := s.confine(req.(proto.Message)); err != nil {
		return err
	}
	return s.ClientStream.SendMsg(req)
}

func (s confinedStream) RecvMsg(reply any) error {
	err := s.ClientStream.RecvMsg(reply)
	return cmp.Or(s.verify(), err)
}
