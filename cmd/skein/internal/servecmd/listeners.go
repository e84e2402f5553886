package servecmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/services/gateway"
)

// ports are where clients reach the gateway, and where neighbours reach the other services. Either may be nil.
type ports struct{ gateway, services net.Listener }

func listen(app *cli.App, p *plan) (open ports, err error) {
	at := func(port string) (net.Listener, error) {
		listener, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(p.host, "[]"), port))
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("port %s is in use; choose another, or 0 for any free one", port)
		} else if err != nil {
			return nil, err
		}
		app.OnClose(func() { _ = listener.Close() })
		return listener, nil
	}
	if !p.has(stack.Gateway) {
		open.services, err = at(p.port)
	} else if open.gateway, err = at(p.port); err == nil && p.servicePort != "" {
		open.services, err = at(p.servicePort)
	}
	return open, err
}

// endpoint is a server on a port.
type endpoint struct {
	serve func() error
	// drain takes no more calls, ends the streams, and lets other calls finish until ctx is done.
	drain func(ctx context.Context)
}

func gatewayEndpoint(listener net.Listener, service *gateway.Service, p *plan, log *zap.Logger) endpoint {
	server := &http.Server{
		Handler: service, TLSConfig: p.tls.Clone(), ErrorLog: zap.NewStdLog(log),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		Protocols: new(http.Protocols),
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: 1000, SendPingTimeout: 30 * time.Second},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return endpoint{
		serve: func() error {
			if p.tls != nil {
				return server.ServeTLS(listener, "", "")
			}
			return server.Serve(listener)
		},
		drain: func(ctx context.Context) {
			service.Drain()
			if server.Shutdown(ctx) != nil {
				_ = server.Close() // the process is ending
			}
		},
	}
}

// newServiceServer returns a server whose streams end when draining does.
func newServiceServer(draining context.Context, p *plan, log *zap.Logger) *grpc.Server {
	options := append(rpc.Listening(p.token), rpc.EndStreams(draining))
	if p.tls != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(p.tls)))
	}
	return rpc.NewServer(log, options...)
}

func serviceEndpoint(listener net.Listener, server *grpc.Server) endpoint {
	return endpoint{
		serve: func() error { return server.Serve(listener) },
		drain: func(ctx context.Context) {
			defer context.AfterFunc(ctx, server.Stop)()
			server.GracefulStop()
		},
	}
}
