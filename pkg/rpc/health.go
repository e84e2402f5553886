package rpc

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
)

const (
	// probeTime is how long a health check waits for an answer.
	probeTime = 2 * time.Second
	// warningHeader carries a HealthCheck's warning, for which gRPC's health service has no field.
	warningHeader = "skein-warning"
)

// HealthCheck fails if a server cannot do its work. A warning says what is amiss with one that can. Anyone may read it.
type HealthCheck func(context.Context) (warning string, err error)

// Introspect adds reflection and health checks to a server.
func Introspect(server *grpc.Server, check HealthCheck) {
	healthv1.RegisterHealthServer(server, health{check: check})
	reflection.Register(server)
}

type health struct {
	healthv1.UnimplementedHealthServer
	check HealthCheck
}

func (h health) Check(ctx context.Context, _ *healthv1.HealthCheckRequest) (*healthv1.HealthCheckResponse, error) {
	warning, err := h.check(ctx)
	if err != nil {
		return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING}, nil
	}
	if warning != "" {
		err = grpc.SetHeader(ctx, metadata.Pairs(warningHeader, warning))
	}
	return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVING}, err
}

// Probe runs the other end's HealthCheck.
func Probe(ctx context.Context, conn grpc.ClientConnInterface) (warning string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	var header metadata.MD
	reply, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{}, grpc.Header(&header))
	if err != nil {
		return "", fmt.Errorf("no answer: %s", status.Convert(err).Message())
	}
	if reply.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		return "", fmt.Errorf("its health is %s", reply.GetStatus())
	}
	return strings.Join(header.Get(warningHeader), "; "), nil
}

// HealthReport is the JSON of a server whose HealthCheck has passed.
func HealthReport(warning string) map[string]string {
	if warning != "" {
		return map[string]string{"status": "degraded", "warning": warning}
	}
	return map[string]string{"status": "ok"}
}
