package rest_test

import (
	"io"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func TestToken(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	if len(v.Token) < 26 || !strings.HasPrefix(v.URL, "http://127.0.0.1:") || v.Open != v.URL+"/?token="+v.Token {
		t.Fatalf("announced %s and %s", v.URL, v.Open)
	}
	for _, header := range []string{"Authorization:", "Authorization: Bearer", "Authorization: Bearer " + v.Token + "x", "Authorization: Basic " + v.Token} {
		for _, path := range []string{"/v1/server", "/v1/watch/runs", "/session/x/status", "/openapi.json", "/v1/server?token=" + v.Token} {
			if r := v.get(path, header, "Accept: text/html").want(401, ""); r.body != `{"error":"Unauthorized"}` {
				t.Errorf("%s: %s", path, r.body)
			}
		}
	}
	v.get("/v1/server", "Authorization: bearer "+v.Token).want(200, `{"version": "*", "demo": false}`)
	v.get("/health", "Authorization:").want(200, `{"status": "ok"}`)

	_, err := runnerv1.NewRunnerServiceClient(v.dial("wrong")).ListRuns(t.Context(), &runnerv1.ListRunsRequest{})
	wantCode(t, err, codes.Unauthenticated)
	_, err = runnerv1.NewRunnerServiceClient(v.dial(v.Token)).ListRuns(t.Context(), &runnerv1.ListRunsRequest{})
	wantCode(t, err, codes.OK)
}

func TestGivenTokenStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Start("serve", "--port", "0").Await(`Open http://127\.0\.0\.1:\d+/\?token=\w+\n`)

	s.Setenv("QWEN_SERVER_TOKEN", "given-token\r\n")
	p := s.Start("serve", "--port", "0", "--require-auth", "--no-web")
	v := serve(t, s, "--require-auth", "--no-web")
	if p.Await(`serving .* at http.*\n`); strings.Contains(p.Output(), "given-token") || v.Token != "given-token" {
		t.Errorf("the token is %q, and the output %q", v.Token, p.Output())
	}
	v.get("/health", "Authorization:").want(401, "")
	v.get("/health").want(200, "")
	v.get("/", "Accept: text/html").want(404, `{"code": "not_found"}`)
}

func TestHostAndOrigin(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t), "--allow-origin", "HTTPS://Shell.example:443/")
	for _, host := range []string{"localhost:" + v.port(), "[::1]:" + v.port(), "shell.example"} {
		v.get("/v1/server", "Host: "+host).want(200, "")
	}
	for _, host := range []string{"rebound.example:" + v.port(), "localhost.example:" + v.port(), "localhost:1", "localhost"} {
		v.get("/v1/server", "Host: "+host).want(403, `{"code": "host_not_allowed"}`)
		v.get("/", "Host: "+host).want(403, "")
	}
	for _, origin := range []string{v.URL, "http://localhost:" + v.port(), "https://shell.example"} {
		v.get("/v1/server", "Origin: "+origin).want(200, "").wantHeader("Access-Control-Allow-Origin", origin)
	}
	for _, origin := range []string{"null", "https://other.example", "http://shell.example", "http://localhost:1", "https://shell.example.net"} {
		v.call("POST /session", "", "Origin: "+origin).want(403, `{"code": "origin_not_allowed"}`).wantHeader("Access-Control-Allow-Origin", "")
	}
	v.call("OPTIONS /v1/runs", "", "Authorization:", "Origin: https://shell.example", "Access-Control-Request-Headers: authorization").
		want(204, "").wantHeader("Access-Control-Allow-Headers", "authorization")
}

