// Package gateway is the service that faces clients: REST, server-sent events, gRPC and the web shell on one port.
package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/telemetry"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	gatewayv1 "github.com/skein/skein/proto/skein/gateway/v1"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/gateway/internal/api"
	"github.com/skein/skein/services/gateway/internal/auth"
	"github.com/skein/skein/services/gateway/internal/grpcproxy"
	"github.com/skein/skein/services/gateway/internal/intake"
	"github.com/skein/skein/services/gateway/internal/origin"
	"github.com/skein/skein/services/gateway/internal/rest"
	"github.com/skein/skein/services/gateway/internal/scope"
	"github.com/skein/skein/services/gateway/internal/shell"
	"github.com/skein/skein/services/gateway/internal/webhook"
)

// Options are what the service needs from its process.
type Options struct {
	// Server says what is served. It must name a workspace.
	Server *gatewayv1.GetServerResponse
	// Token is the server's own, which is an admin's.
	Token string
	Proxy AuthProxy
	// Address is where the gateway listens. On loopback, Host is checked and /health needs no token.
	Address *net.TCPAddr
	// RequireAuth makes /health need the token on loopback too.
	RequireAuth bool
	// AllowOrigins come from ParseOrigin.
	AllowOrigins []string
	// Web is the built web shell; nil for none.
	Web fs.FS
	// Metrics answers /metrics; nil for none.
	Metrics http.Handler
	Log     *zap.Logger
}

// AuthProxy is a sign-in proxy in front of the gateway.
type AuthProxy = auth.Proxy

// Backends reach the services.
type Backends struct {
	Config, Runner, Session, Projection, Triggers grpc.ClientConnInterface
	// Self reaches the server that Register was given.
	Self grpc.ClientConnInterface
	// Ready passes while all of them answer.
	Ready rpc.HealthCheck
}

// Service is an http.Handler. For gRPC its server must take HTTP/2.
type Service struct {
	auth          *auth.Authenticator
	intake        *intake.Queue
	publicHealth  bool
	origins       origin.Policy
	shell         shell.Files
	rest, metrics http.Handler
	webhooks      http.Handler
	grpc          *grpc.Server
	api           *api.Service
	// compressed is serveHTTP behind gzip.
	compressed http.HandlerFunc
	ready      rpc.HealthCheck
	draining   context.Context
	drain      context.CancelCauseFunc
}

// ParseOrigin checks an origin that is to be allowed, and spells it as browsers do.
func ParseOrigin(text string) (string, error) { return origin.Parse(text) }

// New returns the service.
func New(o Options, b Backends) (*Service, error) {
	if o.Token == "" || len(o.Server.GetWorkspaces()) == 0 {
		return nil, errors.New("the gateway needs a token and a workspace")
	}
	conn, err := scope.New(o.Server.GetWorkspaces(), map[string]grpc.ClientConnInterface{
		configv1.ConfigService_ServiceDesc.ServiceName:         b.Config,
		runnerv1.RunnerService_ServiceDesc.ServiceName:         b.Runner,
		sessionv1.SessionService_ServiceDesc.ServiceName:       b.Session,
		projectionv1.ProjectionService_ServiceDesc.ServiceName: b.Projection,
		triggersv1.TriggerService_ServiceDesc.ServiceName:      b.Triggers,
		gatewayv1.GatewayService_ServiceDesc.ServiceName:       b.Self,
	})
	if err != nil {
		return nil, err
	}
	s := &Service{
		auth:     &auth.Authenticator{ServerToken: o.Token, Proxy: o.Proxy, Config: configv1.NewConfigServiceClient(b.Config)},
		webhooks: webhook.New(triggersv1.NewTriggerServiceClient(b.Triggers), o.Server.GetWorkspaces()),
		intake:   intake.NewQueue(), origins: origin.Policy{Origins: o.AllowOrigins}, ready: b.Ready, metrics: o.Metrics,
		api: &api.Service{
			Server: o.Server, Config: configv1.NewConfigServiceClient(b.Config), Runner: runnerv1.NewRunnerServiceClient(b.Runner),
		},
	}
	if o.Address.IP.IsLoopback() {
		s.origins.LoopbackPort, s.publicHealth = strconv.Itoa(o.Address.Port), !o.RequireAuth
	}
	if o.Web != nil {
		s.shell = shell.New(o.Web)
	}
	s.draining, s.drain = context.WithCancelCause(context.Background())
	if s.rest, err = rest.New(s.draining, conn, s.intake); err != nil {
		return nil, err
	}
	if s.compressed, err = compress(http.HandlerFunc(s.serveHTTP)); err != nil {
		return nil, err
	}
	s.grpc = rpc.NewServer(o.Log, rpc.EndStreams(s.draining))
	rpc.Introspect(s.grpc, s.health)
	return s, grpcproxy.Register(s.grpc, conn)
}

