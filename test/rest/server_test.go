// Package rest_test drives `skein serve` from outside, as hosts and browsers do.
package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/test/internal/site"
)

// server is a running `skein serve`, with an HTTP client of its own.
type server struct {
	*site.Server
	t      testing.TB
	client *http.Client
}

func serve(t testing.TB, s *site.Site, args ...string) *server {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 128, ExpectContinueTimeout: time.Minute}
	t.Cleanup(transport.CloseIdleConnections)
	return &server{s.Serve(args...), t, &http.Client{Transport: transport}}
}

func (v *server) port() string { return v.URL[strings.LastIndex(v.URL, ":")+1:] }

func (v *server) stop(signal syscall.Signal) *site.Result {
	v.t.Helper()
	v.Signal(signal)
	return v.Wait()
}

func (v *server) dial(token string) *grpc.ClientConn {
	v.t.Helper()
	conn, err := rpc.Remote{Token: token}.Dial(v.URL)
	site.Must(v.t, err)
	v.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// request carries the token. A route reads "METHOD /path", and a header "Name: value", or "Name:" to leave it out.
func (v *server) request(route string, body io.Reader, headers ...string) *http.Request {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.URL+path, body)
	site.Must(v.t, err)
	request.Header.Set("Authorization", "Bearer "+v.Token)
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ":"); {
		case name == "Host":
			request.Host = strings.TrimSpace(value)
		case value == "":
			request.Header.Del(name)
		default:
			request.Header.Set(name, strings.TrimSpace(value))
		}
	}
	return request
}

func (v *server) call(route, body string, headers ...string) *reply {
	v.t.Helper()
	return v.send(v.request(route, strings.NewReader(body), headers...))
}

func (v *server) get(path string, headers ...string) *reply {
	v.t.Helper()
	return v.call("GET "+path, "", headers...)
}

func (v *server) send(request *http.Request) *reply {
	v.t.Helper()
	response, err := v.client.Do(request)
	site.Must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	site.Must(v.t, err)
	return &reply{document{v.t, request.Method + " " + request.URL.Path, string(body)}, response.StatusCode, response.Header}
}

// start starts a script, and returns the run's path. More is further members of the request.
func (v *server) start(script string, more ...string) string {
	v.t.Helper()
	members := append(more, fmt.Sprintf(`"script": {"source": %s}`, plaintext.Quote(script)))
	return "/v1/runs/" + v.call("POST /v1/runs", "{"+strings.Join(members, ",")+"}").want(200, `{}`).text("run.id")
}

// finish waits for a run to stop, and returns it.
func (v *server) finish(run string) *reply {
	v.t.Helper()
	v.stream(run + "/events").until(`{"run": {"endTime": "*"}}`)
	return v.get(run)
}

// session creates a session, and returns its id.
func (v *server) session(more ...string) string {
	v.t.Helper()
	return v.call("POST /session", "{"+strings.Join(append(more, `"sessionScope": "thread"`), ",")+"}").want(200, `{}`).text("sessionId")
}

func prompt(text string) string {
	return fmt.Sprintf(`{"prompt": [{"type": "text", "text": %s}]}`, plaintext.Quote(text))
}

func choose(option string) string {
	return fmt.Sprintf(`{"outcome": {"outcome": "selected", "optionId": %q}}`, option)
}

func sessionsOf(workspace string) string {
	return "/workspace/" + url.PathEscape(workspace) + "/sessions"
}
