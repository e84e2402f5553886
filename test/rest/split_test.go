package rest_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/test/internal/site"
)

// split is a site whose services each have a port.
type split struct {
	*site.Site
	t *testing.T
	// held keeps a port from other tests until its service starts, and hangs up on whoever calls.
	held map[string]net.Listener
}

// newSplit takes the services that a server can do without, if it is to have them.
func newSplit(t *testing.T, scheme string, more ...string) *split {
	s := &split{site.New(t), t, map[string]net.Listener{}}
	s.Setenv("QWEN_SERVER_TOKEN", "shared")
	for _, service := range append(more, "config", "runner", "session", "projection", "gateway") {
		s.hold(service, "127.0.0.1:0")
		s.Setenv("SKEIN_"+strings.ToUpper(service)+"_ADDRESS", scheme+s.held[service].Addr().String())
	}
	return s
}

func (s *split) hold(service, address string) {
	listener, err := net.Listen("tcp", address)
	site.Must(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	s.held[service] = listener
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
}

func (s *split) up(service string, more ...string) *server {
	s.t.Helper()
	site.Must(s.t, s.held[service].Close())
	_, port, _ := net.SplitHostPort(s.held[service].Addr().String())
	return serve(s.t, s.Site, append(more, service, "--port", port)...)
}

func (s *split) down(service string, v *server, signal syscall.Signal) *site.Result {
	s.t.Helper()
	result := v.stop(signal)
	s.hold(service, s.held[service].Addr().String())
	return result
}

// awaitHealth polls as an orchestrator does: nothing announces that a neighbour is back.
func awaitHealth(v *server) {
	v.t.Helper()
	for deadline := time.Now().Add(time.Minute); v.get("/health").status != 200; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			v.get("/health").want(200, "")
		}
	}
}

func TestSplitServices(t *testing.T) {
	t.Parallel()
	s := newSplit(t, "")
	s.Settings(planSettings)
	v := s.up("gateway")
	v.get("/health").want(503, `{"error": "~is not ready"}`)
	s.Run("serve", "--check", "--port", v.port()).Want(1, "not healthy")
	running := map[string]*server{}
	for _, service := range []string{"projection", "session", "runner", "config"} {
		running[service] = s.up(service)
		s.Run("serve", "--check", "--port", running[service].port()).Want(0)
	}
	awaitHealth(v)
	s.Run("serve", "--check", "--port", v.port()).Want(0)
	_, err := configv1.NewConfigServiceClient(running["config"].dial("wrong")).GetSnapshot(t.Context(), &configv1.GetSnapshotRequest{Workspace: s.Project})
	wantCode(t, err, codes.Unauthenticated)

	session := playPlan(t, s.Site, v)
	s.Model.Once("second", scripted.Reply{Hang: true})
	run := v.start(twoSteps)
	events := v.stream(run + "/events")
	s.Model.Wait("second", 1)
	for _, service := range []string{"config", "session", "projection", "runner"} {
		if service == "runner" {
			s.down(service, running[service], syscall.SIGKILL)
		} else {
			s.down(service, running[service], syscall.SIGTERM).Want(0)
		}
		s.up(service)
		awaitHealth(v)
	}
	events.until(`{"code": "unavailable"}`)
	v.finish(run).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED"}}`)
	wantRequests(t, s.Site, "first", 1)
	v.get(session+"/workflow").want(200, playedPlan)
}

func TestRunnersShareTheWork(t *testing.T) {
	t.Parallel()
	s := newSplit(t, "")
	s.up("config")
	// One answers the other on a Unix socket, and the other on its port.
	runners := []*server{serve(t, s.Site, "runner")}
	s.Setenv("SKEIN_ADVERTISE_ADDRESS", s.held["runner"].Addr().String())
	runners = append(runners, s.up("runner"))
	s.Setenv("SKEIN_ADVERTISE_ADDRESS", "")
	s.Setenv("SKEIN_RUNNER_ADDRESS", runners[0].URL+","+runners[1].URL)
	v := s.up("gateway", "session", "projection")
	awaitHealth(v)

	// Whichever replica a call reaches, it controls the run.
	s.Model.On("hang", scripted.Reply{Hang: true})
	for i := range 4 {
		run := v.start(`return agent("hang")`)
		s.Model.Wait("hang", i+1)
		for range i {
			v.get(run).want(200, `{"run": {"status": "RUN_STATUS_RUNNING"}}`)
		}
		v.call("POST "+run+"/cancel", "").want(200, `{"run": {"status": "RUN_STATUS_CANCELLED"}}`)
	}
	runners[0].stop(syscall.SIGTERM).Want(0)
	for range 2 {
		v.finish(v.start("return 1")).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED"}}`)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	s := newSplit(t, "https://")
	lender := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	site.Must(t, err)
	certificate := s.Write(s.Root+"/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	s.Setenv("SKEIN_TLS_CERT", certificate)
	s.Setenv("SKEIN_TLS_KEY", s.Write(s.Root+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	s.Setenv("SKEIN_TLS_CA", certificate)

	inner := serve(t, s.Site, "config", "runner")
	s.Setenv("SKEIN_CONFIG_ADDRESS", inner.URL)
	s.Setenv("SKEIN_RUNNER_ADDRESS", inner.URL+","+inner.URL)
	v := s.up("gateway", "session", "projection", "--service-port", "0")
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	v.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}

	run := v.start(`return agent("first")`)
	v.finish(run).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED"}}`)
	s.Run("show", path.Base(run), "--server", v.URL).Want(0)
	for _, address := range []string{inner.URL, v.URL, v.ServiceURL} {
		s.Run("serve", "--check", "--port", address[strings.LastIndex(address, ":")+1:]).Want(0)
	}
	s.Setenv("SKEIN_TLS_CA", "")
	s.Run("runs", "--server", v.URL).Want(1, "certificate.*SKEIN_TLS_CA")
}