// Register adds the calls that the gateway answers itself to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	gatewayv1.RegisterGatewayServiceServer(server, s.api)
}

// Drain ends every stream with an error that tells its reader to come back, and fails health checks from now on.
func (s *Service) Drain() { s.drain(rpc.ErrDraining()) }

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, done, err := s.auth.Identify(r)
	defer done()
	isKnown := rpc.CallerOf(r.Context()).Person != nil
	switch {
	case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
		if err == nil {
			err = s.serveGRPC(w, r, isKnown)
		}
		if refusal := status.Convert(err); err != nil {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", strconv.Itoa(int(refusal.Code())))
			w.Header().Set("Grpc-Message", url.PathEscape(refusal.Message()))
		}
	case webhook.Owns(r.URL.Path):
		s.webhooks.ServeHTTP(w, r)
	case err != nil:
		rest.WriteError(w, err)
	default:
		telemetry.ServeHTTP(w, r, isKnown && rest.Owns(r.URL.Path), s.compressed)
	}
}

func (s *Service) serveHTTP(w http.ResponseWriter, r *http.Request) {
	isHealth, isMetrics := r.URL.Path == "/health", r.URL.Path == "/metrics" && s.metrics != nil
	public := isHealth && s.publicHealth
	switch {
	case !s.origins.Admit(w, r):
	case s.shell != nil && !isHealth && !isMetrics && !rest.Owns(r.URL.Path) && s.shell.Serve(w, r):
	case !public && rpc.CallerOf(r.Context()).Person == nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
		rest.Refuse(w, http.StatusUnauthorized, "", "Unauthorized")
	case isMetrics:
		s.metrics.ServeHTTP(w, r)
	case isHealth:
		warning, err := s.health(r.Context())
		if err != nil {
			rest.WriteError(w, status.Error(codes.Unavailable, status.Convert(err).Message()))
			return
		}
		rest.WriteJSON(w, http.StatusOK, rpc.HealthReport(warning))
	default:
		s.rest.ServeHTTP(w, r)
	}
}

// serveGRPC checks the caller and the size itself: behind an HTTP server, gRPC starts to buffer the body before any interceptor runs.
func (s *Service) serveGRPC(w http.ResponseWriter, r *http.Request, isKnown bool) error {
	if !isKnown && r.URL.Path != healthv1.Health_Check_FullMethodName {
		return rpc.ErrUnauthorized()
	}
	limit := int64(1 << 10) // a health check
	if isKnown {
		// A message starts with a flag and its length.
		var prefix [5]byte
		n, _ := io.ReadFull(r.Body, prefix[:])
		size := int64(binary.BigEndian.Uint32(prefix[1:]))
		done, err := s.intake.Admit(r.Context(), size)
		if err != nil {
			return status.Error(codes.ResourceExhausted, err.Error())
		}
		defer done()
		limit = size + intake.SmallBytes
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(prefix[:n]), r.Body), r.Body}
	}
	isAdmin := rpc.CallerOf(r.Context()).Person.GetRole() == accessv1.Role_ROLE_ADMIN
	if isAdmin && r.URL.Path == runnerv1.RunnerService_ImportRun_FullMethodName {
		limit = 2 * runnerv1.MaxExportBytes // the runner refuses a larger file first, and says why
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	s.grpc.ServeHTTP(w, r)
	return nil
}

func (s *Service) health(ctx context.Context) (warning string, err error) {
	if err := context.Cause(s.draining); err != nil {
		return "", err
	}
	return s.ready(ctx)
}
