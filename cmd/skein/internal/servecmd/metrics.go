package servecmd

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/telemetry"
)

const metricsVariable = "SKEIN_METRICS_ADDRESS"

// offerMetrics turns metrics on if the gateway or a port of their own can serve them, and returns that port's endpoint.
func offerMetrics(app *cli.App, p *plan, options *stack.Options) ([]endpoint, error) {
	address := strings.TrimSpace(os.Getenv(metricsVariable))
	if address == "" && !p.has(stack.Gateway) {
		return nil, nil
	}
	options.Gateway.Metrics = telemetry.StartMetrics(app.Version)
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s takes a free host:port: %w", metricsVariable, err)
	}
	app.OnClose(func() { _ = listener.Close() })
	options.Log.Info("serving metrics", zap.String("url", "http://"+listener.Addr().String()+"/metrics"))

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", options.Gateway.Metrics)
	server := &http.Server{
		Handler: routes, ErrorLog: zap.NewStdLog(options.Log),
		ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	return []endpoint{{serve: func() error { return server.Serve(listener) }, drain: func(context.Context) { _ = server.Close() }}}, nil
}
