package rpc

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
)

// probeTime is how long a health check waits for an answer.
const probeTime = 2 * time.Second

// Introspect adds reflection and health checks to a server, which is healthy while check gives nil.
func Introspect(server *grpc.Server, check func(context.Context) error) {
	healthv1.RegisterHealthServer(server, health{check: check})
	reflection.Register(server)
}

type health struct {
	healthv1.UnimplementedHealthServer
	check func(context.Context) error
}

func (h health) Check(ctx context.Context, _ *healthv1.HealthCheckRequest) (*healthv1.HealthCheckResponse, error) {
	if h.check(ctx) != nil {
		return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVING}, nil
}

// Probe gives nil if the other end is healthy.
func Probe(ctx context.Context, conn grpc.ClientConnInterface) error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	reply, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{})
	if err != nil {
		return fmt.Errorf("no answer: %s", status.Convert(err).Message())
	}
	if reply.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		return fmt.Errorf("its health is %s", reply.GetStatus())
	}
	return nil
}
