package servecmd

import (
	"context"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver/dns"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/secret"
	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
	"github.com/skein/skein/services/gateway"
	"github.com/skein/skein/services/gateway/web"
	runner "github.com/skein/skein/services/workflow-runner"
)

const (
	// recoveryWait is how long clients are kept waiting so that they find their runs live, not interrupted.
	recoveryWait = 3 * time.Second
	// drainTime is for calls in flight. It leaves the services time to stop within a container's usual 10 seconds.
	drainTime = 5 * time.Second
)

func serve(ctx context.Context, app *cli.App, p *plan) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The ports come first: a second server on the same one must fail before it takes up any run.
	ports, err := listen(app, p)
	if err != nil {
		return err
	}
	options, err := stackOptions(app, p, ports)
	if err != nil {
		return err
	}
	endpoints, err := offerMetrics(app, p, &options)
	if err != nil {
		return err
	}
	var exposed *grpc.Server
	if ports.services != nil {
		exposed = newServiceServer(ctx, p, options.Log)
		options.Exposed = exposed
	}
	services, err := stack.Start(ctx, options)
	if err != nil {
		return err
	}
	defer services.Close()

	recovered := make(chan struct{})
	go func() {
		defer close(recovered)
		if err := services.Recover(ctx); err != nil && ctx.Err() == nil {
			options.Log.Error("could not take up interrupted runs", zap.Error(err))
		}
	}()
	select {
	case <-recovered:
	case <-time.After(recoveryWait):
	}

	go trimWhenIdle(ctx)
	go services.Expire(ctx, p.workspaces)
	// Only after the recovery, or a run that is about to go on would count as interrupted.
	var firing sync.WaitGroup
	firing.Go(func() { <-recovered; services.Fire(ctx) })

	if ports.gateway != nil {
		endpoints = append(endpoints, gatewayEndpoint(ports.gateway, services.Gateway, p, options.Log))
	}
	if exposed != nil {
		rpc.Introspect(exposed, services.Ready)
		endpoints = append(endpoints, serviceEndpoint(ports.services, exposed))
	}
	failed := make(chan error, len(endpoints))
	for _, e := range endpoints {
		go func() { failed <- e.serve() }()
	}
	if err = announce(app, p, ports); err == nil {
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
	}

	stop() // a second signal ends the process at once, which loses nothing finished
	options.Log.Info("shutting down")
	drain(endpoints, services)
	firing.Wait()
	return err
}

func drain(endpoints []endpoint, services *stack.Stack) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var closing sync.WaitGroup
	for _, e := range endpoints {
		closing.Go(func() { e.drain(ctx) })
	}
	services.Drain()
	time.AfterFunc(drainTime, cancel)
	closing.Wait()
}

func stackOptions(app *cli.App, p *plan, ports ports) (stack.Options, error) {
	home, err := app.Home()
	if err != nil {
		return stack.Options{}, err
	}
	log := app.Log
	secret.Add(p.token)
	remote := rpc.RemoteFromEnv()
	remote.Token = p.token
	options := stack.Options{
		Only: p.services, Home: home, DatabaseURL: os.Getenv("SKEIN_DATABASE_URL"), Environ: app.Environ, Log: log,
		Remote: map[stack.Depth]*grpc.ClientConn{}, PublicURL: p.linkBase(ports),
		Runner: runner.Options{Server: true, Workspaces: p.workspaces, Temporal: p.temporal, MaxLiveRuns: p.maxLiveRuns}, Peers: remote,
	}
	if options.Advertise, err = p.advertised(ports.services); err != nil {
		return options, err
	}

	dns.SetMinResolutionInterval(2 * time.Second) // a container that restarts may come back at another address
	for service, address := range p.neighbours {
		conn, err := remote.Dial(address, rpc.Patient()...)
		if err != nil {
			return options, cli.Usagef("%s: %w", addressVariable(service), err)
		}
		app.OnClose(func() { _ = conn.Close() })
		options.Remote[service] = conn
	}

	if ports.gateway != nil {
		options.Gateway = gateway.Options{
			Server: &gatewayv1.GetServerResponse{Version: app.Version, Workspaces: p.workspaces},
			Token:  p.token, Proxy: p.proxy,
			Address: ports.gateway.Addr().(*net.TCPAddr), RequireAuth: p.requireAuth, AllowOrigins: p.allowOrigins, Log: log,
		}
		if !p.noWeb {
			options.Gateway.Web = web.Assets()
		}
	}
	if p.demo {
		err = useDemo(app, &options)
	}
	return options, err
}