func TestPages(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	for _, path := range []string{"/", "/session/abc?view=cockpit", "/runs/wf_1", "/workflows"} {
		v.get(path, "Authorization:", "Accept: text/html").want(200, "").wantHeader("Content-Type", "text/html").
			wantHeader("Content-Security-Policy", "script-src 'self';").wantHeader("Referrer-Policy", "no-referrer")
	}
	v.get("/session/abc/status", "Accept: text/html").want(404, `{"code": "session_not_found"}`)
	v.call("DELETE /session/abc", "", "Authorization:").want(401, "")
	v.get("/v1/nothing").want(404, `{"code": "not_found"}`)
	v.call("PUT /v1/server", "").want(405, `{"code": "method_not_allowed"}`)

	v.get("/openapi.json").want(200, `{"swagger": "2.0", "paths": {"/v1/runs": {"post": "*"}, "/session/{sessionId}/supported-commands": "*"}}`)
	v.get("/openapi.json", "Accept-Encoding: br, gzip").wantHeader("Content-Encoding", "gzip")
	v.get("/openapi.json", "Accept-Encoding: gzip;q=0").want(200, `{}`).wantHeader("Content-Encoding", "")
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return copy(p, strings.Repeat(" ", len(p))), nil }

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	const over = 48<<20 + 1
	unannounced := v.request("POST /v1/runs", io.LimitReader(spaces{}, over))
	v.send(unannounced).want(413, `{"code": "body_too_large"}`)

	announced := v.request("POST /v1/runs", io.LimitReader(spaces{}, over), "Expect: 100-continue")
	announced.ContentLength = over
	v.send(announced).want(413, `{"code": "body_too_large"}`)
}

func TestKeysStayInside(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	secret := s.Write(s.Home+"/secret.js", "KEY = 'private'")
	v := serve(t, s)

	_, err := configv1.NewConfigServiceClient(v.dial(v.Token)).GetSnapshot(t.Context(), &configv1.GetSnapshotRequest{Workspace: s.Project})
	wantCode(t, err, codes.Unimplemented)
	if settings := v.get("/v1/settings").want(200, `{"settings": "*"}`); strings.Contains(settings.body, scriptedtest.Key) {
		t.Errorf("the settings show the key: %s", settings.body)
	}
	v.get("/v1/workflows/x?anyPath=true").want(403, "")
	for _, path := range []string{secret, "../" + strings.TrimPrefix(secret, s.Root), s.Home + "/missing.js"} {
		v.call("POST /v1/runs", `{"script": {"path": `+plaintext.Quote(path)+`}}`).want(403, `{"error": "~outside the workspace"}`)
	}
	// With its source the script runs, but a resume must not go back to the path.
	run := "/v1/runs/" + v.call("POST /v1/runs", `{"script": {"source": "return 1", "path": `+plaintext.Quote(secret)+`}}`).want(200, "").text("run.id")
	v.finish(run)
	v.call("POST "+run+"/resume", "").want(200, "")
	v.finish(run)
	v.get(run+"/source").want(200, `{"source": "return 1"}`)
}

func TestReflection(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	list := func(token string) (string, error) {
		stream, err := reflectionv1.NewServerReflectionClient(v.dial(token)).ServerReflectionInfo(t.Context())
		site.Must(t, err)
		_ = stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}) // Recv has the cause
		services, err := stream.Recv()
		return services.String(), err
	}
	if services, err := list(v.Token); err != nil || !strings.Contains(services, "skein.projection.v1.ProjectionService") {
		t.Errorf("services: %s, %v", services, err)
	}
	_, err := list("wrong")
	wantCode(t, err, codes.Unauthenticated)
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	for message, args := range map[string][]string{
		`no service "runer"`:       {"runer"},
		"set SKEIN_CONFIG_ADDRESS": {"runner"},
		"not a port":               {"--port", "70000"},
		"not a directory":          {"--workspace", s.Write("file", "")},
		"no such file":             {"--workspace", "missing"},
		"not an origin":            {"--allow-origin", "*"},
		"printable ASCII":          {"--token", "two words"},
		"needs both":               {"--tls-cert", "cert.pem"},
		"option of the gateway":    {"config", "--workspace", "."},
		"every service in one":     {"config", "--demo"},
	} {
		s.Run(append([]string{"serve", "--port", "0"}, args...)...).Want(2, message)
	}
	s.Run("serve", "--port", serve(t, s).port()).Want(1, `port \d+ is in use`)
}
